/** The right card: loads a model, and times it on made-up inputs. */

import { InferenceSession, inspect } from "opweave";

import type { Dropped } from "./arrivals.js";
import { say, sentence } from "./dom.js";
import { makeUp } from "./inputs.js";
import * as report from "./report.js";
import { Shelf } from "./shelf.js";
import { isEngineMissing, showFailedDownload } from "./trouble.js";

const MOST_RUNS = 40;
const MILLISECONDS_OF_RUNS = 1500;

export class Bench {
  isUnused = true;
  readonly #shelf = new Shelf();
  #loaded: { session: InferenceSession; loadTime: number } | undefined;
  #current = new AbortController();
  #queue = Promise.resolve();
  /** What the visitor can do if the step that is going on fails. */
  #advice = "";

  constructor(private readonly hasGpu: Promise<boolean>) {}

  /** Shows a model in place of the one before, or gives that one its weights. */
  open(dropped: Promise<Dropped[]>): void {
    this.isUnused = false;
    this.#replaceJob(async (signal) => {
      const file = this.#shelf.add(await dropped);
      await this.#loaded?.session.release();
      this.#loaded = undefined;
      if (!signal.aborted) say("waiting");
      report.begin(file);
      await this.#load(file, signal);
      await this.#time(signal);
    });
  }

  runAgain(): void {
    this.#replaceJob((signal) => this.#time(signal));
  }

  /** Jobs take turns, so that one which has been given up never draws over its successor. */
  #replaceJob(job: (signal: AbortSignal) => Promise<void>): void {
    this.#current.abort();
    const { signal } = (this.#current = new AbortController());
    this.#queue = this.#queue.then(async () => {
      try {
        this.#advice = "";
        report.failure();
        await job(signal);
      } catch (error) {
        if (isEngineMissing(error)) showFailedDownload("opweave_bg.wasm");
        else if (!signal.aborted) report.failure(`${sentence(error)} ${this.#advice}`.trim());
      }
      if (signal.aborted) return;
      say("waiting");
      report.progress();
    });
  }

  async #load(file: File, signal: AbortSignal): Promise<void> {
    const bytes = await read(file, signal);
    const options = { externalData: this.#shelf.weightsFor(bytes) };
    report.progress("Downloading opweave…");
    const hasGpu = await this.hasGpu;
    await announce("Checking the graph…", signal);
    if (this.#shelf.isGuess) this.#advice = "If it holds weights, drop their .onnx file now.";
    const info = await inspect(bytes, options);
    report.model(file, info, this.#shelf.remark);
    if (info.unsupportedOperators.length > 0 || !hasGpu) return;

    await announce("Optimizing the graph…", signal);
    this.#advice = "Try another export of the model.";
    const [session, loadTime] = await timed(() => InferenceSession.create(bytes, options));
    this.#loaded = { session, loadTime };
    report.askForSizes(session.inputMetadata);
  }

  async #time(signal: AbortSignal): Promise<void> {
    if (!this.#loaded) return;
    const { session, loadTime } = this.#loaded;
    await announce("Uploading weights and compiling shaders…", signal);
    const sizes = report.chosenSizes();
    const remedy = sizes.size > 0 ? "Try other sizes below, or give" : "Give";
    this.#advice =
      "The inputs are made up, and may not suit the model. " +
      `${remedy} real ones to the command “opweave bench”.`;
    const feeds = makeUp(session.inputMetadata, sizes);
    const options = { terminate: false };
    signal.addEventListener("abort", () => (options.terminate = true));
    const [outputs, first] = await timed(() => session.run(feeds, options));

    const runs: number[] = [];
    for (let share = 0, spent = 0; share < 1;) {
      signal.throwIfAborted();
      report.progress("Timing…", share);
      const [, took] = await timed(() => session.run(feeds, options));
      spent += took;
      share = Math.max(runs.push(took) / MOST_RUNS, spent / MILLISECONDS_OF_RUNS);
    }
    report.results(outputs, { load: loadTime, first, runs });
  }
}

async function read(file: File, signal: AbortSignal): Promise<Uint8Array> {
  const bytes = new Uint8Array(file.size);
  const reader = file.stream().getReader();
  for (let done = 0; ;) {
    signal.throwIfAborted();
    report.progress(`Reading ${report.size(done)} of ${report.size(file.size)}…`, done / file.size);
    const { value } = await reader.read();
    if (!value) return bytes;
    bytes.set(value, done);
    done += value.length;
  }
}

/** Lets the browser draw the stage, whose work holds this thread. A hidden tab draws nothing. */
async function announce(stage: string, signal: AbortSignal): Promise<void> {
  report.progress(stage);
  await new Promise((resolve) => {
    requestAnimationFrame(() => setTimeout(resolve));
    setTimeout(resolve, 100);
  });
  signal.throwIfAborted();
}

async function timed<T>(work: () => Promise<T>): Promise<[T, number]> {
  const start = performance.now();
  return [await work(), performance.now() - start];
}
