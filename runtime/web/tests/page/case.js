/** Runs one case of the ONNX backend-test layout, by the rules of `opweave test`. */

import { InferenceSession } from "/lib/index.js";

import { readTensor } from "./onnx.js";

/** Two units in the last place: the expected values were rounded to these types after each step. */
const LEAST_RTOL = { float16: 2 ** -9, bfloat16: 2 ** -6 };
/** Floats narrower than these are compared by their bits. */
const INEXACT = ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"];

/** Why the case is not right, or else nothing. */
export async function check({ model, externalData, dataSets, tolerance }) {
  if (dataSets.length === 0) return "there is no test_data_set_0";
  const session = await InferenceSession.create(model, { externalData });
  // All run before any is compared, which catches a run that touches an earlier answer.
  const answers = [];
  for (const dataSet of dataSets) {
    answers.push(await session.run(await tensors(dataSet, "input", session.inputNames)));
  }
  await session.release();

  for (const [position, dataSet] of dataSets.entries()) {
    const expected = await tensors(dataSet, "output", session.outputNames);
    for (const name of new Set([...session.outputNames, ...Object.keys(expected)])) {
      const fault = difference(answers[position][name], expected[name], tolerance);
      if (fault) return `data set ${position}, output ${JSON.stringify(name)}: ${fault}`;
    }
  }
}

/** The files `{kind}_N.pb`, which are listed by number, each under the name that it is for. */
async function tensors({ url, files }, kind, names) {
  const isWanted = (file) => new RegExp(`^${kind}_\\d+\\.pb$`, "i").test(file);
  const read = async (file) => {
    const response = await fetch(url + file);
    return readTensor(new Uint8Array(await response.arrayBuffer()));
  };
  return assign(await Promise.all(files.filter(isWanted).map(read)), names);
}

/**
 * Gives each of the pairs `[name, tensor]` the one of `names` that it alone carries, or else the
 * next that none does. Any beyond those keep their own, as an input with a default needs.
 */
export function assign(pairs, names) {
  const carriers = Map.groupBy(pairs, ([name]) => name);
  const isNamed = (name) => names.includes(name) && carriers.get(name)?.length === 1;
  const rest = names.filter((name) => !isNamed(name));
  const nameFor = (name) => (isNamed(name) ? name : (rest.shift() ?? name));
  return Object.fromEntries(pairs.map(([name, tensor]) => [nameFor(name), tensor]));
}

/** How `got` differs from `expected`, if it does. */
export function difference(got, expected, { rtol, atol }) {
  const describe = (tensor) => (tensor ? `${tensor.type}[${tensor.dims}]` : "nothing");
  if (describe(got) !== describe(expected)) {
    return `got ${describe(got)}, expected ${describe(expected)}`;
  }
  if (!got) return undefined;
  const relative = Math.max(rtol, LEAST_RTOL[got.type] ?? 0);
  const isClose = (a, b) => Number.isFinite(b) && Math.abs(a - b) <= atol + relative * Math.abs(b);
  const isInexact = INEXACT.includes(got.type);
  const [ours, theirs] = [got, expected].map(values);
  const at = ours.findIndex(
    (a, at) => !Object.is(a, theirs[at]) && !(isInexact && isClose(a, theirs[at])),
  );
  return at < 0 ? undefined : `element ${at} is ${ours[at]}, expected ${theirs[at]}`;
}

function values({ type, data }) {
  if (type !== "bfloat16") return data;
  return new Float32Array(Uint32Array.from(data, (bits) => bits << 16).buffer);
}
