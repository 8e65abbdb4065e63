import * as elements from "./elements.js";
import type * as names from "./generated/names.js";
import type { GpuBuffer } from "./globals.js";
import { ForeignBuffer, type GpuStorage } from "./storage.js";

type Type = names.DataType;
type Data<T extends Type> = elements.DataTypeMap[T];
type Values<T extends Type> = T extends "string"
  ? readonly string[]
  : T extends "bool"
    ? readonly boolean[] | readonly number[]
    : T extends "int64" | "uint64"
      ? readonly bigint[] | readonly number[]
      : readonly number[] | (T extends "uint8" ? Uint8ClampedArray : never);

/** A tensor whose type is known. */
export type TypedTensor<T extends Type> = Tensor<T>;

export declare namespace Tensor {
  type Type = names.DataType;
  type DataLocation = names.DataLocation;
  type DataTypeMap = elements.DataTypeMap;
  type DataType = elements.Data;

  interface FromGpuBufferOptions<T extends Type> {
    /** `"float32"` by default. */
    dataType?: T;
    dims: readonly number[];
    /** Replaces the way in which `getData` reads the buffer. */
    download?: () => Promise<DataTypeMap[T]>;
    /** Called when the tensor is disposed of. */
    dispose?: () => void;
  }
}

/** An array in row-major order, in memory or on the GPU. */
export class Tensor<T extends Type = Type> {
  readonly type: T;
  readonly dims: readonly number[];
  /** The number of elements. */
  readonly size: number;
  #data: Data<T> | undefined;
  #storage: GpuStorage | undefined;

  /** A tensor over `data`, which is not copied if it is a typed array. It is flat without `dims`. */
  constructor(type: T, data: Data<T> | Values<T>, dims?: readonly number[]);
  /** A tensor of the type that `data` holds. */
  constructor(
    data: elements.Data | Uint8ClampedArray | readonly string[] | readonly boolean[],
    dims?: readonly number[],
  );
  /** @internal */
  constructor(type: T, storage: { gpu: GpuStorage }, dims: readonly number[]);
  constructor(...given: unknown[]) {
    if (typeof given[0] !== "string") given.unshift(elements.inferType(given[0]));
    const [type, contents, dims] = given as [T, { gpu?: GpuStorage } | undefined, number[]?];
    this.type = type;
    this.#storage = contents?.gpu;
    const data = this.#storage ? undefined : (elements.toData(type, contents) as Data<T>);
    const shape = dims ?? [elements.capacity(type, data ?? [])];
    this.size = elements.sizeOf(shape);
    this.dims = Object.freeze([...shape]);
    if (data) this.#hold(data);
  }

  /**
   * A tensor over the start of a buffer of `env.webgpu.device`, which stays yours.
   * Each run reads what the buffer holds at that time.
   */
  static fromGpuBuffer<T extends Exclude<Type, "string"> = "float32">(
    buffer: GpuBuffer,
    options: Tensor.FromGpuBufferOptions<T>,
  ): Tensor<T> {
    const type = options.dataType ?? ("float32" as T);
    return new Tensor(type, { gpu: new ForeignBuffer(buffer, type, options) }, options.dims);
  }

  /** `"cpu"`, `"gpu-buffer"`, or `"none"` after `dispose`. */
  get location(): names.DataLocation {
    if (this.#data) return "cpu";
    return this.#storage ? "gpu-buffer" : "none";
  }

  /** The elements of a tensor in memory. */
  get data(): Data<T> {
    this.#checkAlive();
    if (!this.#data) throw new Error("the tensor is on the GPU; use `await tensor.getData()`");
    return this.#data;
  }

  /** The buffer of a tensor on the GPU. An output's lasts until its tensor is disposed of. */
  get gpuBuffer(): GpuBuffer {
    return this.storage.buffer;
  }

  /** @internal */
  get storage(): GpuStorage {
    this.#checkAlive();
    if (!this.#storage) throw new Error("the tensor is not on the GPU");
    return this.#storage;
  }

  /** The elements. A tensor on the GPU moves to memory, and with `releaseData` frees its buffer. */
  async getData(releaseData = false): Promise<Data<T>> {
    if (!this.#data) {
      const data = await this.storage.download();
      this.#checkAlive();
      this.#hold(elements.toData(this.type, data) as Data<T>);
    }
    if (releaseData) this.#releaseStorage();
    return this.data;
  }

  /** A tensor over the same elements in memory. */
  reshape(dims: readonly number[]): Tensor<T> {
    return new Tensor(this.type, this.data, dims);
  }

  /** Frees the data. The tensor cannot be used afterwards. */
  dispose(): void {
    this.#data = undefined;
    this.#releaseStorage();
  }

  #hold(data: Data<T>): void {
    const needed = elements.arrayLength(this.type, this.size);
    if (data.length !== needed) {
      const shape = `${this.type}[${this.dims.join(", ")}]`;
      throw new RangeError(`${shape} needs an array of length ${needed}, not ${data.length}`);
    }
    this.#data = data;
  }

  #releaseStorage(): void {
    const storage = this.#storage;
    this.#storage = undefined;
    storage?.release();
  }

  #checkAlive(): void {
    if (this.location === "none") throw new Error("the tensor has been disposed of");
  }
}
