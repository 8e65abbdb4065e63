/** Prints what the pipelines give on onnxruntime-node, with the models of a folder. */

import { runPipelines } from "./pipelines.js";

console.log(JSON.stringify(await runPipelines(process.argv[2], "cpu")));
