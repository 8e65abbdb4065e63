/** Finds the files that hold a model's weights among those that a visitor has brought. */

import type { Dropped } from "./arrivals.js";

/** How an entry of `external_data` starts: its key, and the tag of its value. */
const ENTRY = new TextEncoder().encode("\n\blocation\x12");

/** The paths that a model gives for its weights. It cannot be loaded, and so asked, without them. */
export function locationsIn(model: Uint8Array): string[] {
  const locations = new Set<string>();
  for (let at = model.indexOf(0x0a); at >= 0; at = model.indexOf(0x0a, at + 1)) {
    if (model[at + 1] !== ENTRY[1] || !ENTRY.every((byte, i) => model[at + i] === byte)) continue;
    const [low = 0, high = 0] = model.subarray(at + ENTRY.length);
    const [length, skipped] = low < 0x80 ? [low, 1] : [low - 0x80 + 0x80 * high, 2];
    const start = at + ENTRY.length + skipped;
    locations.add(new TextDecoder().decode(model.subarray(start, start + length)));
  }
  return [...locations];
}

/** The file for each location, and the locations that have none. */
export function match(locations: string[], model: Dropped, files: readonly Dropped[]) {
  const folder = model.path.slice(0, -model.file.name.length);
  const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);
  const find = (location: string) => {
    const [path, name] = [location.replace(/^(\.\/)+/, ""), nameOf(location)];
    const namesakes = files.filter(({ file }) => file.name === name);
    // A file that is dropped alone has lost its folder, which matters only if names repeat.
    const isUnique = locations.filter((other) => nameOf(other) === name).length === 1;
    return (
      namesakes.find((other) => other.path === folder + path || other.path === path) ??
      namesakes.find((other) => isUnique && (other.path === name || namesakes.length === 1))
    );
  };
  const pairs = locations.map((path) => ({ path, data: find(path)?.file }));
  return {
    externalData: pairs.flatMap(({ path, data }) => (data ? [{ path, data }] : [])),
    missing: pairs.filter(({ data }) => !data).map(({ path }) => path),
  };
}
