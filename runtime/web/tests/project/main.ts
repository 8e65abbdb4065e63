import { readBar } from "./read";

const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
worker.onmessage = async ({ data }) => {
  document.body.textContent = `the page reads ${await readBar()}, and the worker ${data}`;
};
