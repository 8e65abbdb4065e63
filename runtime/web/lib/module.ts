/** Loads the WebAssembly module, and guards every call into it. */

import { download } from "./files.js";
import type { LogLevel } from "./generated/names.js";
import instantiate, { setLogLevel, start, type Task } from "./native/opweave.js";
import { settings } from "./settings.js";

let loading: Promise<void> | undefined;
let loggedLevel: LogLevel | undefined;
/** After a trap the module's memory and locks cannot be trusted, so every call fails with this. */
let crash: Error | undefined;
const sleepers = new Set<() => void>();

/** Loads the module once. After a failure the next call tries again. */
export function load(): Promise<void> {
  loading ??= fetchAndStart().catch((cause: unknown) => {
    loading = undefined;
    const advice = "if it is served from elsewhere, set env.wasm.wasmPaths";
    throw new Error(`cannot load opweave_bg.wasm (${String(cause)}); ${advice}`, { cause });
  });
  return loading;
}

async function fetchAndStart(): Promise<void> {
  const paths = settings.wasm.wasmPaths;
  const url = typeof paths === "string" ? `${paths}opweave_bg.wasm` : paths?.wasm;
  // Bundlers find the file by this very expression.
  const response = await download(url ?? new URL("./native/opweave_bg.wasm", import.meta.url));
  await instantiate({ module_or_path: response });
  start(stop);
}

function stop(reason: string): Error {
  crash ??= new Error(`opweave has stopped, and works again after a reload: ${reason}`);
  for (const wake of sleepers) wake();
  return crash;
}

/** Does `work`, which calls the module. */
export function call<T>(work: () => T): T {
  if (crash) throw crash;
  try {
    if (loggedLevel !== settings.logLevel) setLogLevel((loggedLevel = settings.logLevel));
    return work();
  } catch (error) {
    if (!(error instanceof WebAssembly.RuntimeError)) throw error;
    throw stop(`it probably ran out of memory (${error.message})`);
  }
}

/** Frees an object of the module now, rather than when garbage is collected. */
export function free(object: { free(): void } | undefined): void {
  if (!crash) object?.free();
}

/** The result of the task that `begin` starts. `begin` is called before anything is awaited. */
export async function finish<T>(begin: () => Task): Promise<T> {
  const task = call(begin);
  let resume = (): void => undefined;
  const wake = () => {
    resume();
  };
  sleepers.add(wake);
  try {
    for (;;) {
      const woken = new Promise<void>((resolve) => (resume = resolve));
      const result = call(() => task.poll(wake));
      if (result !== undefined) return result as T;
      await woken;
    }
  } finally {
    sleepers.delete(wake);
    free(task);
  }
}
