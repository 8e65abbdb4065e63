/** `node serve.js PACKAGE PORT` serves the demo page of a built package. */

import path from "node:path";

import { serve } from "./server.js";

const [folder, port] = process.argv.slice(2);
try {
  const folders = { "/": path.join(folder, "demo"), "/lib/": path.join(folder, "lib") };
  const { url } = await serve(folders, Number(port));
  console.log(`The demo page is at ${url}/ until you press Ctrl-C.`);
} catch (error) {
  console.error(`error: cannot serve on port ${port} (${error.code}); give --serve another`);
  process.exitCode = 1;
}
