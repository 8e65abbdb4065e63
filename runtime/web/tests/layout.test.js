import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";

import { describe, find } from "../tools/layout.js";
import { inPage } from "./fixture.js";

test("no case is skipped for its model's name, its depth or a missing half", (context) => {
  const root = mkdtempSync(path.join(tmpdir(), "cases-"));
  context.after(() => rmSync(root, { recursive: true }));
  const files = {
    "group/deep/model.onnx": "",
    "half/test_data_set_0/input_0.pb": "",
    "renamed/relu-v1.onnx": "",
    "renamed/test_data_set_0/input_0.pb": "",
    "renamed/data.json": '\ufeff{"rtol": 0.5}',
    "notes/readme.txt": "",
  };
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
    writeFileSync(path.join(root, name), contents);
  }
  const cases = ["group/deep", "half", "renamed"].map((name) => path.join(root, name));
  assert.deepEqual(find(root), cases);
  assert.throws(() => describe(cases[1], "/"), /there is no model.onnx/);
  const { model, tolerance } = describe(cases[2], "/");
  assert.deepEqual([model, tolerance.rtol], ["/relu-v1.onnx", 0.5]);
});

test("a case's files go to the values that they name, and the others by position", async () => {
  const assigned = await inPage(async () => {
    const { assign } = await import("/page/case.js");
    const pairs = (names) => names.map((name, position) => [name, position]);
    return ["b,a", ",a", "b,b"].map((names) => assign(pairs(names.split(",")), ["a", "b"]));
  });
  assert.deepEqual(
    assigned.map(({ a, b }) => `${a} ${b}`),
    ["1 0", "1 0", "0 1"],
  );
});
