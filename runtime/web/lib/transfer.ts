/** Carries tensors into a run and out of it. */

import type { Device } from "./device.js";
import { bytesOf } from "./files.js";
import { asTensor } from "./foreign.js";
import type { DataType } from "./generated/names.js";
import { toTensors } from "./maps.js";
import type { ValueMetadata } from "./model.js";
import { call, free } from "./module.js";
import * as native from "./native/opweave.js";
import { type Loan, OwnBuffer, takeData } from "./storage.js";
import { Tensor } from "./tensor.js";

/**
 * The inputs as they are now, so that the caller is free to change them during the run.
 * A map takes two loans.
 */
export function lendAll(
  device: Device,
  feeds: [string, unknown][],
  declared: readonly ValueMetadata[],
): (Loan & { name: string })[] {
  const loans: (Loan & { name: string })[] = [];
  const maps = declared.filter((input) => "keyType" in input);
  for (const [name, value] of feeds) {
    try {
      const map = maps.find((input) => input.name === name);
      for (const tensor of map ? toTensors(value, map) : [asTensor(value)]) {
        loans.push({ ...lend(device, tensor), name });
      }
    } catch (cause) {
      for (const { handle, copied } of loans) {
        free(handle);
        copied?.catch(() => undefined);
      }
      throw new Error(`input ${JSON.stringify(name)}: ${(cause as Error).message}`, { cause });
    }
  }
  return loans;
}

function lend(device: Device, tensor: Tensor): Loan {
  if (tensor.location === "gpu-buffer") return tensor.storage.lend(device);
  const { type, data, dims } = tensor;
  const shape = Uint32Array.from(dims);
  const handle = Array.isArray(data)
    ? call(() => native.Tensor.fromStrings(shape, data))
    : call(() => native.Tensor.fromBytes(type, shape, bytesOf(data)));
  return { handle };
}

/** Consumes an output of the module. */
export function adopt(handle: native.Tensor): Tensor {
  const type = call(() => handle.dtype()) as DataType;
  const dims = [...call(() => handle.shape())];
  return call(() => handle.location()) === "gpu-buffer"
    ? new Tensor(type, { gpu: new OwnBuffer(handle) }, dims)
    : new Tensor(type, takeData(handle), dims);
}

/** Moves an output into the tensor that the caller has allocated for it. */
export async function fill(device: Device, name: string, output: Tensor, target: Tensor) {
  try {
    const [got, given] = [output, target].map(({ type, dims }) => `${type}[${dims.join(", ")}]`);
    if (got !== given) throw new Error(`it is ${got}, but the tensor for it is ${given}`);
    if (target.location === "gpu-buffer") {
      await target.storage.receive(device, output.gpuBuffer);
    } else if (Array.isArray(target.data)) {
      Object.assign(target.data, output.data);
    } else {
      bytesOf(target.data).set(bytesOf(output.data as ArrayBufferView));
    }
  } catch (cause) {
    throw new Error(`output ${JSON.stringify(name)}: ${(cause as Error).message}`, { cause });
  } finally {
    output.dispose();
  }
}
