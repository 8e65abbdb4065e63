/** Usual values for the sizes that a model leaves open, by their names and their places. */

import type { InferenceSession } from "opweave";

type Input = InferenceSession.TensorValueMetadata;

const IMAGE_SIDE = 224;
const TOKENS = 32;
const SAMPLES = 16_000;

/** A size without a name is called after its input and its axis. */
export function labelledShape({ name, shape }: Input): (number | string)[] {
  return shape.map((size, axis) => (size === "" ? `${name}[${axis}]` : size));
}

/** The open sizes by name. Of inputs that share one, the first decides. */
export function usualSizes(inputs: readonly InferenceSession.ValueMetadata[]): Map<string, number> {
  const tensors = inputs.filter((input) => input.isTensor);
  const hasCache = tensors.some(isCache);
  const sizes = new Map<string, number>();
  for (const input of tensors) {
    for (const [axis, size] of labelledShape(input).entries()) {
      if (typeof size === "string" && !sizes.has(size))
        sizes.set(size, usual(input, axis, hasCache));
    }
  }
  return sizes;
}

function isCache({ name }: Input): boolean {
  return /past|cache/i.test(name);
}

/** A model with a cache is timed on one new token, which brings it to `TOKENS`. */
function usual(input: Input, axis: number, hasCache: boolean): number {
  const { shape } = input;
  const name = String(shape[axis]).toLowerCase();
  const isSound = /audio|wav|pcm|input_values/i.test(input.name) && shape.length <= 2;
  if (name.includes("batch")) return 1;
  if (/height|width|^[hw]$/.test(name)) return IMAGE_SIDE;
  if (/channel|^c$/.test(name)) return 3;
  if (isSound && axis === shape.length - 1) return SAMPLES;
  if (/total|past.*\+|encoder/.test(name)) return TOKENS;
  if (name.includes("past") || (isCache(input) && axis > 0)) return TOKENS - 1;
  if (/seq|token|len|time/.test(name)) return hasCache ? 1 : TOKENS;
  if (axis === 0) return 1;
  if (shape.length === 4) return axis === 1 && typeof shape[3] === "string" ? 3 : IMAGE_SIDE;
  return shape.length === 3 && shape[0] === 3 ? IMAGE_SIDE : TOKENS;
}
