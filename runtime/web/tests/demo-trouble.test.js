/** The demo page, where the browser, the network or the GPU lets it down. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { inPage, withPage } from "./fixture.js";
import { finished, release, shows } from "./visitor.js";

/** Opens the demo page, whose requests for the file `name` go to `handle`. */
function withRoute(name, handle, work) {
  return withPage("/page/", {}, async (page) => {
    await page.route(`**/${name}`, handle);
    await page.goto(new URL("/demo/", page.url()).href, { waitUntil: "commit" });
    await work(page);
  });
}

test("without WebGPU the demo page names browsers that work, and still describes a model", () =>
  withPage("/demo/", { prepare: () => delete Navigator.prototype.gpu }, async (page) => {
    await finished(page, "digits.onnx");
    assert.match(await page.innerText("#trouble"), /^opweave needs WebGPU.*Chrome, Edge/);
    assert.match(await page.getByRole("link").getAttribute("href"), /^https:.*webgpu/);
    assert.equal((await page.innerText("body")).match(/needs WebGPU/g).length, 1);
    assert.match(await page.innerText("#outputs"), /^probabilities/);
  }));

for (const name of ["main.js", "opweave_bg.wasm"]) {
  test(`a model that is dropped while ${name} downloads is acknowledged, and opens`, async () => {
    let resume;
    const held = new Promise((resolve) => (resume = resolve));
    const model = await inPage(() => onnx.ARITHMETIC);
    await withRoute(
      name,
      (route) => held.then(() => route.continue()),
      async (page) => {
        await page.locator("#again").waitFor({ state: "attached" });
        await release(page, { "early.onnx": model });
        await shows(page, "main", "early.onnx");
        resume();
        await finished(page, "early.onnx");
        assert.match(await page.innerText("#outputs"), /^doubled/);
      },
    );
  });
}

for (const name of ["index.js", "opweave_bg.wasm", "digits.onnx", "digits.txt"]) {
  test(`if ${name} does not arrive, the demo page says so and offers to reload`, () =>
    withRoute(
      name,
      (route) => route.fulfill({ status: 503 }),
      async (page) => {
        await shows(page, "#trouble", "could not download");
        await page.getByRole("link", { name: "Reload" }).waitFor();
        await page.locator("#loading").waitFor({ state: "hidden", timeout: 120_000 });
        assert.doesNotMatch(await page.innerText("body"), /No GPU|wasmPaths/);
      },
    ));
}

test("if the GPU is lost, the demo page says so, and a reload mends it", () =>
  withPage("/demo/", {}, async (page) => {
    await page.evaluate(async () => {
      const { env } = await import("opweave");
      (await env.webgpu.device).destroy();
    });
    await shows(page, "#trouble", "GPU was lost");
    await Promise.all([page.waitForEvent("load"), page.getByText("Reload the page").click()]);
    await shows(page, "#adapter", "WebGPU");
    assert.ok(await page.isHidden("#trouble"));
  }));
