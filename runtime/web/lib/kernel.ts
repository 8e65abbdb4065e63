/** Operators of your own, as WGSL templates. */

import type { DataType } from "./generated/names.js";
import * as native from "./native/opweave.js";

/** A tensor while a run is planned: its type and sizes are known, and its values are not. */
export interface TensorForm {
  readonly type: DataType;
  readonly dims: readonly number[];
}

export type AttributeValue = number | string | readonly number[] | readonly string[];
type ByName<T> = Readonly<Record<string, T>>;

/** One run of a kernel's template. */
export interface Dispatch {
  /** For each `write_NAME(index, value)`: an input whose type and sizes it gets, or others. */
  outputs: ByName<TensorForm>;
  /** The sizes that inputs are broadcast to before `read_NAME(index)` reads them. */
  broadcast?: ByName<readonly number[]>;
  /** Each is `uniforms.NAME`, an `f32`. */
  floats?: ByName<number>;
  /** Each is `uniforms.NAME`, an `i32`. */
  integers?: ByName<number>;
  /** Each is `uniforms.NAME`, a `u32`. A list is `uniforms.NAME0` and so on, and `{{ NAME }}` its length. */
  sizes?: ByName<number | readonly number[]>;
  /** Each is `{{ NAME }}`. Every new value compiles a shader, so this is not for sizes. */
  constants?: ByName<boolean | number | string>;
  /** For `each_element`. By default there is one for each element of the first output. */
  threads?: number;
  /** For `each_workgroup`, instead of `threads`. */
  workgroups?: number;
}

/** An operator for the session option `kernels`. It is read when a session first takes it. */
export interface Kernel {
  domain: string;
  op: string;
  /** The first opset version. */
  since: number;
  until?: number;
  /** Of the first input: types, or `"floats"`, `"signed"`, `"unsigned"`, `"integers"`, `"numbers"`. */
  types?: readonly string[];
  /** Unless it is `false`, equal nodes are merged. */
  pure?: boolean;
  /** The names of the inputs, in order. One that ends in `?` is optional. */
  inputs: readonly string[];
  /** Each with its default: `null` if it is required, and `undefined` if it may be absent. */
  attributes?: ByName<AttributeValue | null | undefined>;
  /** A Tera template of WGSL. */
  wgsl: string;
  /** Called while a run with new shapes is planned. */
  dispatch(inputs: ByName<TensorForm>, attributes: ByName<AttributeValue>): Dispatch;
}

type Setting = [kind: string, name: string, ...values: unknown[]];
type Form = [DataType, number[]] | undefined;

const declared = new WeakMap<Kernel, native.Kernel>();

/** @internal */
export function handleOf(kernel: Kernel): native.Kernel {
  const handle = declared.get(kernel) ?? declare(kernel);
  declared.set(kernel, handle);
  return handle.share();
}

function declare(kernel: Kernel): native.Kernel {
  const { domain, op, since, until, types = [], inputs, attributes = {}, wgsl } = kernel;
  const texts: unknown[] = [domain, op, wgsl];
  if (texts.some((text) => typeof text !== "string") || !Array.isArray(kernel.inputs)) {
    throw new TypeError("a kernel needs the strings domain, op and wgsl, and a list of inputs");
  }
  const names = inputs.map((name) => name.replace(/\?$/, ""));
  const defaults = Object.entries(attributes);
  const signature: Setting[] = [
    ["pure", "", kernel.pure !== false],
    ...types.map((name): Setting => ["type", name]),
    ...names.map((name, position): Setting => ["input", name, name === inputs[position]]),
    ...defaults.map(([name, value]): Setting => ["attribute", name, value === null]),
  ];
  if (until !== undefined) signature.push(["until", "", count("until", until)]);

  const describe = (forms: Form[], values: (AttributeValue | undefined)[]) => {
    const tensors = forms.map((form) => form && { type: form[0], dims: Object.freeze(form[1]) });
    const given = present(names.map((name, position) => [name, tensors[position]]));
    const chosen = present(defaults.map(([name, value], at) => [name, values[at] ?? value]));
    try {
      return settings(kernel.dispatch(given, chosen), given, tensors);
    } catch (error) {
      // The module puts the node before this text.
      const [summary, stack] = [String(error), (error as Error | undefined)?.stack ?? ""];
      // eslint-disable-next-line @typescript-eslint/only-throw-error
      throw stack.startsWith(summary) ? stack : `${summary}\n${stack}`;
    }
  };
  return new native.Kernel(domain, op, count("since", since), signature, wgsl, describe);
}

function present<T>(entries: [string, T | null | undefined][]): Record<string, T> {
  return Object.fromEntries(entries.filter(([, value]) => value != null)) as Record<string, T>;
}

function settings(
  dispatch: Dispatch | undefined,
  inputs: ByName<TensorForm>,
  positions: (TensorForm | undefined)[],
): Setting[] {
  const [first] = Object.values(dispatch?.outputs ?? {});
  if (!dispatch || !first) throw new TypeError("dispatch must return { outputs: { NAME: … } }");
  const each = <T>(group: ByName<T> | undefined, setting: (name: string, value: T) => Setting) =>
    Object.entries(group ?? {}).map(([name, value]) => setting(name, value));
  const all = [
    ...each(inputs, (name, input) => {
      const dims = dispatch.broadcast?.[name] ?? input.dims;
      return ["input", name, shape(name, dims), positions.indexOf(input)];
    }),
    ...each(dispatch.outputs, (name, output) => {
      const model = positions.includes(output) ? positions.indexOf(output) : output.type;
      return ["output", name, shape(name, output.dims), model];
    }),
    ...each(dispatch.floats, (name, value) => ["float", name, number(name, value)]),
    ...each(dispatch.integers, (name, value) => ["integer", name, whole(name, value, -(2 ** 31))]),
    ...each(dispatch.sizes, (name, value) =>
      typeof value === "number"
        ? ["size", name, count(name, value)]
        : ["shape", name, shape(name, value)],
    ),
    ...each(dispatch.constants, (name, value) =>
      typeof value === "boolean" || typeof value === "string"
        ? [typeof value, name, value]
        : ["number", name, count(name, value)],
    ),
  ];
  const { workgroups, threads = first.dims.reduce((product, size) => product * size, 1) } =
    dispatch;
  const unit = workgroups === undefined ? "threads" : "workgroups";
  return [...all, [unit, "", count(unit, workgroups ?? threads)]];
}

function number(name: string, value: unknown): number {
  if (typeof value === "number") return value;
  throw new TypeError(`${name} must be a number, not ${String(value)}`);
}

/** One of the 2³² integers from `lowest` on. */
function whole(name: string, value: number, lowest: number): number {
  if (Number.isInteger(value) && value >= lowest && value < lowest + 2 ** 32) return value;
  throw new TypeError(`${name} must be a 32-bit integer from ${lowest} up, not ${String(value)}`);
}

function count(name: string, value: number): number {
  return whole(name, value, 0);
}

function shape(name: string, dims: unknown): number[] {
  if (!Array.isArray(dims)) throw new TypeError(`the sizes of ${name} must be a list`);
  return dims.map((size: number) => count(`a size of ${name}`, size));
}
