/** What keeps the whole page from working, and what the visitor can do about it. */

import { env } from "opweave";

import { chip, find, say, sentence } from "./dom.js";

/** Opens the GPU and names it. Tells whether there is one. */
export async function connect(): Promise<boolean> {
  try {
    const device = await env.webgpu.device;
    const { description, vendor, architecture, isFallbackAdapter } = device.adapterInfo;
    const name = description || `${vendor} ${architecture}`.trim() || "unnamed adapter";
    if (isFallbackAdapter) chip("adapter", `WebGPU in software · ${name}`, "plain");
    else chip("adapter", `WebGPU · ${name}`, "good");
    void device.lost.then(() => {
      chip("adapter", "GPU lost", "bad");
      show("The GPU was lost, as when its driver restarts or its memory runs out.", "reload");
    });
    return true;
  } catch (error) {
    if (isEngineMissing(error)) {
      showFailedDownload("opweave_bg.wasm");
      chip("adapter", "Not loaded", "bad");
    } else {
      show(sentence(error), "browsers");
      chip("adapter", "No GPU", "bad");
    }
    return false;
  }
}

/** One of the page's own files. */
export async function download(name: string): Promise<File | undefined> {
  try {
    const response = await fetch(name);
    if (response.ok) return new File([await response.blob()], name);
  } catch {
    // The network's reason would not help a visitor.
  }
  showFailedDownload(name);
  return undefined;
}

/** Whether the package could not get its WebAssembly, in which case its advice is for programmers. */
export function isEngineMissing(error: unknown): boolean {
  return error instanceof Error && error.message.startsWith("cannot load opweave_bg.wasm");
}

export function showFailedDownload(name: string): void {
  show(`The page could not download ${name}.`, "reload");
}

/** The first trouble stays, since later ones follow from it. */
export function show(text: string, remedy: "reload" | "browsers"): void {
  if (!find("trouble").hidden) return;
  say("diagnosis", text);
  find(remedy).hidden = false;
  find("trouble").hidden = false;
}
