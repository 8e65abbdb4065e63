/** Chromium on a server of the built package. `cargo xtask web` says where those two are. */

import path from "node:path";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

import { serve } from "./server.js";

export const SOURCES = fileURLToPath(new URL("..", import.meta.url));
export const PACKAGE = process.env.OPWEAVE_PACKAGE ?? path.join(SOURCES, "../../target/web");

const FLAGS = [
  "--enable-unsafe-webgpu",
  // The same adapter on every machine, with or without a GPU.
  "--use-webgpu-adapter=swiftshader",
  // Tint then clears workgroup memory in a loop. SwiftShader's own way takes seconds to compile.
  "--disable-dawn-features=use_vulkan_zero_initialize_workgroup_memory_extension",
  "--disable-quic",
];

/** Serves the package at `/`, the tests' pages at `/page/`, and `folders` under their prefixes. */
export async function launch(folders = {}) {
  const executablePath = process.env.OPWEAVE_CHROMIUM;
  const browser = await chromium.launch({ executablePath, args: FLAGS });
  const server = await serve({
    "/": PACKAGE,
    "/page/": path.join(SOURCES, "tests/page"),
    ...folders,
  });

  /** A new page, with the errors and warnings that it has shown so far. */
  async function open(address = "/page/", { prepare, ...options } = {}) {
    const page = await browser.newPage(options);
    const complaints = [];
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (message) => {
      const isComplaint = ["error", "warning"].includes(message.type());
      const text = message.text();
      if (isComplaint && !text.includes("slow software driver")) complaints.push(text);
    });
    if (prepare) await page.addInitScript(prepare);
    await page.goto(new URL(address, server.url).href);
    return { page, complaints };
  }

  async function close() {
    await browser.close();
    server.close();
  }
  return { open, close };
}

/** Run in a page, this leaves its devices with WebGPU's default limits and no optional feature. */
export function limitToBaseline() {
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = function () {
    return requestDevice.call(this);
  };
}
