/** The two kinds of buffer that a tensor on the GPU can have. */

import { copy, type Device, sharedDevice } from "./device.js";
import { byteLength, checkType, type Data, fromBuffer, sizeOf } from "./elements.js";
import { kindOf } from "./files.js";
import type { DataType } from "./generated/names.js";
import { call, finish, free } from "./module.js";
import * as native from "./native/opweave.js";

/** `GPUBufferUsage.COPY_SRC` and `COPY_DST`, of which TypeScript has no declaration. */
const USAGES = { COPY_SRC: 4, COPY_DST: 8 };

/** A tensor for the module to consume. It holds the right data unless `copied` fails. */
export interface Loan {
  handle: native.Tensor;
  copied?: Promise<void>;
}

export interface GpuStorage {
  readonly buffer: GPUBuffer;
  lend(device: Device): Loan;
  /** Overwrites the buffer with an output of its type and shape. */
  receive(device: Device, source: GPUBuffer): Promise<void>;
  download(): Promise<Data>;
  release(): void;
}

/** An output that a run has left on the GPU. */
export class OwnBuffer implements GpuStorage {
  constructor(private readonly handle: native.Tensor) {}

  get buffer(): GPUBuffer {
    return call(() => this.handle.buffer());
  }

  lend(): Loan {
    return { handle: call(() => this.handle.share()) };
  }

  /** Other tensors may share the buffer, such as the input that an output is a view of. */
  receive(): Promise<void> {
    const advice = "make one with Tensor.fromGpuBuffer";
    return Promise.reject(new Error(`an output on the GPU cannot be overwritten; ${advice}`));
  }

  download(): Promise<Data> {
    return download(this.lend().handle);
  }

  release(): void {
    free(this.handle);
  }
}

interface ForeignOptions {
  dims: readonly number[];
  download?: () => Promise<Data>;
  dispose?: () => void;
}

/** A buffer of the page's own. wgpu cannot bind one, so it is copied on the GPU. */
export class ForeignBuffer implements GpuStorage {
  private readonly shape: Uint32Array;
  private readonly bytes: number;

  constructor(
    readonly buffer: GPUBuffer,
    private readonly type: DataType,
    private readonly options: ForeignOptions,
  ) {
    checkType(type);
    if (type === "string") throw new TypeError("a string tensor cannot live on a GPU");
    const kind = kindOf(buffer);
    if (kind !== "GPUBuffer") throw new TypeError(`expected a GPUBuffer, got ${kind}`);
    // WebGPU copies whole words.
    this.bytes = 4 * Math.ceil(byteLength(type, sizeOf(options.dims)) / 4);
    this.shape = Uint32Array.from(options.dims);
    if (buffer.size < this.bytes) {
      const shape = `${type}[${options.dims.join(", ")}]`;
      throw new RangeError(`${shape} needs a buffer of ${this.bytes} bytes, not ${buffer.size}`);
    }
  }

  lend(device: Device): Loan {
    this.require("COPY_SRC");
    const handle = call(() => native.Tensor.zeros(device.handle, this.type, this.shape));
    const target = call(() => handle.buffer());
    return { handle, copied: copy(device, this.buffer, target, this.bytes) };
  }

  async receive(device: Device, source: GPUBuffer): Promise<void> {
    this.require("COPY_DST");
    await copy(device, source, this.buffer, this.bytes);
  }

  async download(): Promise<Data> {
    if (this.options.download) return this.options.download();
    const { handle, copied } = this.lend(await sharedDevice());
    const [data] = await Promise.all([download(handle), copied]);
    return data;
  }

  release(): void {
    this.options.dispose?.();
  }

  private require(usage: keyof typeof USAGES): void {
    if (!(this.buffer.usage & USAGES[usage])) {
      throw new Error(`the GPUBuffer needs the usage ${usage}`);
    }
  }
}

/** Consumes a tensor on the GPU, and gives its elements. */
async function download(handle: native.Tensor): Promise<Data> {
  try {
    return takeData(await finish<native.Tensor>(() => handle.download()));
  } finally {
    free(handle);
  }
}

/** Consumes a tensor in the module's memory, and gives its elements. */
export function takeData(handle: native.Tensor): Data {
  try {
    return call(() => {
      const type = handle.dtype() as DataType;
      return type === "string" ? handle.strings() : fromBuffer(type, handle.bytes().buffer);
    });
  } finally {
    free(handle);
  }
}
