/**
 * `node cases.js [--only REGEX] [--verbose] FOLDER...` runs ONNX backend-test cases in Chromium.
 * With `OPWEAVE_TIER=baseline` the device has WebGPU's default limits and no optional feature.
 */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";

import { launch, limitToBaseline } from "./browser.js";

const MODEL = "model.onnx";
const SETTINGS = "data.json";
const DATA_SET = /^test_data_set_\d+$/;
const SECONDS_FOR_A_CASE = 300;

/** The case that `folder` is, or else the cases that it holds. */
function find(folder) {
  const isCase = (folder) => existsSync(path.join(folder, MODEL));
  if (isCase(folder)) return [folder];
  const names = existsSync(folder) ? readdirSync(folder).sort() : [];
  return names.map((name) => path.join(folder, name)).filter(isCase);
}

/** What the page needs to know of the case in `folder`, which it fetches from `url`. */
function describe(folder, url) {
  const entries = readdirSync(folder).sort(new Intl.Collator("en", { numeric: true }).compare);
  const isData = (name) => ![MODEL, SETTINGS].includes(name) && !DATA_SET.test(name);
  const others = entries.filter(isData).flatMap((name) => filesAt(folder, name));
  const settings = entries.includes(SETTINGS) ? readFileSync(path.join(folder, SETTINGS)) : "{}";
  return {
    model: url + MODEL,
    externalData: others.map((name) => ({ path: name, data: url + encodeURIComponent(name) })),
    dataSets: entries
      .filter((name) => DATA_SET.test(name))
      .map((name) => ({ url: `${url}${name}/`, files: readdirSync(path.join(folder, name)) })),
    tolerance: { rtol: 1e-3, atol: 1e-5, ...JSON.parse(settings) },
  };
}

function filesAt(folder, name) {
  if (!existsSync(path.join(folder, name, path.sep))) return [name];
  return readdirSync(path.join(folder, name)).flatMap((inner) =>
    filesAt(folder, `${name}/${inner}`),
  );
}

/** Why the case is not right, if so. A shader that Tint refuses or warns of counts as a reason. */
async function judge({ page, complaints }, description) {
  const run = async (description) => (await import("/page/case.js")).check(description);
  const late = setTimeout(1000 * SECONDS_FOR_A_CASE, "no answer in time", { ref: false });
  const failure = await Promise.race([page.evaluate(run, description).catch(String), late]);
  return failure ?? complaints[0];
}

const options = { only: { type: "string", default: "" }, verbose: { type: "boolean" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const empty = positionals.find((folder) => find(folder).length === 0);
if (empty !== undefined) {
  console.error(`error: found no case: neither ${empty} nor a folder in it holds a ${MODEL}`);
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
  const failure = await judge(tab, describe(folder, url));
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
