import assert from "node:assert/strict";
import { test } from "node:test";

import { assertFailures, inPage, withPage } from "./fixture.js";

test("a tensor takes plain arrays, and tells its type from its data", async () => {
  const described = await inPage(() =>
    [
      new ort.Tensor("float32", [1, 2.5], [2, 1]),
      new ort.Tensor("int64", [1, 2n ** 60n]),
      new ort.Tensor("float16", [0.5], []),
      new ort.Tensor("int4", Int8Array.of(-1, 2), [3]),
      new ort.Tensor("uint4", Uint8Array.of(0x21)),
      new ort.Tensor([true, false]),
      new ort.Tensor(["a"]),
      new ort.Tensor(Uint8ClampedArray.of(7)),
      new ort.Tensor(Float64Array.of(1, 2)).reshape([1, 2]),
    ].map(({ type, dims, data }) => `${type}[${dims}] ${data.constructor.name} ${data}`),
  );
  assert.deepEqual(described, [
    "float32[2,1] Float32Array 1,2.5",
    "int64[2] BigInt64Array 1,1152921504606846976",
    "float16[] Float16Array 0.5",
    "int4[3] Uint8Array 255,2",
    "uint4[2] Uint8Array 33",
    "bool[2] Uint8Array 1,0",
    "string[1] Array a",
    "uint8[1] Uint8Array 7",
    "float64[1,2] Float64Array 1,2",
  ]);
});

test("a tensor says what is wrong with its arguments", () =>
  assertFailures([
    [() => new ort.Tensor("float", [1]), /unknown data type "float"; expected one of float32, /],
    [() => new ort.Tensor("int64", new Int32Array(1)), /must be a BigInt64Array, not Int32Array/],
    [() => new ort.Tensor("int4", [1, 2]), /must be a Uint8Array, not Array/],
    [() => new ort.Tensor("string", [1]), /must be an array of strings/],
    [
      () => new ort.Tensor("float32", [1, 2], [3]),
      /float32\[3\] needs an array of length 3, not 2/,
    ],
    [() => new ort.Tensor("float32", [1], [-1, -1]), /dims must be an array of integers/],
    [() => new ort.Tensor("float32", [], [0, 2 ** 32]), /dims must be an array of integers/],
    [() => new ort.Tensor("uint8", [255, 300]), /uint8 cannot hold 300/],
    [() => new ort.Tensor("int32", [1.5]), /int32 cannot hold 1.5/],
    [() => new ort.Tensor("uint64", [-1n]), /uint64 cannot hold -1/],
    [() => new ort.Tensor("float16", [0.1, NaN, -Infinity, 70000]), /float16 cannot hold 70000/],
    [() => new ort.Tensor("bool", [true, 0, 256]), /bool cannot hold 256/],
    [() => new ort.Tensor([1, 2]), /cannot tell a tensor's type from this Array/],
    [() => new ort.Tensor([true]).gpuBuffer, /not on the GPU/],
  ]));

test("every data type comes back from a model in its own array", async () => {
  const arrays = await inPage(async () => {
    const { fromBuffer, byteLength } = await import("/lib/elements.js");
    const { DataType } = await import("/lib/generated/names.js");
    const arrays = {};
    for (const type of DataType) {
      const bytes = (length) => Uint8Array.from({ length }, (_, at) => at % 2).buffer;
      const data =
        type === "string" ? [..."añ€😀text"] : fromBuffer(type, bytes(byteLength(type, 8)));
      const [inputs, outputs] = [[onnx.value("x", type)], [onnx.value("y", type)]];
      const model = onnx.model({ nodes: [onnx.node("Identity", "x", "y")], inputs, outputs });
      const session = await ort.InferenceSession.create(model);
      const { y } = await session.run({ x: new ort.Tensor(type, data, [2, 4]) });
      const isSame = `${y.type} ${y.dims} ${y.data}` === `${type} 2,4 ${data}`;
      arrays[type] = isSame ? y.data.constructor.name : "changed";
    }
    return arrays;
  });
  assert.ok(!Object.values(arrays).includes("changed"), JSON.stringify(arrays));
  const { int64, float16, bfloat16, bool, int4, uint4, complex64 } = arrays;
  assert.deepEqual([int64, float16, bfloat16], ["BigInt64Array", "Float16Array", "Uint16Array"]);
  assert.deepEqual([bool, int4, uint4], ["Uint8Array", "Uint8Array", "Uint8Array"]);
  assert.equal(complex64, "Float32Array");
});

test("without Float16Array, float16 is bits in a Uint16Array", async () => {
  const negate = async () => {
    const [inputs, outputs] = [[onnx.value("x", "float16")], [onnx.value("y", "float16")]];
    const model = onnx.model({ nodes: [onnx.node("Neg", "x", "y")], inputs, outputs });
    const session = await ort.InferenceSession.create(model);
    const { y } = await session.run({ x: new ort.Tensor("float16", Uint16Array.of(0x3c00)) });
    return [y.data.constructor.name, ...y.data];
  };
  const prepare = () => delete globalThis.Float16Array;
  const negated = await withPage("/page/", { prepare }, (page) => page.evaluate(negate));
  assert.deepEqual(negated, ["Uint16Array", 0xbc00]);
});
