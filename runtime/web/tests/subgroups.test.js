/** Shaders use the subgroups that a browser has, whatever it says of their size. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { withPage } from "./fixture.js";

/** Run in a page, this gives the largest error of some softmaxes, and the WGSL that computed them. */
async function softmaxes() {
  const codes = [];
  const { createShaderModule } = GPUDevice.prototype;
  GPUDevice.prototype.createShaderModule = function (descriptor) {
    codes.push(descriptor.code);
    return createShaderModule.call(this, descriptor);
  };
  const nodes = [onnx.node("Softmax", ["x"], ["y"])];
  const model = onnx.model({ nodes, inputs: [onnx.value("x")], outputs: [onnx.value("y")] });
  const session = await ort.InferenceSession.create(model);

  let error = 0;
  // The threads of a row lie within one subgroup, and then in many.
  for (const length of [7, 301]) {
    const x = Float32Array.from({ length: 3 * length }, (_, at) => 3 * Math.sin(at));
    const { y } = await session.run({ x: new ort.Tensor("float32", x, [3, length]) });
    for (const start of [0, length, 2 * length]) {
      const powers = Array.from(x.subarray(start, start + length), Math.exp);
      const sum = powers.reduce((a, b) => a + b);
      const errors = powers.map((power, at) => Math.abs((y.data[start + at] * sum) / power - 1));
      error = Math.max(error, ...errors);
    }
  }
  return [error, codes.join("\n")];
}

const WIDER = `
  Object.defineProperty(GPUAdapterInfo.prototype, "subgroupMaxSize", { value: 64 });`;
const WITHOUT_IDS = `
  Object.defineProperty(GPU.prototype, "wgslLanguageFeatures", { value: new Set() });`;

for (const [title, prepare, expected] of [
  ["subgroups of one size are used", "", [true, false]],
  ["subgroups of several sizes are asked for theirs", WIDER, [true, true]],
  ["subgroups that cannot be asked are left alone", WIDER + WITHOUT_IDS, [false, false]],
]) {
  test(title, () =>
    withPage("/page/", { prepare }, async (page, complaints) => {
      const [error, code] = await page.evaluate(softmaxes);
      assert.ok(error < 1e-5, `the error is ${error}`);
      const uses = ["subgroupShuffleXor", "num_subgroups"].map((word) => code.includes(word));
      assert.deepEqual([uses, complaints], [expected, []]);
    }),
  );
}
