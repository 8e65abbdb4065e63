import assert from "node:assert/strict";
import { test } from "node:test";

import { assertFailures, inPage, withPage } from "./fixture.js";

await inPage(async () => {
  window.session = await ort.InferenceSession.create(onnx.ARITHMETIC);
  window.x = new ort.Tensor("float32", [1, 3]);
  window.plain = (outputs) => Object.entries(outputs).map(([name, { data }]) => `${name} ${data}`);
});
/* global session, x, plain */

const BOTH = ["doubled 2,6", "squared 1,9"];

test("a model comes from a URL or from bytes in any form", async () => {
  const answers = await inPage(async () => {
    const bytes = onnx.ARITHMETIC;
    const url = URL.createObjectURL(new Blob([bytes]));
    const padded = Uint8Array.of(9, ...bytes, 9);
    const ignored = { executionProviders: ["wasm"], graphOptimizationLevel: "disabled" };
    const forms = [
      [url],
      [new URL(url), ignored],
      [new Blob([bytes])],
      [bytes.buffer],
      [padded.subarray(1, -1)],
      [padded.buffer, 1, bytes.length],
    ];
    const run = async (form) =>
      plain(await (await ort.InferenceSession.create(...form)).run({ x }));
    return Promise.all(forms.map(run));
  });
  assert.deepEqual(answers, Array(6).fill(BOTH));
});

test("a session names its inputs and outputs", async () => {
  const { inputNames, outputNames, inputMetadata } = await inPage(() => session);
  assert.deepEqual([inputNames, outputNames], [["x"], ["doubled", "squared"]]);
  assert.deepEqual(inputMetadata, [{ name: "x", isTensor: true, type: "float32", shape: ["n"] }]);
});

test("fetches choose outputs, and may bring the tensors for them", async () => {
  const answers = await inPage(async () => {
    const squared = new ort.Tensor("float32", [0, 0]);
    const fetches = [["squared"], { doubled: null }, { tag: "options" }, { squared }];
    const answers = await Promise.all(fetches.map((wanted) => session.run({ x }, wanted)));
    return [...answers, { squared }].map(plain);
  });
  assert.deepEqual(answers, [[BOTH[1]], [BOTH[0]], BOTH, [BOTH[1]], [BOTH[1]]]);
});

test("a tensor of another library is fed and filled", async () => {
  const [isReturned, answers] = await inPage(async () => {
    const foreign = (...values) => ({
      type: "float32",
      dims: [2],
      data: Float32Array.from(values),
    });
    const squared = foreign(0, 0);
    const outputs = await session.run({ x: foreign(1, 3) }, { squared });
    return [outputs.squared === squared, [outputs, { squared }].map(plain)];
  });
  assert.deepEqual([isReturned, answers], [true, [[BOTH[1]], [BOTH[1]]]]);
});

test("a tensor of another library is filled on the GPU", async () => {
  const squares = await inPage(async () => {
    const usage = GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const gpuBuffer = (await ort.env.webgpu.device).createBuffer({ size: 8, usage });
    const squared = { type: "float32", dims: [2], location: "gpu-buffer", gpuBuffer };
    await session.run({ x }, { squared });
    return [...(await ort.Tensor.fromGpuBuffer(gpuBuffer, { dims: [2] }).getData())];
  });
  assert.deepEqual(squares, [1, 9]);
});

test("`terminate` ends a run before it starts, or while the GPU works, and no other run", async () => {
  const [refusals, answer] = await inPage(async () => {
    await session.run({ x });
    const options = { terminate: false };
    const runs = [
      session.run({ x }, { terminate: true }),
      session.run({ x }, ["squared"], { terminate: true }),
    ];
    const ahead = session.run({ x });
    runs.push(session.run({ x }, options));
    options.terminate = true;
    const refusals = await Promise.all(runs.map((run) => run.then(plain, String)));
    await ahead;
    options.terminate = false;
    return [refusals, plain(await session.run({ x }, options))];
  });
  assert.deepEqual(refusals, Array(3).fill("Error: the run was cancelled"));
  assert.deepEqual(answer, BOTH);
});

test("`terminate` ends an endless Loop", async () => {
  const refusal = await inPage(async () => {
    const own = await ort.InferenceSession.create(onnx.ENDLESS);
    const options = {};
    setTimeout(() => (options.terminate = true), 200);
    return own.run({ x: new ort.Tensor("float32", [1], []) }, options).catch(String);
  });
  assert.match(refusal, /the run was cancelled/);
});

test("runs in flight keep the inputs that they were given, and survive a release", async () => {
  const [answers, refusal] = await inPage(async () => {
    const own = await ort.InferenceSession.create(onnx.ARITHMETIC);
    const x = new ort.Tensor("float32", [0]);
    const runs = [1, 2, 3].map((value) => own.run({ x: (x.data.fill(value), x) }, ["squared"]));
    await own.release();
    await own.release();
    return [(await Promise.all(runs)).flatMap(plain), await own.run({ x }).catch(String)];
  });
  assert.deepEqual(answers, ["squared 1", "squared 4", "squared 9"]);
  assert.equal(refusal, "Error: the session has been released");
});

