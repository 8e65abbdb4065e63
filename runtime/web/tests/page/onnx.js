/** Reads ONNX's tensors, and writes small models. */

import { fromBuffer } from "/lib/elements.js";
import { BITS, DataType } from "/lib/generated/names.js";
import { Tensor } from "/lib/index.js";

import { decode, encode, integers } from "./protobuf.js";

/** ONNX numbers its types from 1, in this order. */
const numberOf = (type) => DataType.indexOf(type) + 1;

/** Parses a `TensorProto`, and gives its name too. */
export async function readTensor(bytes) {
  const field = decode(bytes);
  const text = (bytes) => new TextDecoder().decode(bytes);
  const [name, dims] = [text(field(8)[0]), integers(field(1)).map(Number)];
  const type = DataType[Number(field(2)[0]) - 1];
  if (type === "string") return [name, new Tensor(type, field(6).map(text), dims)];

  const width = Math.ceil(BITS[type] / 8);
  const littleEndian = (value) => new Uint8Array(BigUint64Array.of(value).buffer, 0, width);
  const listed = integers([5, 7, 11].flatMap(field)).map(littleEndian);
  const buffer = await new Blob([...[4, 9, 10].flatMap(field), ...listed]).arrayBuffer();
  return [name, new Tensor(type, fromBuffer(type, buffer), dims)];
}

/** An input or an output. Without `shape`, its rank is open. */
export function value(name, type = "float32", shape = undefined) {
  const dim = (size) => (typeof size === "number" ? { 1: size } : { 2: size });
  return { 1: name, 2: { 1: { 1: numberOf(type), 2: shape && { 1: shape.map(dim) } } } };
}

export function sequence(name) {
  return { 1: name, 2: { 4: { 1: value(name)[2] } } };
}

/** A map from `int64` to `float32`. */
export function map(name) {
  return { 1: name, 2: { 5: { 1: numberOf("int64"), 2: value(name)[2] } } };
}

/** `attributes` are integers, or lists of them. */
export function node(operator, inputs, outputs, attributes = {}, domain = undefined) {
  const attribute = ([name, value]) =>
    Array.isArray(value) ? { 1: name, 8: value, 20: 7 } : { 1: name, 3: value, 20: 2 };
  return {
    1: inputs,
    2: outputs,
    4: operator,
    5: Object.entries(attributes).map(attribute),
    7: domain,
  };
}

/** A float32 weight that is the whole of the file `location`. */
export function externalWeight(name, dims, location) {
  return { 1: dims, 2: numberOf("float32"), 8: name, 13: { 1: "location", 2: location }, 14: 1 };
}

export function model({ nodes, inputs, outputs, weights, domain }) {
  const opsets = [{ 2: 25 }, ...(domain ? [{ 1: domain, 2: 1 }] : [])];
  const graph = { 1: nodes, 2: "test", 5: weights, 11: inputs, 12: outputs };
  return encode({ 1: 10, 2: "tests", 7: graph, 8: opsets });
}

/** Takes `x`, and gives `doubled` and `squared`. */
export const ARITHMETIC = model({
  nodes: [node("Add", ["x", "x"], ["doubled"]), node("Mul", ["x", "x"], ["squared"])],
  inputs: [value("x", "float32", ["n"])],
  outputs: [value("doubled", "float32", ["n"]), value("squared", "float32", ["n"])],
});

/** Adds to `x` the two weights that the file `weights.bin` holds. */
export const EXTERNAL = model({
  nodes: [node("Add", ["x", "w"], ["y"])],
  inputs: [value("x", "float32", [2])],
  outputs: [value("y", "float32", [2])],
  weights: [externalWeight("w", [2], "weights.bin")],
});

/** Loops while the scalar `x` equals itself, which it reads back from the GPU each time. */
export const ENDLESS = model({
  nodes: [
    node("Equal", ["x", "x"], "go"),
    { ...node("Loop", ["", "go", "x"], "y"), 5: { 1: "body", 6: endlessBody(), 20: 5 } },
  ],
  inputs: [value("x", "float32", [])],
  outputs: [value("y", "float32", [])],
});

function endlessBody() {
  const nodes = [node("Neg", "before", "after"), node("Equal", ["after", "after"], "again")];
  const inputs = [value("count", "int64"), value("going", "bool"), value("before")];
  return { 1: nodes, 2: "body", 11: inputs, 12: [value("again", "bool"), value("after")] };
}
