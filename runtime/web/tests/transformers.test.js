/** transformers.js in a page, with the one setting that docs/web.md gives. */

import assert from "node:assert/strict";
import { cp, mkdir, mkdtemp, realpath, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";

import * as vite from "vite";

import { PACKAGE, SOURCES } from "../tools/browser.js";
import { withPage } from "./fixture.js";
import { runPipelines } from "./transformers/pipelines.js";

const MODELS = path.join(PACKAGE, "../web-cases/transformers");

test("transformers.js gives in Chromium what it gives on onnxruntime-node", async (t) => {
  const root = await realpath(await mkdtemp(path.join(tmpdir(), "opweave-")));
  t.after(() => rm(root, { recursive: true }));
  const [own, installed] = [SOURCES, root].map((folder) => path.join(folder, "node_modules"));
  await cp(path.join(SOURCES, "tests/transformers"), root, { recursive: true });
  await mkdir(installed);
  await symlink(PACKAGE, path.join(installed, "opweave"), "junction");
  for (const name of ["@huggingface", "onnxruntime-common"]) {
    await symlink(path.join(own, name), path.join(installed, name), "junction");
  }

  const config = {
    root,
    logLevel: "error",
    publicDir: MODELS,
    resolve: { alias: { "onnxruntime-web": "opweave" }, preserveSymlinks: true },
    preview: { host: "127.0.0.1", port: 0 },
  };
  await vite.build(config);
  const server = await vite.preview(config);
  t.after(() => server.close());
  const got = await withPage(server.resolvedUrls.local[0], {}, async (page, complaints) => {
    const results = await page.evaluate(() => window.results);
    assert.deepEqual(complaints, []);
    return results;
  });

  const expected = await runPipelines(MODELS, "cpu");
  assert.equal(got.text, expected.text);
  for (const name of ["features", "logits"]) {
    const errors = expected[name].map((value, index) => Math.abs(value - got[name][index]));
    t.diagnostic(`${name} differ by ${Math.max(...errors)}`);
    assert.ok(errors.length > 0 && Math.max(...errors) < 1e-4);
  }
});
