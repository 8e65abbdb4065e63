/** The demo page. It uses nothing but the package's public interface. */

import { onArrival } from "./arrivals.js";
import { Bench } from "./bench.js";
import { startDigits } from "./digits.js";
import { find, sentence } from "./dom.js";
import { progress } from "./report.js";
import * as trouble from "./trouble.js";

progress("Downloading opweave…");
const hasGpu = trouble.connect();
const bench = new Bench(hasGpu);
onArrival((files) => {
  bench.open(files);
});
find("again").addEventListener("submit", (event) => {
  event.preventDefault();
  bench.runAgain();
});

const [model, samples] = await Promise.all(["digits.onnx", "digits.txt"].map(trouble.download));
// A visitor's own model comes first.
if (bench.isUnused) {
  if (model) bench.open(Promise.resolve([{ path: model.name, file: model }]));
  else progress();
}
if (model && samples && (await hasGpu)) {
  startDigits(model, await samples.text(), (error) => {
    trouble.show(sentence(error), "reload");
  });
} else {
  find("digits").inert = true;
}
