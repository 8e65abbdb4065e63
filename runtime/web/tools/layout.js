/** Finds cases of the ONNX backend-test layout, by the rules of `opweave test`. */

import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import path from "node:path";

const MODEL = "model.onnx";
const SETTINGS = "data.json";

const isFile = (file) => existsSync(file) && !statSync(file).isDirectory();
const isClutter = (name) => name.startsWith(".") || name === "__MACOSX";
const list = (folder) =>
  readdirSync(folder).sort(new Intl.Collator("en", { numeric: true }).compare);
const dataSetsOf = (folder) =>
  list(folder).filter(
    (name) => name.startsWith("test_data_set_") && !isFile(path.join(folder, name)),
  );

/** The case that `root` is, or else the cases that it holds at any depth. */
export function find(root) {
  const searched = new Set();
  const search = (folder) => {
    const isSkipped = folder !== root && isClutter(path.basename(folder));
    if (isFile(folder)) return [];
    // A link that leads nowhere may be a case, which then fails.
    if (!existsSync(folder)) return isSkipped ? [] : [folder];
    if (list(folder).includes(MODEL) || dataSetsOf(folder).length > 0) return [folder];
    if (isSkipped || searched.has(realpathSync(folder))) return [];
    searched.add(realpathSync(folder));
    return list(folder).flatMap((name) => search(path.join(folder, name)));
  };
  return existsSync(root) ? search(root) : [];
}

/** What the page needs to know of the case in `folder`, which it fetches from `url`. */
export function describe(folder, url) {
  const entries = list(folder);
  const [model, dataSets] = [modelAmong(entries), dataSetsOf(folder)];
  const isData = (name) => ![model, SETTINGS, ...dataSets].includes(name);
  const others = entries.filter(isData).flatMap((name) => filesAt(folder, name));
  // The decoder drops a byte order mark.
  const settings = entries.includes(SETTINGS)
    ? new TextDecoder().decode(readFileSync(path.join(folder, SETTINGS)))
    : "{}";
  const address = (name) => url + encodeURIComponent(name);
  return {
    model: address(model),
    externalData: others.map((name) => ({ path: name, data: address(name) })),
    dataSets: dataSets.map((name) => ({
      url: `${address(name)}/`,
      files: list(path.join(folder, name)),
    })),
    tolerance: { rtol: 1e-3, atol: 1e-5, ...JSON.parse(settings) },
  };
}

function modelAmong(entries) {
  if (entries.includes(MODEL)) return MODEL;
  const models = entries.filter((name) => /\.onnx$/i.test(name) && !isClutter(name));
  if (models.length !== 1)
    throw new Error(`there is no ${MODEL}, and ${models.length} other models`);
  return models[0];
}

function filesAt(folder, name) {
  if (!existsSync(path.join(folder, name, path.sep))) return [name];
  return readdirSync(path.join(folder, name)).flatMap((inner) =>
    filesAt(folder, `${name}/${inner}`),
  );
}
