/** The demo page, as a visitor uses it. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { inPage, withPage } from "./fixture.js";

const MARKUP = '<img src="data:," onerror="document.title = 1">';

/** Drops files, given as their bytes by name, and waits until the page is done with the first. */
async function drop(page, files) {
  const dataTransfer = await page.evaluateHandle((files) => {
    const transfer = new DataTransfer();
    for (const [name, bytes] of Object.entries(files)) transfer.items.add(new File([bytes], name));
    return transfer;
  }, files);
  await page.dispatchEvent("body", "drop", { dataTransfer });
  await finished(page, Object.keys(files)[0]);
}

function finished(page, hasText) {
  return page.locator("#model[aria-busy=false] #name", { hasText }).waitFor({ timeout: 120_000 });
}

test("the demo page", (t) =>
  withPage("/demo/", {}, async (page, complaints) => {
    const reads = (digit) => page.locator("#digit", { hasText: digit }).waitFor();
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

    await t.test("runs a dropped model with its external data", async () => {
      const weights = new Uint8Array(Float32Array.of(10, 20).buffer);
      await drop(page, { "sum.onnx": await inPage(() => onnx.EXTERNAL), "weights.bin": weights });
      assert.match(await page.innerText("#outputs"), /^y\s+float32\[2\]\s+1[01]\.\d, 2[01]\.\d$/);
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

test("without WebGPU the demo page says so, and still describes a model", () =>
  withPage("/demo/", { prepare: () => delete Navigator.prototype.gpu }, async (page) => {
    await finished(page, "digits.onnx");
    assert.match(await page.innerText("#trouble"), /^opweave needs WebGPU/);
    assert.match(await page.innerText("#outputs"), /^probabilities/);
  }));
