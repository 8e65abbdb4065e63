/** The demo page, as a visitor uses it. */

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";

import { inPage, withPage } from "./fixture.js";
import { draw, drop, dropFolder, finished, release, shows } from "./visitor.js";

const MARKUP = '<img src="data:," onerror="document.title = 1">';

/** Strokes from y = -1 at the top to 1, each as x and y in turn. */
const DIGITS = {
  0: "0 -1 -.5 -.6 -.6 0 -.5 .6 0 1 .5 .6 .6 0 .5 -.6 0 -1",
  1: "0 -1 0 1",
  2: "-.5 -.6 -.2 -1 .3 -1 .55 -.5 .3 0 -.6 1 .6 1",
  3: "-.5 -.8 0 -1 .5 -.7 .4 -.2 -.1 0 .5 .2 .55 .7 0 1 -.55 .8",
  4: ".3 1 .3 -1 -.65 .4 .65 .4",
  5: ".55 -1 -.4 -1 -.5 -.1 .1 -.2 .55 .2 .5 .75 0 1 -.55 .8",
  6: ".4 -1 -.2 -.7 -.55 .1 -.45 .8 0 1 .5 .7 .5 .1 0 -.1 -.5 .2",
  7: "-.6 -1 .6 -1 -.2 1",
  8: "0 0 -.45 -.4 -.35 -.9 .35 -.9 .45 -.4 0 0 -.55 .45 -.35 .95 .35 .95 .55 .45 0 0",
  9: ".5 -.5 .2 -1 -.35 -.9 -.5 -.4 -.1 0 .5 -.3 .5 -.5 .35 1",
};

function stroke(text) {
  return text.match(/\S+ \S+/g).map((point) => point.split(" ").map(Number));
}

/** `y = operator(x)`. */
function unary(operator, type, shape, attributes) {
  const build = ([operator, type, shape, attributes]) => {
    const nodes = [onnx.node(operator, ["x"], ["y"], attributes)];
    const [inputs, outputs] = [onnx.value("x", type, shape), onnx.value("y", type)];
    return onnx.model({ nodes, inputs, outputs });
  };
  return inPage(build, [operator, type, shape, attributes]);
}

/** Adds the two weights in the file at `location`. */
function sum(location) {
  const build = (location) => {
    const nodes = [onnx.node("Add", ["x", "w"], ["y"])];
    const [inputs, outputs] = [onnx.value("x", "float32", [2]), onnx.value("y")];
    return onnx.model({ nodes, inputs, outputs, weights: onnx.externalWeight("w", [2], location) });
  };
  return inPage(build, location);
}

const WEIGHTS = new Uint8Array(Float32Array.of(10, 20).buffer);

