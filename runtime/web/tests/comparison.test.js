import assert from "node:assert/strict";
import { test } from "node:test";

import { inPage } from "./fixture.js";

test("the runner of cases tells right from wrong", async () => {
  const floats = (...values) => ["float32", values];
  const pairs = [
    [true, floats(1000, NaN, Infinity), floats(1000.5, NaN, Infinity)],
    [false, floats(1000), floats(1002)],
    [false, floats(NaN), floats(1)],
    [false, floats(1), floats(NaN)],
    [false, floats(1), floats(Infinity)],
    [false, floats(1), ["float32", [1], []]],
    [false, floats(1), ["float64", [1]]],
    [false, ["int32", [100_000]], ["int32", [100_001]]],
    [false, undefined, floats(1)],
    [false, floats(1), undefined],
  ];
  const verdicts = await inPage(async (pairs) => {
    const { difference } = await import("/page/case.js");
    const tensor = (given) => given && new ort.Tensor(...given);
    const tolerance = { rtol: 1e-3, atol: 1e-5 };
    return pairs.map(([, got, expected]) => !difference(tensor(got), tensor(expected), tolerance));
  }, pairs);
  assert.deepEqual(
    verdicts,
    pairs.map(([isRight]) => isRight),
  );
});
