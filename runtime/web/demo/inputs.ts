/** Inputs for a model of which only the declared types are known. */

import { type InferenceSession, Tensor } from "opweave";

type Input = InferenceSession.ValueMetadata;
type TensorInput = InferenceSession.TensorValueMetadata;

/** A model can declare any size, and must not end the tab by doing so. */
const MOST_ELEMENTS = 2 ** 25;

/** The names of the sizes that the inputs leave open. */
export function openSizes(inputs: readonly Input[]): string[] {
  const sizes = inputs.filter((input) => input.isTensor).flatMap(labelledShape);
  return [...new Set(sizes.filter((size) => typeof size === "string"))];
}

function labelledShape({ name, shape }: TensorInput): (number | string)[] {
  return shape.map((size, axis) => (size === "" ? `${name}[${axis}]` : size));
}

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
    const values = Array.from({ length }, element(input.type)) as number[] | string[];
    return [input.name, new Tensor(input.type, values, dims)] as const;
  };
  return Object.fromEntries(inputs.filter((input) => input.isTensor).map(feed));
}

/** The integer 1 serves as a token, a mask, a size and a divisor alike. */
function element(type: Tensor.Type): () => number | string {
  if (type === "string") return () => "";
  return type.startsWith("float") ? Math.random : () => 1;
}
