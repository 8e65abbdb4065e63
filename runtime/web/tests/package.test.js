/** The package as it is published. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cp, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";

import * as vite from "vite";

import { PACKAGE, SOURCES } from "../tools/browser.js";
import { withPage } from "./fixture.js";

if (process.env.OPWEAVE_PROFILE !== "dev") {
  test("the module is under 4 MB, and under 1.2 MB gzipped", async (t) => {
    const module = await readFile(path.join(PACKAGE, "lib/native/opweave_bg.wasm"));
    const [size, gzipped] = [module.length, gzipSync(module).length];
    t.diagnostic(`${size} bytes, ${gzipped} gzipped`);
    assert.ok(size < 4e6 && gzipped < 1.2e6);
  });
}

test("the tarball, in a new Vite project outside the checkout,", async (t) => {
  const root = await realpath(await mkdtemp(path.join(tmpdir(), "opweave-")));
  t.after(() => rm(root, { recursive: true }));
  const run = (program, args, shell = false) =>
    promisify(execFile)(program, args, { cwd: root, shell });
  const npm = (...args) => run("npm", args, process.platform === "win32");

  await cp(path.join(SOURCES, "tests/project"), root, { recursive: true });
  await cp(path.join(PACKAGE, "demo/digits.onnx"), path.join(root, "public/digits.onnx"));
  await writeFile(path.join(root, "package.json"), '{ "type": "module" }');
  const [{ filename }] = JSON.parse((await npm("pack", "--json", PACKAGE)).stdout);
  await npm("install", "--offline", "--no-audit", `./${filename}`);

  const config = { root, logLevel: "error" };
  const assertRuns = async (server) => {
    try {
      await withPage(server.resolvedUrls.local[0], {}, async (page, complaints) => {
        await page.getByText("the page reads").waitFor({ timeout: 120_000 });
        assert.equal(await page.innerText("body"), "the page reads 1, and the worker 1");
        assert.deepEqual(complaints, []);
      });
    } finally {
      await server.close();
    }
  };
  const address = { host: "127.0.0.1", port: 0 };

  await t.test("has types that pass a strict check", async () => {
    const compiler = path.join(SOURCES, "node_modules/typescript/bin/tsc");
    const flags = "--strict --noEmit --module preserve --lib es2022,dom".split(" ");
    const check = run(process.execPath, [compiler, ...flags, "main.ts", "worker.ts"]);
    assert.equal((await check.catch((failure) => failure)).stdout, "");
  });

  await t.test("runs a model once built", async () => {
    await vite.build(config);
    await assertRuns(await vite.preview({ ...config, preview: address }));
  });

  await t.test("runs a model on the development server", async () => {
    await assertRuns(await (await vite.createServer({ ...config, server: address })).listen());
  });
});
