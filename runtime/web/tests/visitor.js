/** What a visitor does on the demo page. */

const PATIENCE = { timeout: 120_000 };

/** Drops files, given as their bytes by name. */
export async function release(page, files) {
  const dataTransfer = await page.evaluateHandle((files) => {
    const transfer = new DataTransfer();
    for (const [name, bytes] of Object.entries(files)) transfer.items.add(new File([bytes], name));
    return transfer;
  }, files);
  await page.dispatchEvent("body", "drop", { dataTransfer });
}

/** Drops files, and waits until the page is done with the model `name`. */
export async function drop(page, files, name = Object.keys(files)[0]) {
  await release(page, files);
  await finished(page, name);
}

/** Drops a folder of the disk, as only the browser itself can. */
export async function dropFolder(page, folder, name) {
  const protocol = await page.context().newCDPSession(page);
  const data = { items: [], files: [folder], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await protocol.send("Input.dispatchDragEvent", { type, x: 20, y: 20, data });
  }
  await finished(page, name);
}

export async function finished(page, hasText) {
  await page.locator("#waiting").waitFor({ state: "hidden", ...PATIENCE });
  await shows(page, "#model[aria-busy=false] #name", hasText);
}

export function shows(page, selector, hasText) {
  return page.locator(selector, { hasText }).waitFor(PATIENCE);
}

/** Draws strokes whose points go from -1 to 1, around `centre` and at `height`: shares of the pad. */
export async function draw(page, strokes, centre, height) {
  await page.click("#clear");
  await shows(page, "#digit", "–");
  const { x, y, width } = await page.locator("#pad").boundingBox();
  const place = (point) =>
    [x, y].map((edge, axis) => edge + width * (centre[axis] + (point[axis] * height) / 2));
  for (const [first, ...rest] of strokes) {
    await page.mouse.move(...place(first));
    await page.mouse.down();
    for (const point of rest) await page.mouse.move(...place(point));
    await page.mouse.up();
  }
}
