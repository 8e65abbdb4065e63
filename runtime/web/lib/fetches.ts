/** Tells a run's fetches from its options, which may stand in the same place. */

import { kindOf } from "./files.js";
import { asTensor, isTensorLike } from "./foreign.js";
import type { Tensor } from "./tensor.js";

/** An output may be called like one of these, and is then fetched only by `null` or a tensor. */
const RUN_OPTIONS = ["extra", "logSeverityLevel", "logVerbosityLevel", "tag", "terminate"];

/** Where an output is written: the caller's own object, and a `Tensor` over its memory. */
export interface Target {
  given: Tensor;
  tensor: Tensor;
}

/** The wanted outputs, each with its target if it has one. An object of options wants them all. */
export function targetsOf(fetches: object, outputs: readonly string[]): Map<string, Target | null> {
  if (Array.isArray(fetches)) {
    if (fetches.length === 0) throw new TypeError("fetches must name at least one output");
    return new Map(fetches.map((name) => [String(name), null]));
  }
  if (isTensorLike(fetches) && typeof fetches.type === "string") {
    throw new TypeError("fetches must be an object with the Tensor under its output's name");
  }
  if (kindOf(fetches) !== "Object") {
    throw new TypeError(`fetches must be an array or an object, not ${kindOf(fetches)}`);
  }
  const names = new Set(outputs);
  const isFetch = ([name, value]: [string, unknown]) =>
    value === null ||
    isTensorLike(value) ||
    (value !== undefined && names.has(name) && !RUN_OPTIONS.includes(name));
  const entries: [string, unknown][] = Object.entries(fetches).filter(isFetch);
  if (entries.length === 0) return new Map(outputs.map((name) => [name, null]));
  return new Map(entries.map(([name, value]) => [name, target(name, value)]));
}

function target(name: string, given: unknown): Target | null {
  try {
    return given === null ? null : { given: given as Tensor, tensor: asTensor(given) };
  } catch (cause) {
    throw new TypeError(`output ${JSON.stringify(name)}: ${(cause as Error).message}`, { cause });
  }
}
