/** Workers, lesser browsers, logging, and failures around the module. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { limitToBaseline } from "../tools/browser.js";
import { inPage, withPage } from "./fixture.js";

async function square() {
  const session = await ort.InferenceSession.create(onnx.ARITHMETIC);
  return (await session.run({ x: new ort.Tensor("float32", [3]) })).squared.data[0];
}

test("it runs in a worker, without cross-origin isolation", async () => {
  const message = await inPage(
    () =>
      new Promise((resolve, reject) => {
        const worker = new Worker("/page/worker.js", { type: "module" });
        worker.onmessage = ({ data }) => resolve(data);
        worker.onerror = ({ message }) => reject(new Error(message));
      }),
  );
  assert.deepEqual(message, [false, 9]);
});

test("it runs with default limits and no optional feature", () =>
  withPage("/page/", { prepare: limitToBaseline }, async (page) => {
    assert.equal(await page.evaluate(square), 9);
    const hasSubgroups = async () => (await ort.env.webgpu.device).features.has("subgroups");
    assert.equal(await page.evaluate(hasSubgroups), false);
  }));

test("without WebGPU it says so, and still inspects", () =>
  withPage("/page/", { prepare: () => delete Navigator.prototype.gpu }, async (page) => {
    await assert.rejects(page.evaluate(square), /needs WebGPU, which this browser does not have/);
    assert.equal((await page.evaluate(() => ort.inspect(onnx.ARITHMETIC))).nodeCount, 2);
  }));

test("without an adapter it says so", () => {
  const prepare = () => (GPU.prototype.requestAdapter = async () => null);
  return withPage("/page/", { prepare }, (page) =>
    assert.rejects(page.evaluate(square), /has WebGPU but offers no adapter/),
  );
});

test("hardware can be required", async () => {
  const refusal = await inPage(async () => {
    ort.env.webgpu.requireHardware = true;
    const refusal = await ort.InferenceSession.create(onnx.ARITHMETIC).catch(String);
    ort.env.webgpu.requireHardware = false;
    return refusal;
  });
  assert.match(refusal, /hardware is required, but this browser offers only a software adapter/);
});

test("after the device is lost, its sessions fail and new ones work", () =>
  withPage("/page/", {}, async (page) => {
    const refusal = await page.evaluate(async () => {
      const session = await ort.InferenceSession.create(onnx.ARITHMETIC);
      const device = await ort.env.webgpu.device;
      device.destroy();
      await device.lost;
      return session.run({ x: new ort.Tensor("float32", [3]) }).catch(String);
    });
    assert.match(refusal, /the GPU was lost/);
    assert.equal(await page.evaluate(square), 9);
  }));

test("a panic fails the run and all later calls, rather than leaving them pending", () =>
  withPage("/page/", {}, async (page) => {
    const refusals = await page.evaluate(async () => {
      const session = await ort.InferenceSession.create(onnx.ARITHMETIC);
      // As when the browser has no memory for a mapping, which wgpu does not expect.
      GPUDevice.prototype.createBuffer = () => {
        throw new RangeError("no memory");
      };
      const run = () => session.run({ x: new ort.Tensor("float32", [3]) }).catch(String);
      const inFlight = await Promise.all([run(), run()]);
      return [...inFlight, await ort.inspect(onnx.ARITHMETIC).catch(String)];
    });
    for (const refusal of refusals) assert.match(refusal, /opweave has stopped.*no memory/s);
  }));

test("the module is found by env.wasm.wasmPaths, also after a failure", () =>
  withPage("/page/", {}, async (page) => {
    await page.evaluate(() => (ort.env.wasm.wasmPaths = "/nowhere/"));
    await assert.rejects(page.evaluate(square), /\/nowhere\/opweave_bg.wasm: HTTP status 404/);
    await page.evaluate(() => (ort.env.wasm.wasmPaths = { wasm: "/lib/native/opweave_bg.wasm" }));
    assert.equal(await page.evaluate(square), 9);
  }));

test("env.logLevel decides what reaches the console", () =>
  withPage("/page/", {}, async (page) => {
    const lines = [];
    page.on("console", (message) => lines.push(message.text()));
    const logged = async (level) => {
      await page.evaluate((level) => (ort.env.logLevel = level), level);
      await page.evaluate(square);
      return lines.splice(0).filter((line) => line.startsWith("opweave: "));
    };
    assert.deepEqual(await logged("error"), []);
    const info = await logged("info");
    assert.match(info.join(), /^opweave: planned \d+ dispatch/);
    assert.ok((await logged("verbose")).length > info.length);
    await assert.rejects(logged("loud"), /unknown log level "loud"; expected one of verbose, /);
  }));

test("random numbers without a seed differ from visit to visit", async () => {
  const draw = async () => {
    const nodes = [onnx.node("RandomUniform", [], "y", { shape: [4] })];
    const session = await ort.InferenceSession.create(
      onnx.model({ nodes, outputs: onnx.value("y") }),
    );
    return [...(await session.run({})).y.data];
  };
  const visit = () => withPage("/page/", {}, (page) => page.evaluate(draw));
  assert.notDeepEqual(await visit(), await visit());
});
