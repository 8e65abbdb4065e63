/** Tensors that stay on the GPU. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { assertFailures, inPage } from "./fixture.js";

await inPage(async () => {
  const preferredOutputLocation = { doubled: "gpu-buffer" };
  window.keeper = await ort.InferenceSession.create(onnx.ARITHMETIC, { preferredOutputLocation });
  window.device = await ort.env.webgpu.device;
  window.bufferOf = (values, usage = GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST) => {
    const buffer = device.createBuffer({ size: 4 * values.length, usage });
    device.queue.writeBuffer(buffer, 0, Float32Array.from(values));
    return buffer;
  };
  window.wrap = (buffer, length = 2) => ort.Tensor.fromGpuBuffer(buffer, { dims: [length] });
});
/* global keeper, device, bufferOf, wrap */

test("an output stays on the GPU, feeds the next run, and comes back on request", async () => {
  const seen = await inPage(async () => {
    const first = await keeper.run({ x: new ort.Tensor("float32", [1, 3]) });
    const { doubled } = await keeper.run({ x: first.doubled });
    const locations = [first.doubled.location, first.squared.location];
    const early = await Promise.try(() => doubled.data).catch(String);
    const values = [...(await doubled.getData(true)), ...(await first.doubled.getData())];
    return { locations: [...locations, doubled.location], early, values };
  });
  assert.deepEqual(seen.locations, ["gpu-buffer", "cpu", "cpu"]);
  assert.match(seen.early, /on the GPU; use `await tensor.getData\(\)`/);
  assert.deepEqual(seen.values, [4, 12, 2, 6]);
});

test("an output's buffer outlives its session, and is freed with its tensor", async () => {
  const [values, location, ...refusals] = await inPage(async () => {
    const options = { preferredOutputLocation: "gpu-buffer" };
    const own = await ort.InferenceSession.create(onnx.ARITHMETIC, options);
    const { squared } = await own.run({ x: new ort.Tensor("float32", [2, 5]) });
    await own.release();
    const alias = wrap(squared.gpuBuffer);
    const values = [...(await wrap(squared.gpuBuffer).getData())];
    squared.dispose();
    const uses = [alias.getData(), keeper.run({ x: squared })];
    return [values, squared.location, ...(await Promise.all(uses.map((use) => use.catch(String))))];
  });
  assert.deepEqual([values, location], [[4, 25], "none"]);
  assert.match(refusals[0], /neither mapped nor destroyed/);
  assert.match(refusals[1], /input "x": the tensor has been disposed of/);
});

test("a cache grows on the GPU, and its buffer is in row-major order", async () => {
  const seen = await inPage(async () => {
    const nodes = [onnx.node("Concat", ["past", "token"], "present", { axis: 2 })];
    const inputs = ["past", "token"].map((name) => onnx.value(name));
    const model = onnx.model({ nodes, inputs, outputs: onnx.value("present") });
    const own = await ort.InferenceSession.create(model, { preferredOutputLocation: "gpu-buffer" });
    let past = new ort.Tensor("float32", [], [1, 2, 0, 4]);
    const seen = [];
    for (let step = 1; step <= 5; step++) {
      const values = [step, -step].flatMap((value) => Array(4).fill(value));
      const token = new ort.Tensor("float32", values, [1, 2, 1, 4]);
      const { present } = await own.run({ past, token });
      past.dispose();
      past = present;
      if (step === 3) seen.push(await wrap(past.gpuBuffer, past.size).getData());
    }
    seen.push(await past.getData());
    return seen.map((data) => data.filter((_, at) => at % 4 === 0).join());
  });
  assert.deepEqual(seen, ["1,2,3,-1,-2,-3", "1,2,3,4,5,-1,-2,-3,-4,-5"]);
});

test("each run reads what a page's own buffer holds then, and can write to another", async () => {
  const [answers, disposals] = await inPage(async () => {
    const [input, output] = [bufferOf([1, 2]), bufferOf([0, 0, 7])];
    let disposals = 0;
    const x = ort.Tensor.fromGpuBuffer(input, { dims: [2], dispose: () => (disposals += 1) });
    const before = keeper.run({ x }, ["squared"]);
    device.queue.writeBuffer(input, 0, Float32Array.of(3, 4));
    await keeper.run({ x }, { squared: wrap(output) });
    x.dispose();
    x.dispose();
    return [[...(await before).squared.data, ...(await wrap(output, 3).getData())], disposals];
  });
  assert.deepEqual([answers, disposals], [[1, 4, 9, 16, 7], 1]);
});

test("a buffer that does not fit is refused in a sentence", () =>
  assertFailures([
    [() => wrap(bufferOf([1])), /float32\[2\] needs a buffer of 8 bytes, not 4/],
    [() => wrap({ size: 8 }), /expected a GPUBuffer, got Object/],
    [() => keeper.run({ x: wrap(bufferOf([1, 2], GPUBufferUsage.COPY_DST)) }), /usage COPY_SRC/],
    [
      async () => {
        const other = await (await navigator.gpu.requestAdapter()).requestDevice();
        await keeper.run({
          x: wrap(other.createBuffer({ size: 8, usage: GPUBufferUsage.COPY_SRC })),
        });
      },
      /it must be of env.webgpu.device/,
    ],
  ]));

test("the device has its adapter's limits, and its f16 and subgroups", async () => {
  const [opened, offered] = await inPage(async () =>
    [device, await navigator.gpu.requestAdapter()].map(({ limits, features }) => [
      limits.maxStorageBufferBindingSize,
      limits.maxStorageBuffersPerShaderStage,
      limits.maxComputeWorkgroupStorageSize,
      ...["shader-f16", "subgroups"].map((name) => features.has(name)),
    ]),
  );
  assert.deepEqual(opened, offered);
});
