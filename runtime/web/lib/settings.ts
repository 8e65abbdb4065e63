/** What a program has set through `env`. */

import type { LogLevel } from "./generated/names.js";

/** `env.wasm`. */
export interface WasmSettings {
  /** Where `opweave_bg.wasm` is, as a prefix or in full, if not beside the JavaScript. */
  wasmPaths?: string | { wasm?: string | URL };
  /** Has no effect. */
  numThreads?: number;
  /** Has no effect. */
  proxy?: boolean;
  /** Has no effect. */
  simd?: boolean | string;
}

export const settings: { logLevel: LogLevel; wasm: WasmSettings; requiresHardware: boolean } = {
  logLevel: "warning",
  wasm: {},
  requiresHardware: false,
};
