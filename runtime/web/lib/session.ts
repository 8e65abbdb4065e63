import { type Device, sharedDevice } from "./device.js";
import { targetsOf } from "./fetches.js";
import { type FileSource, kindOf } from "./files.js";
import type { DataLocation } from "./generated/names.js";
import { handleOf, type Kernel } from "./kernel.js";
import { fromTensors, type InputMap } from "./maps.js";
import * as model from "./model.js";
import { finish, free } from "./module.js";
import * as native from "./native/opweave.js";
import { Tensor } from "./tensor.js";
import { adopt, fill, lendAll } from "./transfer.js";

/** Options of onnxruntime-web that are accepted, and have no effect. */
type Ignored<Name extends string> = Partial<Record<Name | LogOption | "extra", unknown>>;
type LogOption = "logId" | "logSeverityLevel" | "logVerbosityLevel";
type TuningOption =
  | "enableCpuMemArena"
  | "enableGraphCapture"
  | "enableMemPattern"
  | "enableProfiling"
  | "executionMode"
  | "executionProviders"
  | "freeDimensionOverrides"
  | "interOpNumThreads"
  | "intraOpNumThreads";

export declare namespace InferenceSession {
  interface SessionOptions extends model.ModelOptions, Ignored<TuningOption> {
    /** Where outputs end up, for all or by name: `"cpu"`, as by default, or `"gpu-buffer"`. */
    preferredOutputLocation?: DataLocation | Readonly<Record<string, DataLocation>>;
    /** With `"disabled"` every node runs on its own. The other levels are all the same. */
    graphOptimizationLevel?: "disabled" | "basic" | "extended" | "layout" | "all";
    /** Operators of your own. They take precedence over built-in ones. */
    kernels?: readonly Kernel[];
  }

  interface RunOptions extends Ignored<"tag"> {
    /** Makes every run with these options fail, if it is set before the run or during it. */
    terminate?: boolean;
  }

  type OnnxValueMapType = Readonly<Record<string, Tensor>>;
  type FeedsType = Readonly<Record<string, Tensor | InputMap | readonly InputMap[]>>;
  /** An output that the model declares as maps is not a tensor: cast it to `OutputMap[]`. */
  type ReturnType = OnnxValueMapType;
  /** The outputs to compute: their names, or for each name `null` or a tensor to write it to. */
  type FetchesType = readonly string[] | Readonly<Record<string, Tensor | null>>;
  type ValueMetadata = model.ValueMetadata;
  type TensorValueMetadata = model.TensorMetadata;
}

type Options = InferenceSession.SessionOptions;
type Feeds = InferenceSession.FeedsType;
type Outputs = InferenceSession.ReturnType;

/** A model that is ready to run. */
export class InferenceSession {
  /** The inputs that every run must be given. */
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly model.ValueMetadata[];
  readonly outputMetadata: readonly model.ValueMetadata[];
  #handle: native.Session | undefined;
  readonly #device: Device;
  readonly #keptOnGpu: ReadonlySet<string>;

  private constructor(device: Device, info: model.ModelInfo, options: Options) {
    this.inputMetadata = info.inputMetadata;
    this.outputMetadata = info.outputMetadata;
    this.inputNames = info.inputMetadata.map(({ name }) => name);
    this.outputNames = info.outputMetadata.map(({ name }) => name);
    this.#device = device;
    this.#keptOnGpu = keptOnGpu(this.outputNames, options.preferredOutputLocation ?? {});
  }

