/** The GPU that all sessions share. */

import { call, finish, load } from "./module.js";
import * as native from "./native/opweave.js";
import { settings } from "./settings.js";

export interface Device {
  readonly handle: native.Device;
  readonly raw: GPUDevice;
}

let opening: Promise<Device> | undefined;

/** Opens the device at the first call, and again after it has been lost. */
export async function sharedDevice(): Promise<Device> {
  if (!opening) {
    const forget = () => (opening = undefined);
    opening = open();
    void opening.then((device) => device.raw.lost).then(forget, forget);
  }
  const device = await opening;
  if (settings.requiresHardware && device.raw.adapterInfo.isFallbackAdapter) {
    throw new Error("hardware is required, but this browser offers only a software adapter");
  }
  return device;
}

async function open(): Promise<Device> {
  const scope = globalThis as { navigator?: { gpu?: GPU }; isSecureContext?: boolean };
  if (!scope.navigator?.gpu) {
    throw new Error(
      scope.isSecureContext === false
        ? "opweave needs WebGPU, which browsers offer only to pages from https or localhost."
        : "opweave needs WebGPU, which this browser does not have or has turned off.",
    );
  }
  await load();
  const handle = await finish<native.Device>(() => native.Device.open());
  return { handle, raw: call(() => handle.raw()) };
}

/** Copies between buffers at once. The promise tells whether the browser accepted the copy. */
export async function copy(
  { raw }: Device,
  source: GPUBuffer,
  target: GPUBuffer,
  bytes: number,
): Promise<void> {
  const encoder = raw.createCommandEncoder();
  raw.pushErrorScope("validation");
  encoder.copyBufferToBuffer(source, 0, target, 0, bytes);
  raw.queue.submit([encoder.finish()]);
  const error = await raw.popErrorScope();
  if (error) {
    const advice = "it must be of env.webgpu.device, and neither mapped nor destroyed";
    throw new Error(`cannot copy a GPUBuffer; ${advice}`, { cause: error });
  }
}
