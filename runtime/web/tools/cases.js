/**
 * `node cases.js [--only REGEX] [--verbose] FOLDER...` runs ONNX backend-test cases in Chromium.
 * With `OPWEAVE_TIER=baseline` the device has WebGPU's default limits and no optional feature.
 */

import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";

import { launch, limitToBaseline } from "./browser.js";
import { describe, find } from "./layout.js";

const SECONDS_FOR_A_CASE = 300;

/** Why the case is not right, if so. A shader that Tint refuses or warns of counts as a reason. */
async function judge({ page, complaints }, folder, url) {
  const description = describe(folder, url);
  const run = async (description) => (await import("/page/case.js")).check(description);
  const late = setTimeout(1000 * SECONDS_FOR_A_CASE, "no answer in time", { ref: false });
  const failure = await Promise.race([page.evaluate(run, description).catch(String), late]);
  return failure ?? complaints[0];
}

const options = { only: { type: "string", default: "" }, verbose: { type: "boolean" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const empty = positionals.find((folder) => find(folder).length === 0);
if (empty !== undefined) {
  console.error(
    `error: found no case: neither ${empty} nor a folder in it holds a model.onnx or a data set`,
  );
  process.exit(1);
}
const isWanted = (folder) => new RegExp(values.only).test(path.basename(folder));
const cases = positionals.flatMap(find).filter(isWanted);
const served = cases.map((folder, number) => [`/cases/${number}/`, folder]);

const browser = await launch(Object.fromEntries(served));
const prepare = process.env.OPWEAVE_TIER === "baseline" ? limitToBaseline : undefined;
let tab;
let right = 0;
for (const [url, folder] of served) {
  tab ??= await browser.open("/page/", { prepare });
  const [name, start] = [path.basename(folder), Date.now()];
  const failure = await judge(tab, folder, url).catch(String);
  if (values.verbose) console.log(`${name} took ${Date.now() - start} ms`);
  if (failure === undefined) {
    right += 1;
    continue;
  }
  console.log(`${name}: ${failure.replace(/\s+/g, " ").slice(0, 400)}`);
  await tab.page.close();
  tab = undefined;
}
await browser.close();
console.log(`${right} of ${cases.length} cases are right`);
process.exitCode = right > 0 && right === cases.length ? 0 : 1;
