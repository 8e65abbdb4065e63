/** The browser that all tests share. In a page, `ort` is the package and `onnx` is page/onnx.js. */

import assert from "node:assert/strict";
import { after } from "node:test";

import { launch } from "../tools/browser.js";

export const browser = await launch();
after(browser.close);

const { page, complaints } = await browser.open();

/** What `work` gives in the shared page, which must not complain meanwhile. */
export async function inPage(work, argument) {
  try {
    return await page.evaluate(work, argument);
  } finally {
    assert.deepEqual(complaints.splice(0), []);
  }
}

/** What `work` does with a page of its own. */
export async function withPage(address, options, work) {
  const tab = await browser.open(address, options);
  try {
    return await work(tab.page, tab.complaints);
  } finally {
    await tab.page.close();
  }
}

/** Asserts for each pair that its function fails in the shared page with such a message. */
export async function assertFailures(pairs) {
  for (const [work, message] of pairs) await assert.rejects(inPage(work), message);
}