test("the demo page", (t) =>
  withPage("/demo/", {}, async (page, complaints) => {
    const reads = (digit) => shows(page, "#digit", digit);
    const assertSummed = async () =>
      assert.match(await page.innerText("#outputs"), /^y\s+float32\[2\]\s+1[01]\.\d, 2[01]\.\d$/);
    await finished(page, "digits.onnx");

    await t.test("shows the bundled model with its timing", async () => {
      assert.match(await page.innerText("#inputs"), /image\s+float32\[batch, 1, 16, 16\]/);
      assert.match(await page.innerText("#median-time"), /^[\d.]+ m?s$/);
      await page.getByLabel("batch").fill("3");
      await page.click("text=Run again");
      await page.locator("#outputs", { hasText: "float32[3, 10]" }).waitFor({ timeout: 120_000 });
    });

    await t.test("reads the samples, and a stroke off the middle", async () => {
      for (const digit of "0123456789") {
        await page.getByTitle(`A sample ${digit}`).click();
        await reads(digit);
      }
      const { x, y, width } = await page.locator("#pad").boundingBox();
      await page.mouse.move(x + 0.2 * width, y + 0.15 * width);
      await page.mouse.down();
      await page.mouse.move(x + 0.2 * width, y + 0.85 * width, { steps: 5 });
      await page.mouse.up();
      await reads("1");
    });

    await t.test("reads digits that are a third of the pad high", async () => {
      for (const [digit, points] of Object.entries(DIGITS)) {
        await draw(page, [stroke(points)], [0.3 + 0.04 * digit, 0.7 - 0.04 * digit], 1 / 3);
        await reads(digit);
      }
    });

    await t.test("fits the pad and its reading on a phone, upright and sideways", async () => {
      const before = page.viewportSize();
      for (const [width, height] of [
        [390, 664],
        [568, 320],
        [844, 340],
        [932, 430],
      ]) {
        await page.setViewportSize({ width, height });
        const [pad, digit] = await Promise.all(
          ["#pad", "#digit"].map((it) => page.locator(it).boundingBox()),
        );
        const bottom = Math.max(pad.y + pad.height, digit.y + digit.height);
        assert.ok(bottom - pad.y <= height && pad.height >= 200, `${width}x${height}`);
        assert.ok(Math.abs(pad.width - pad.height) < 1);
        assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
      }
      await page.setViewportSize(before);
    });

    await t.test("takes weights with their model, after it and before it", async () => {
      await drop(page, { "with.onnx": await sum("data/a.bin"), "a.bin": WEIGHTS });
      await assertSummed();

      await drop(page, { "after.onnx": await sum("data/a.bin") });
      assert.match(await page.innerText("#error"), /weights in “data\/a.bin”. Drop that here too/);
      await drop(page, { "a.bin": WEIGHTS }, "after.onnx");
      await assertSummed();

      await drop(page, { "plain.onnx": await inPage(() => onnx.ARITHMETIC) });
      await drop(page, { "b.bin": WEIGHTS });
      assert.match(await page.innerText("#error"), /If it holds weights, drop their .onnx file/);
      await drop(page, { "before.onnx": await sum("b.bin") });
      await assertSummed();
    });

    await t.test("opens a folder, whose weights lie in a subfolder", async () => {
      const folder = mkdtempSync(path.join(tmpdir(), "model-"));
      t.after(() => rmSync(folder, { recursive: true }));
      const files = {
        "onnx/nested.onnx": await sum("data/w.bin"),
        "onnx/data/w.bin": WEIGHTS,
        "onnx/._nested.onnx": "",
        "another/w.bin": new Uint8Array(8),
        "config.json": "{}",
      };
      for (const [name, contents] of Object.entries(files)) {
        mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
        writeFileSync(path.join(folder, name), contents);
      }
      await dropFolder(page, folder, "nested.onnx");
      await assertSummed();
    });

    await t.test("acknowledges a model during a run without end, and opens it", async () => {
      const next = await inPage(() => onnx.ARITHMETIC);
      await release(page, { "endless.onnx": await inPage(() => onnx.ENDLESS) });
      await shows(page, "#stage", "compiling shaders");
      const acknowledgement = await page.evaluate((bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([bytes], "next.onnx"));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
        return document.querySelector("#drop").innerText;
      }, next);
      assert.match(acknowledgement, /Got “next.onnx”/);
      await finished(page, "next.onnx");
      assert.equal(await page.innerText("#support"), "All operators supported");
    });

    await t.test("makes no green claim above a refusal", async () => {
      await drop(page, { "attribute.onnx": await unary("Relu", "float32", [2], { slope: 2 }) });
      assert.match(await page.innerText("#error"), /slope/);
      assert.ok(await page.isHidden("#support"));
      await drop(page, { "type.onnx": await unary("Not", "float32", [2]) });
      assert.ok(await page.isVisible("#error"));
      assert.ok(await page.isHidden("#support"));
    });

    await t.test("makes up inputs of every kind of type, and images of a usual size", async () => {
      for (const type of ["bfloat16", "float16", "float8e4m3fn", "int4", "complex64"]) {
        await drop(page, { [`${type}.onnx`]: await unary("Identity", type, [3]) });
        assert.ok(await page.isVisible("#median-time"), await page.textContent("#error"));
      }
      for (const [name, shape, expected] of [
        ["named", ["batch_size", "num_channels", "height", "width"], "1, 3, 224, 224"],
        ["unnamed", ["", 3, "", ""], "1, 3, 224, 224"],
        ["keras", ["unk__0", "unk__1", "unk__2", 3], "1, 224, 224, 3"],
      ]) {
        await drop(page, { [`${name}.onnx`]: await unary("Identity", "float32", shape) });
        assert.equal(await page.innerText("#outputs .kind"), `float32[${expected}]`);
      }
    });

    await t.test("lists unsupported operators, and keeps names as text", async () => {
      const model = await inPage((name) => {
        const nodes = [onnx.node(name, name, "y", {}, name)];
        const inputs = onnx.value(name, "float32", [name]);
        return onnx.model({ nodes, inputs, outputs: onnx.value("y"), domain: name });
      }, MARKUP);
      await drop(page, { [`${MARKUP}.onnx`]: model });
      assert.equal(await page.innerText("#support"), "1 unsupported operator");
      assert.equal(await page.innerText("#unsupported .name"), MARKUP);
      assert.equal(await page.innerText("#inputs .kind"), `float32[${MARKUP}]`);
      assert.equal(await page.locator("main img").count(), 0);
    });

    await t.test("explains a file that is no model", async () => {
      await drop(page, { "saved.onnx": "<!doctype html>" });
      assert.match(await page.innerText("#error"), /^Not an ONNX model: it is an HTML page/);
    });
    assert.deepEqual(complaints, []);
  }));
