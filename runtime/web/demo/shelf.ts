/** Makes a model and its weights of what a visitor drops, in one go or in several. */

import type { Dropped } from "./arrivals.js";
import { count } from "./dom.js";
import { locationsIn, match } from "./weights.js";

const MISSING_SHOWN = 5;

export class Shelf {
  #model: Dropped | undefined;
  /** Where the model keeps its weights, once it has been read. */
  #locations: string[] | undefined;
  /** The latest come first. */
  #files: Dropped[] = [];
  /** A remark on how the model was picked. */
  remark = "";

  /** Takes a drop, and tells which file is now the model. */
  add(dropped: Dropped[]): File {
    const models = dropped.filter(isModel);
    const first = models.find(({ file }) => file.name === "model.onnx") ?? models[0] ?? dropped[0];
    if (!first) throw new Error("the folder is empty; drop one that holds an .onnx file");
    const takesWeights = this.#model && isModel(this.#model) && this.#locations?.length !== 0;
    if (this.#model && takesWeights && models.length === 0) {
      this.#files = [...dropped, ...this.#files];
      return this.#model.file;
    }
    // Files that came without a model may be the weights of this one. Another model's are not.
    const early = this.#model && !isModel(this.#model) ? this.#files : [];
    [this.#model, this.#locations, this.#files] = [first, undefined, [...dropped, ...early]];
    this.remark = models.length > 1 ? `one of ${models.length} models: drop another alone` : "";
    return first.file;
  }

  /** Whether the file that stands for the model is only the first of a drop without one. */
  get isGuess(): boolean {
    return this.#model !== undefined && !isModel(this.#model);
  }

  /** The external data for the model's bytes, or an error that asks for what is missing. */
  weightsFor(bytes: Uint8Array): { path: string; data: File }[] {
    if (!this.#model) return [];
    this.#locations = locationsIn(bytes);
    const { externalData, missing } = match(this.#locations, this.#model, this.#files);
    if (missing.length === 0) return externalData;
    const rest = missing.length - MISSING_SHOWN;
    const names = missing.slice(0, MISSING_SHOWN).map((path) => `“${path}”`);
    const all = [...names, ...(rest > 0 ? [count(rest, "more file")] : [])];
    throw new Error(
      `this model keeps its weights in ${new Intl.ListFormat("en").format(all)}. ` +
        `Drop ${missing.length > 1 ? "those" : "that"} here too, or the model's whole folder`,
    );
  }
}

function isModel({ path }: Dropped): boolean {
  return path.toLowerCase().endsWith(".onnx");
}
