/** Draws the right card. */

import { type InferenceSession, type ModelInfo, Tensor } from "opweave";

import { chip, count, find, make, say } from "./dom.js";
import { usualSizes } from "./sizes.js";

const SHOWN_VALUES = 6;

export interface Timing {
  load: number;
  first: number;
  runs: number[];
}

export function begin(file: File): void {
  say("name", file.name);
  say("facts", size(file.size));
  for (const id of ["support", "error", "unsupported-part", "timing", "signature", "again"]) {
    find(id).hidden = true;
  }
}

/** Shows what is going on, and how far it is where that is known. Without a stage, it is over. */
export function progress(stage = "", share?: number): void {
  find("loading").hidden = !stage;
  find("model").ariaBusy = String(Boolean(stage));
  find("again").inert = Boolean(stage);
  say("stage", stage);
  if (share === undefined) find("progress").removeAttribute("value");
  else find("progress").setAttribute("value", String(share));
}

export function failure(text = ""): void {
  say("error", text);
  if (text) for (const id of ["support", "timing"]) find(id).hidden = true;
}

export function model(file: File, info: ModelInfo, remark: string): void {
  const opset = info.opsets.find(({ domain }) => domain === "ai.onnx");
  const facts = [size(file.size), count(info.nodeCount, "node"), opset && `opset ${opset.version}`];
  say("facts", [...facts, info.producer, remark].filter(Boolean).join(" · "));

  const missing = info.unsupportedOperators;
  if (missing.length > 0) chip("support", count(missing.length, "unsupported operator"), "bad");
  const rows = missing.map(({ domain, name, opset, nodeCount }) =>
    row(name, `${domain}, opset ${opset}, ${count(nodeCount, "node")}`),
  );
  find("unsupported").replaceChildren(...rows);
  find("unsupported-part").hidden = missing.length === 0;

  find("inputs").replaceChildren(...info.inputMetadata.map(declared));
  find("outputs").replaceChildren(...info.outputMetadata.map(declared));
  find("signature").hidden = false;
}

/** Offers a field for each size that the inputs leave open. */
export function askForSizes(inputs: readonly InferenceSession.ValueMetadata[]): void {
  const field = ([name, value]: [string, number]) => {
    const input = make("input");
    Object.assign(input, { name, type: "number", min: 0, value, required: true });
    return make("label", "", name, input);
  };
  find("sizes").replaceChildren(...Array.from(usualSizes(inputs), field));
  find("again").hidden = false;
}

export function chosenSizes(): Map<string, number> {
  const fields = [...find("sizes").querySelectorAll("input")];
  return new Map(fields.map((field) => [field.name, field.valueAsNumber]));
}

export function results(outputs: InferenceSession.ReturnType, { load, first, runs }: Timing): void {
  // Only a run shows it: an operator may be refused for its attributes or its types.
  chip("support", "All operators supported", "good");
  const computed = ([name, value]: [string, unknown]) =>
    value instanceof Tensor
      ? row(name, `${value.type}[${value.dims.join(", ")}]`, preview(value as Tensor))
      : row(name, "a sequence of maps");
  find("outputs").replaceChildren(...Object.entries(outputs).map(computed));

  const sorted = runs.toSorted((a, b) => a - b);
  say("load-time", duration(load));
  say("first-time", duration(first));
  say("median-label", `Median of ${count(runs.length, "run")}`);
  say("median-time", duration(sorted[runs.length >> 1] ?? first));
  const bar = (time: number) => {
    const bar = Object.assign(make("div"), { title: duration(time) });
    bar.style.setProperty("--share", String(time / Math.max(...runs)));
    return bar;
  };
  find("runs").replaceChildren(...runs.map(bar));
  find("timing").hidden = false;
}

function declared(value: InferenceSession.ValueMetadata): HTMLElement {
  if (!value.isTensor) return row(value.name, "not a tensor");
  const shape = value.shape.map((size) => (size === "" ? "?" : size));
  return row(value.name, `${value.type}[${shape.join(", ")}]`);
}

function row(name: string, kind: string, values?: string): HTMLElement {
  const row = make("li", "", make("span", "name", name), make("span", "kind", kind));
  if (values) row.append(make("span", "values", values));
  return row;
}

function preview({ type, data }: Tensor): string {
  // JavaScript has no array for some types, whose bits must not pass for their values.
  const isUnsigned = data instanceof Uint8Array || data instanceof Uint16Array;
  const holdsBits = isUnsigned && !["bool", "uint8", "uint16"].includes(type);
  const bits = (value: unknown) => `0x${Number(value).toString(16)}`;
  const brief = (value: unknown) =>
    typeof value === "number" && !Number.isInteger(value) ? value.toPrecision(3) : String(value);
  const shown = Array.from<unknown, string>(data.slice(0, SHOWN_VALUES), holdsBits ? bits : brief);
  return [...shown, ...(data.length > SHOWN_VALUES ? ["…"] : [])].join(", ");
}

export function size(bytes: number): string {
  if (bytes < 1e3) return count(bytes, "byte");
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

function duration(milliseconds: number): string {
  if (milliseconds >= 1e3) return `${(milliseconds / 1e3).toFixed(2)} s`;
  return `${milliseconds.toFixed(milliseconds < 100 ? 1 : 0)} ms`;
}
