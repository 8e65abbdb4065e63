/** Tensors of other libraries, such as onnxruntime-common, or of another copy of this one. */

import type { Data } from "./elements.js";
import { kindOf } from "./files.js";
import type { DataType } from "./generated/names.js";
import type { GpuBuffer } from "./globals.js";
import { Tensor } from "./tensor.js";

/** What a run needs of a tensor: `gpuBuffer` if its location is `"gpu-buffer"`, or else `data`. */
interface TensorLike {
  readonly type: DataType;
  readonly dims: readonly number[];
  readonly location?: string;
  readonly data: Data;
  readonly gpuBuffer: GpuBuffer;
}

export function isTensorLike(value: unknown): value is TensorLike {
  return typeof value === "object" && value !== null && "type" in value && "dims" in value;
}

/** `value` itself, or a `Tensor` over the same array or buffer. */
export function asTensor(value: unknown): Tensor {
  if (value instanceof Tensor) return value as Tensor;
  if (!isTensorLike(value)) throw new TypeError(`expected a Tensor, got ${kindOf(value)}`);
  const { type, dims } = value;
  if (value.location === "gpu-buffer" && type !== "string") {
    return Tensor.fromGpuBuffer(value.gpuBuffer, { dataType: type, dims });
  }
  // A plain array of numbers would be copied, and an output would never reach it.
  if (type !== "string" && !ArrayBuffer.isView(value.data)) {
    throw new TypeError(`the data of a tensor must be a typed array, not ${kindOf(value.data)}`);
  }
  return new Tensor(type, value.data, dims);
}
