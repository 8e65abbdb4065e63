/** The arrays that hold the elements of each data type. */

import { kindOf } from "./files.js";
import { BITS, DataType } from "./generated/names.js";
import type { HalfArray } from "./globals.js";

/** The array for each type. Where JavaScript lacks the type, it holds the bits, as ONNX packs them. */
export interface DataTypeMap extends Record<Packed, Uint8Array> {
  float32: Float32Array;
  float64: Float64Array;
  float16: HalfArray | Uint16Array;
  bfloat16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  string: string[];
  complex64: Float32Array;
  complex128: Float64Array;
}

type Packed = Extract<DataType, `float${4 | 6 | 8}e${string}` | `${"u" | ""}int${2 | 4}`>;

export type Data = DataTypeMap[DataType];
type Numeric = Exclude<DataType, "string">;

interface ArrayClass {
  new (contents: ArrayBufferLike): Data;
  from(values: readonly unknown[], convert: (value: never) => unknown): Data;
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
}

const HALVES = (globalThis as { Float16Array?: unknown }).Float16Array;

/** The types whose arrays hold values. Of two with one array, the first is what the array means. */
const VALUES = {
  float32: Float32Array,
  float64: Float64Array,
  float16: HALVES,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
  complex64: Float32Array,
  complex128: Float64Array,
} as Partial<Record<DataType, ArrayClass>>;

/** What onnxruntime-web takes too. */
const ALTERNATIVES: Partial<Record<DataType, string>> = {
  float16: "Uint16Array",
  uint8: "Uint8ClampedArray",
  int4: "Int8Array",
};

function arrayClass(type: Numeric): ArrayClass {
  return VALUES[type] ?? ((BITS[type] === 16 ? Uint16Array : Uint8Array) as ArrayClass);
}

export function checkType(type: DataType): void {
  if (!DataType.includes(type)) {
    throw new TypeError(`unknown data type "${type}"; expected one of ${DataType.join(", ")}`);
  }
}

/** The type of a tensor that is given nothing but its data. */
export function inferType(data: unknown): DataType {
  const first: unknown = Array.isArray(data) ? data[0] : undefined;
  if (typeof first === "string") return "string";
  if (typeof first === "boolean") return "bool";
  const kind = kindOf(data).replace("Clamped", "");
  const found = Object.entries(VALUES).find(([type]) => VALUES[type as DataType]?.name === kind);
  if (!found) throw new TypeError(`cannot tell a tensor's type from this ${kind}; give it first`);
  return found[0] as DataType;
}

/** `data` as the array for `type`. A typed array is not copied. */
export function toData(type: DataType, data: unknown): Data {
  checkType(type);
  if (type === "string") {
    if (Array.isArray(data) && data.every((item) => typeof item === "string")) return data;
    throw new TypeError("the data of a string tensor must be an array of strings");
  }
  const values = VALUES[type];
  if (Array.isArray(data) && values) return fromValues(type, values, data);
  const wanted = arrayClass(type);
  const kind = kindOf(data);
  if (kind === wanted.name || (type === "float16" && kind === ALTERNATIVES.float16)) {
    return data as Data;
  }
  if (kind === ALTERNATIVES[type]) {
    const { buffer, byteOffset, byteLength } = data as ArrayBufferView;
    return new Uint8Array(buffer, byteOffset, byteLength);
  }
  throw new TypeError(`the data of a ${type} tensor must be a ${wanted.name}, not ${kind}`);
}

/** A typed array wraps, truncates and overflows in silence. Only a float's rounding is harmless. */
function fromValues(type: DataType, values: ArrayClass, given: readonly unknown[]): Data {
  const convert = (values.name.startsWith("Big") ? BigInt : Number) as (value: unknown) => unknown;
  const data = values.from(given, convert);
  const rounds = values.name.startsWith("Float");
  const isKept = (before: unknown, after: unknown) => {
    if (type === "bool") return before === 0 || before === 1;
    return rounds ? Number.isFinite(before) === Number.isFinite(after) : before === after;
  };
  const changed = given.findIndex((value, at) => !isKept(convert(value), data[at]));
  if (changed >= 0) throw new RangeError(`${type} cannot hold ${String(given[changed])}`);
  return data;
}

/** The array of `type` over a whole buffer. */
export function fromBuffer(type: Numeric, buffer: ArrayBufferLike): Data {
  return new (arrayClass(type))(buffer);
}

export function byteLength(type: Numeric, elements: number): number {
  return Math.ceil((BITS[type] * elements) / 8);
}

/** The length of the array that holds so many elements. */
export function arrayLength(type: DataType, elements: number): number {
  if (type === "string") return elements;
  return byteLength(type, elements) / arrayClass(type).BYTES_PER_ELEMENT;
}

/** How many elements `data` has room for. */
export function capacity(type: DataType, data: Data): number {
  if (type === "string") return data.length;
  return Math.floor((8 * data.length * arrayClass(type).BYTES_PER_ELEMENT) / BITS[type]);
}

/** The number of elements in a tensor of this shape. */
export function sizeOf(dims: readonly number[]): number {
  const isSize = (size: number) => Number.isInteger(size) && size >= 0 && size < 2 ** 31;
  if (kindOf(dims) !== "Array" || !dims.every(isSize)) {
    throw new RangeError(`dims must be an array of integers from 0 to 2^31 - 1: [${String(dims)}]`);
  }
  return dims.reduce((product, size) => product * size, 1);
}