  /** Loads a model from its URL or its bytes. The error lists every unsupported operator. */
  static create(model: FileSource, options?: Options): Promise<InferenceSession>;
  /** Loads a model from part of a buffer. */
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: Options,
  ): Promise<InferenceSession>;
  static async create(
    file: FileSource,
    second?: Options | number,
    byteLength?: number,
    fourth?: Options,
  ): Promise<InferenceSession> {
    if (typeof second === "number") {
      const part = new Uint8Array(file as ArrayBufferLike, second, byteLength);
      return InferenceSession.create(part, fourth);
    }
    const options = second ?? {};
    const [device, parsed] = await Promise.all([sharedDevice(), model.parse(file, options)]);
    try {
      const session = new InferenceSession(device, model.describe(parsed), options);
      const optimizes = options.graphOptimizationLevel !== "disabled";
      session.#handle = await finish(() => {
        const kernels = (options.kernels ?? []).map(handleOf);
        return native.Session.build(device.handle, parsed, optimizes, kernels);
      });
      return session;
    } finally {
      free(parsed);
    }
  }

  /** Computes all outputs. The first run with a shape compiles shaders; runs take turns. */
  run(feeds: Feeds, options?: InferenceSession.RunOptions): Promise<Outputs>;
  /** Computes some outputs. The GPU skips what only the others need. */
  run(
    feeds: Feeds,
    fetches: InferenceSession.FetchesType,
    options?: InferenceSession.RunOptions,
  ): Promise<Outputs>;
  async run(feeds: Feeds, second?: object, third?: object): Promise<Outputs> {
    const handle = this.#handle;
    if (!handle) throw new Error("the session has been released");
    if (feeds instanceof Tensor || !["Object", "Module"].includes(kindOf(feeds))) {
      throw new TypeError("feeds must be an object with a Tensor for each input's name");
    }
    const options: InferenceSession.RunOptions = third ?? second ?? {};
    const isTerminated = () => options.terminate === true;
    const targets = targetsOf(second ?? {}, this.outputNames);
    const names = [...targets.keys()];
    const onGpu = names.filter((name) => {
      const target = targets.get(name);
      return target ? target.tensor.location === "gpu-buffer" : this.#keptOnGpu.has(name);
    });

    const loans = lendAll(this.#device, Object.entries(feeds), this.inputMetadata);
    const inputNames = loans.map((loan) => loan.name);
    const inputs = loans.map((loan) => loan.handle);
    const [results] = await Promise.all([
      finish<(native.Tensor | [native.Tensor, native.Tensor] | null)[]>(() =>
        handle.run(inputNames, inputs, names, onGpu, isTerminated),
      ),
      Promise.all(loans.flatMap((loan) => loan.copied ?? [])),
    ]);

    // The module no longer asks once the GPU has all of a run's work.
    if (isTerminated()) {
      for (const result of results.flat()) free(result ?? undefined);
      throw new Error("the run was cancelled");
    }

    const outputs = names.map(async (name, position): Promise<[string, Tensor][]> => {
      const [result, target] = [results[position], targets.get(name)];
      if (!result) return [];
      if (Array.isArray(result)) {
        const maps = fromTensors(adopt(result[0]), adopt(result[1]));
        if (target) throw new TypeError(`output ${JSON.stringify(name)}: no tensor can hold maps`);
        return [[name, maps as unknown as Tensor]];
      }
      if (target) await fill(this.#device, name, adopt(result), target.tensor);
      return [[name, target?.given ?? adopt(result)]];
    });
    return Object.fromEntries((await Promise.all(outputs)).flat());
  }

  /** Frees the model's memory, once the runs in flight have finished. Outputs stay valid. */
  release(): Promise<void> {
    free(this.#handle);
    this.#handle = undefined;
    return Promise.resolve();
  }
}

function keptOnGpu(
  outputs: readonly string[],
  preferred: NonNullable<Options["preferredOutputLocation"]>,
): Set<string> {
  const wishes =
    typeof preferred === "string"
      ? outputs.map((name) => [name, preferred] as const)
      : Object.entries(preferred);
  for (const [, location] of wishes) {
    if (!["cpu", "cpu-pinned", "gpu-buffer"].includes(location)) {
      throw new TypeError(`an output's location can be "cpu" or "gpu-buffer", not "${location}"`);
    }
  }
  return new Set(wishes.filter(([, location]) => location === "gpu-buffer").map(([name]) => name));
}
