/** Kernels that are written in JavaScript. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { assertFailures, inPage } from "./fixture.js";

await inPage(() => {
  const model = onnx.model({
    nodes: [
      onnx.node("Shift", ["x", "offset"], ["shifted"], { times: 3 }, "com.example"),
      onnx.node("Neg", ["shifted"], ["y"]),
    ],
    inputs: [onnx.value("x", "float32", ["n"]), onnx.value("offset", "float32", [1])],
    outputs: [onnx.value("y", "float32", ["n"])],
    domain: "com.example",
  });
  window.SHIFT = {
    domain: "com.example",
    op: "Shift",
    since: 1,
    types: ["floats"],
    inputs: ["x", "offset", "unused?"],
    attributes: { times: null, scale: 0.5 },
    wgsl: `{% <each_element> %}
      write_y(index, read_x(index) * uniforms.scale + read_offset(index) * f32(uniforms.times));
    {% </each_element> %}`,
    dispatch: ({ x }, { times, scale }) => ({
      outputs: { y: x },
      broadcast: { offset: x.dims },
      floats: { scale },
      integers: { times },
    }),
  };
  window.openWith = (changes) =>
    ort.InferenceSession.create(model, { kernels: [{ ...SHIFT, ...changes }] });
  window.runOn = async (session, ...values) => {
    const [x, offset] = [values, [1]].map((data) => new ort.Tensor("float32", data));
    return [...(await (await session).run({ x, offset })).y.data];
  };
});
/* global SHIFT, openWith, runOn */

test("a template runs, and a repeated shape does not call its function", async () => {
  const seen = await inPage(async () => {
    const lengths = [];
    const dispatch = (inputs, attributes) => {
      lengths.push(inputs.x.dims[0]);
      return SHIFT.dispatch(inputs, attributes);
    };
    const session = openWith({ dispatch });
    const results = [
      await runOn(session, 2, 4),
      await runOn(session, 6, 8),
      await runOn(session, 2),
    ];
    return { results, lengths };
  });
  assert.deepEqual(seen, { results: [[-4, -5], [-6, -7], [-4]], lengths: [2, 1] });
});

test("an exception comes with its node and its stack, and the session stays usable", async () => {
  const [message, later] = await inPage(async () => {
    const picky = (inputs, attributes) => {
      if (inputs.x.dims[0] === 1) throw new RangeError("too short");
      return SHIFT.dispatch(inputs, attributes);
    };
    const session = openWith({ dispatch: (...given) => picky(...given) });
    return [await runOn(session, 2).catch(String), await runOn(session, 2, 4)];
  });
  assert.match(
    message,
    /node "shifted" \(com.example Shift, opset 1\): RangeError: too short\s+at picky/,
  );
  assert.deepEqual(later, [-4, -5]);
});

test("each mistake in a kernel is named", () =>
  assertFailures([
    [() => openWith({ types: ["reals"] }), /"reals" is neither a type/],
    [() => openWith({ wgsl: undefined }), /a kernel needs the strings/],
    [() => openWith({ attributes: { times: null, width: null } }), /"width" is missing/],
    [() => runOn(openWith({ dispatch: () => undefined }), 1), /dispatch must return/],
    [
      () => runOn(openWith({ wgsl: SHIFT.wgsl.replace("read_x", "reed_x") }), 1),
      /"Shift" does not compile[^]*reed_x/,
    ],
    [
      () =>
        runOn(openWith({ dispatch: ({ x }) => ({ outputs: { y: x }, floats: { a: "1" } }) }), 1),
      /a must be a number/,
    ],
  ]));
