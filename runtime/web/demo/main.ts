/** The demo page. It uses nothing but the package's public interface. */

import { env } from "opweave";

import * as bench from "./bench.js";
import { startDigits } from "./digits.js";
import { chip, find, say, sentence } from "./dom.js";
import { progress } from "./report.js";

const DEMO_MODEL = "digits.onnx";

function acceptFiles(): void {
  const picker = find("file") as HTMLInputElement;
  picker.addEventListener("change", () => {
    bench.open([...(picker.files ?? [])]);
    // Otherwise choosing the same file again would be no change.
    picker.value = "";
  });
  const highlight = (isOn: boolean) => document.body.classList.toggle("dragging", isOn);
  addEventListener("dragover", (event) => {
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", () => highlight(false));
  addEventListener("drop", (event) => {
    event.preventDefault();
    highlight(false);
    bench.open([...(event.dataTransfer?.files ?? [])]);
  });
  find("again").addEventListener("submit", (event) => {
    event.preventDefault();
    bench.runAgain();
  });
}

async function showAdapter(): Promise<void> {
  const { description, vendor, architecture, isFallbackAdapter } = (await env.webgpu.device)
    .adapterInfo;
  const name = description || `${vendor} ${architecture}`.trim() || "unnamed adapter";
  if (isFallbackAdapter) chip("adapter", `WebGPU in software · ${name}`, "plain");
  else chip("adapter", `WebGPU · ${name}`, "good");
}

function showTrouble(error: unknown): void {
  say("trouble", sentence(error));
}

progress("Downloading opweave…");
const [response] = await Promise.all([
  fetch(DEMO_MODEL),
  showAdapter().catch((error: unknown) => {
    chip("adapter", "No GPU", "bad");
    showTrouble(error);
  }),
]);
const model = new File([await response.blob()], DEMO_MODEL);
bench.open([model]);
acceptFiles();
await startDigits(model, showTrouble);
