import { sharedDevice } from "./device.js";
import { LogLevel } from "./generated/names.js";
import type { GpuDevice } from "./globals.js";
import { settings, type WasmSettings } from "./settings.js";

/** Settings for all sessions of a page or a worker. */
export interface Env {
  /** The least severe kind of message that reaches the console: `"warning"` by default. */
  logLevel: LogLevel;
  readonly wasm: WasmSettings;
  readonly webgpu: {
    /** The device that sessions run on, for your own buffers and shaders. Reading this opens it. */
    readonly device: Promise<GpuDevice>;
    /** Whether to refuse a software adapter, which is far slower than a GPU. */
    requireHardware: boolean;
  };
}

/** Settings for all sessions of a page or a worker. */
export const env: Env = {
  get logLevel() {
    return settings.logLevel;
  },
  set logLevel(level) {
    if (!LogLevel.includes(level)) {
      throw new TypeError(`unknown log level "${level}"; expected one of ${LogLevel.join(", ")}`);
    }
    settings.logLevel = level;
  },
  wasm: settings.wasm,
  webgpu: {
    get device() {
      return sharedDevice().then((device) => device.raw);
    },
    get requireHardware() {
      return settings.requiresHardware;
    },
    set requireHardware(isRequired) {
      settings.requiresHardware = isRequired;
    },
  },
};
