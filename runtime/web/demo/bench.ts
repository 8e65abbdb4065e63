/** The right card: loads a model, and times it on made-up inputs. */

import { InferenceSession, inspect } from "opweave";

import { makeUp } from "./inputs.js";
import * as report from "./report.js";

const MOST_RUNS = 40;
const MILLISECONDS_OF_RUNS = 1500;

let loaded: { session: InferenceSession; loadTime: number } | undefined;
let current = new AbortController();
let queue = Promise.resolve();

/** Shows a model, in place of the one before. The other files are its external data. */
export function open(files: File[]): void {
  const file = files.find(({ name }) => name.toLowerCase().endsWith(".onnx")) ?? files[0];
  if (!file) return;
  const others = files.filter((other) => other !== file);
  replaceJob(async (signal) => {
    report.begin(file);
    await loaded?.session.release();
    loaded = undefined;
    await load(file, others, signal);
    await time(signal);
  });
}

export function runAgain(): void {
  replaceJob(time);
}

/** Jobs take turns, so that one which has been given up never draws over its successor. */
function replaceJob(job: (signal: AbortSignal) => Promise<void>): void {
  current.abort();
  const { signal } = (current = new AbortController());
  queue = queue.then(async () => {
    try {
      report.failure();
      await job(signal);
    } catch (error) {
      if (!signal.aborted) report.failure(error);
    }
    report.progress();
  });
}

async function load(file: File, others: File[], signal: AbortSignal): Promise<void> {
  const bytes = await read(file, signal);
  const options = { externalData: others.map((data) => ({ path: data.name, data })) };
  await announce("Checking the graph…", signal);
  const info = await inspect(bytes, options);
  report.model(file, info);
  if (info.unsupportedOperators.length > 0) return;

  await announce("Optimizing the graph…", signal);
  const [session, loadTime] = await timed(() => InferenceSession.create(bytes, options));
  loaded = { session, loadTime };
  report.askForSizes(session.inputMetadata);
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

async function time(signal: AbortSignal): Promise<void> {
  if (!loaded) return;
  const { session, loadTime } = loaded;
  await announce("Uploading weights and compiling shaders…", signal);
  const feeds = makeUp(session.inputMetadata, report.chosenSizes());
  const [outputs, first] = await timed(() => session.run(feeds));

  const runs: number[] = [];
  for (let share = 0, spent = 0; share < 1;) {
    signal.throwIfAborted();
    report.progress("Timing…", share);
    const [, took] = await timed(() => session.run(feeds));
    spent += took;
    share = Math.max(runs.push(took) / MOST_RUNS, spent / MILLISECONDS_OF_RUNS);
  }
  report.results(outputs, { load: loadTime, first, runs });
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
