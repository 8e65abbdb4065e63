/** Inputs for a model of which only the declared types are known. */

import { type InferenceSession, Tensor } from "opweave";

import { labelledShape } from "./sizes.js";

type Input = InferenceSession.ValueMetadata;
type TensorInput = InferenceSession.TensorValueMetadata;

/** A model can declare any size, and must not end the tab by doing so. */
const MOST_ELEMENTS = 2 ** 25;

/** An input that is no tensor is left out: the run says so, unless it is optional. */
export function makeUp(inputs: readonly Input[], sizes: ReadonlyMap<string, number>) {
  const feed = (input: TensorInput) => {
    const dims = labelledShape(input).map((size) =>
      typeof size === "number" ? size : (sizes.get(size) ?? 1),
    );
    const length = dims.reduce((product, size) => product * size, 1);
    if (length > MOST_ELEMENTS) {
      throw new Error(`input "${input.name}" has ${length} elements, too many to make up`);
    }
    return [input.name, new Tensor(input.type, elements(input.type, length), dims)] as const;
  };
  return Object.fromEntries(inputs.filter((input) => input.isTensor).map(feed));
}

/** The integer 1 serves as a token, a mask, a size and a divisor alike. */
function elements(
  type: Tensor.Type,
  length: number,
): number[] | string[] | Uint16Array | Uint8Array {
  const bits = Number(/\d+/.exec(type)?.[0]);
  // JavaScript has no array for these, so they are given as bits: floats from 0.5 to 1.
  const half = (lowest: number, steps: number) =>
    Uint16Array.from({ length }, () => lowest + steps * Math.random());
  if (type === "float16") return half(0x3800, 0x400);
  if (type === "bfloat16") return half(0x3f00, 0x80);
  // In each of these formats, that byte holds small positive numbers.
  if (bits < 8 || type.startsWith("float8")) {
    return new Uint8Array(Math.ceil((bits * length) / 8)).fill(bits === 2 ? 0x55 : 0x11);
  }
  if (type === "string") return Array.from({ length }, () => "");
  if (type.startsWith("complex")) return Array.from({ length: 2 * length }, Math.random);
  return Array.from({ length }, type.startsWith("float") ? Math.random : () => 1);
}
