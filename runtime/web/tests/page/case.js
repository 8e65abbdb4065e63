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

/** The files `{kind}_N.pb`, each under the Nth of `names`, or else under its own name. */
async function tensors({ url, files }, kind, names) {
  const found = files.map((file) => file.match(`^${kind}_(\\d+)\\.pb$`)).filter(Boolean);
  const read = async ([file, number]) => {
    const response = await fetch(url + file);
    const [name, tensor] = await readTensor(new Uint8Array(await response.arrayBuffer()));
    return [names[number] ?? name, tensor];
  };
  return Object.fromEntries(await Promise.all(found.map(read)));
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
