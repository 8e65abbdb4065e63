/** Maps, which cross into the module and out of it as a tensor each of keys and values. */

import { kindOf } from "./files.js";
import type { MapMetadata } from "./model.js";
import { Tensor } from "./tensor.js";

type Element = string | number | bigint;

/** A map that a run gives. As in a tensor, an `int64` is a `bigint`. */
export type OutputMap = Map<string | bigint, Element>;
/** A map that a run takes. */
export type InputMap = ReadonlyMap<Element, Element> | Readonly<Record<string, Element>>;

/** The keys and the values of a map, or of an array of maps that all have the same keys. */
export function toTensors(given: unknown, declared: MapMetadata): [Tensor, Tensor] {
  const { keyType, valueType, isSequence } = declared;
  if (isSequence && !Array.isArray(given)) {
    throw new TypeError(`expected an array of maps, got ${kindOf(given)}`);
  }
  const rows = (isSequence ? (given as unknown[]) : [given]).map(asMap);
  const keys = [...(rows[0]?.keys() ?? [])];
  if (rows.some((row) => row.size !== keys.length || !keys.every((key) => row.has(key)))) {
    throw new TypeError("the maps of a sequence must all have the same keys");
  }
  const values = rows.flatMap((row) => keys.map((key) => row.get(key)));
  const dims = isSequence ? [rows.length, keys.length] : [keys.length];
  // An object's keys are strings even where they stand for integers.
  const exactKeys = keyType === "string" ? keys : keys.map((key) => BigInt(key));
  return [tensorOf(keyType, exactKeys, [keys.length]), tensorOf(valueType, values, dims)];
}

/** A vector of values gives one map, and a matrix one for each row. */
export function fromTensors(keys: Tensor, values: Tensor): OutputMap | OutputMap[] {
  const names = [...(keys.data as Iterable<string | bigint>)];
  const items = (values.data as Iterable<Element>)[Symbol.iterator]();
  const row = (): OutputMap => new Map(names.map((name) => [name, items.next().value as Element]));
  const [length = 0] = values.dims;
  return values.dims.length === 1 ? row() : Array.from({ length }, row);
}

function asMap(given: unknown): ReadonlyMap<Element, unknown> {
  if (kindOf(given) === "Map") return given as Map<Element, unknown>;
  if (kindOf(given) === "Object" && !(given instanceof Tensor)) {
    return new Map(Object.entries(given as object));
  }
  throw new TypeError(`expected a Map or an object, got ${kindOf(given)}`);
}

function tensorOf(type: MapMetadata["valueType"], items: unknown[], dims: number[]): Tensor {
  const kinds = type === "string" ? ["string"] : ["number", "bigint"];
  const stranger = items.findIndex((item) => !kinds.includes(typeof item));
  if (stranger >= 0) throw new TypeError(`expected ${type}, got ${kindOf(items[stranger])}`);
  return new Tensor(type, items as number[], dims);
}