test("a wrong call gets a sentence, and leaves the session usable", async () => {
  const create = /not an ONNX model: it is an HTML page/;
  await assertFailures([
    [() => session.run({}), /missing input "x" \(float32\[n\]\)/],
    [() => session.run([x]), /feeds must be an object/],
    [() => session.run({ x, z: x }), /the model has no input "z"/],
    [() => session.run({ x: [1] }), /input "x": expected a Tensor, got Array/],
    [() => session.run({ x: new ort.Tensor([true]) }), /input "x": wrong type/],
    [() => session.run({ x }, ["z"]), /the model has no output "z"/],
    [() => session.run({ x }, []), /at least one output/],
    [() => session.run({ x }, { squared: x.reshape([1, 2]) }), /it is float32\[2\], but the/],
    [() => session.run({ x }, { squared: new Float32Array(2) }), /"squared": expected a Tensor/],
    [() => session.run({ x }, { squared: { ...x, data: [0, 0] } }), /must be a typed array/],
    [() => session.run({ x }, new Map([["squared", x]])), /an array or an object, not Map/],
    [() => session.run({ x }, x), /under its output's name/],
    [() => ort.InferenceSession.create("/page/"), create],
    [() => ort.InferenceSession.create(7), /a file is a URL, .* not Number/],
    [
      () => ort.InferenceSession.create(onnx.ARITHMETIC, { preferredOutputLocation: "texture" }),
      /"cpu" or "gpu-buffer", not "texture"/,
    ],
  ]);
  assert.deepEqual(await inPage(async () => plain(await session.run({ x }))), BOTH);
});

test("a URL that fails is named", () =>
  withPage("/page/", {}, async (page) => {
    const creation = page.evaluate(() => ort.InferenceSession.create("/absent.onnx"));
    await assert.rejects(creation, /cannot fetch \/absent.onnx: HTTP status 404/);
  }));

test("external data comes with its path, and its absence is explained", async () => {
  const answers = await inPage(async () => {
    const weights = Float32Array.of(10, 20).buffer;
    const run = async (file) => {
      const own = await ort.InferenceSession.create(onnx.EXTERNAL, { externalData: [file] });
      return plain(await own.run({ x }))[0];
    };
    const files = [
      { path: "weights.bin", data: weights },
      { path: "./weights.bin", data: URL.createObjectURL(new Blob([weights])) },
      { path: "other.bin", data: weights },
      { path: "weights.bin", data: weights.slice(0, 4) },
    ];
    return Promise.all(files.map((file) => run(file).catch(String)));
  });
  assert.deepEqual(answers.slice(0, 2), ["y 11,23", "y 11,23"]);
  assert.match(answers[2], /lies in the file "weights.bin"; pass it as external data/);
  assert.match(answers[3], /"weights.bin" is too short/);
});

test("unsupported operators are listed, by `inspect` and in the error", async () => {
  const [info, refusal] = await inPage(async () => {
    const domain = "com.example";
    const nodes = [
      onnx.node("Warp", "x", "t", {}, domain),
      onnx.node("Warp", "t", "y", {}, domain),
    ];
    const model = onnx.model({ nodes, inputs: onnx.value("x"), outputs: onnx.value("y"), domain });
    return [await ort.inspect(model), await ort.InferenceSession.create(model).catch(String)];
  });
  const warp = { domain: "com.example", name: "Warp", opset: 1, nodeCount: 2 };
  assert.deepEqual([info.unsupportedOperators, info.producer], [[warp], "tests"]);
  const [listing, advice] = refusal.split("; ");
  assert.equal(listing, "Error: unsupported operator: com.example Warp (opset 1, 2 nodes)");
  assert.equal(advice, "custom-op libraries cannot be loaded");
});

test("a sequence cannot be fetched, but the other outputs can", async () => {
  const [metadata, refusal, answer] = await inPage(async () => {
    const nodes = [onnx.node("SequenceConstruct", "x", "list"), onnx.node("Identity", "x", "y")];
    const outputs = [onnx.sequence("list"), onnx.value("y")];
    const own = await ort.InferenceSession.create(
      onnx.model({ nodes, inputs: onnx.value("x"), outputs }),
    );
    const refusal = await own.run({ x }).catch(String);
    return [own.outputMetadata[0], refusal, plain(await own.run({ x }, ["y"]))];
  });
  assert.deepEqual([metadata, answer], [{ name: "list", isTensor: false }, ["y 1,3"]]);
  assert.match(refusal, /the output "list" is a sequence/);
});

test("maps go in and come out", async () => {
  const [answers, refusal] = await inPage(async () => {
    const domain = "ai.onnx.ml";
    const nodes = [
      onnx.node("DictVectorizer", "m", "row", { int64_vocabulary: [7, 1] }, domain),
      onnx.node("ZipMap", "row", "maps", { classlabels_int64s: [5, 3] }, domain),
    ];
    const own = await ort.InferenceSession.create(
      onnx.model({ nodes, inputs: onnx.map("m"), outputs: { 1: "maps" }, domain }),
    );
    const answer = async (m) => (await own.run({ m })).maps.map((map) => [...map].join(" "));
    const answers = [await answer(new Map([[7n, 0.5]])), await answer({ 1: 2, 9: 4 })];
    return [answers, await own.run({ m: { 1: "a" } }).catch(String)];
  });
  assert.deepEqual(answers, [["3,0 5,0.5"], ["3,2 5,0"]]);
  assert.match(refusal, /input "m": expected float32, got String/);
});
