/** The left card: the bundled model reads what is on the pad. */

import { InferenceSession, Tensor } from "opweave";

import { find, make } from "./dom.js";
import { Pad, SIDE } from "./pad.js";

const FIRST_SAMPLE = 2;
const SVG = "http://www.w3.org/2000/svg";

export function startDigits(
  model: Blob,
  drawings: string,
  onError: (error: unknown) => void,
): void {
  const bars = Array.from({ length: 10 }, (_, digit) => make("li", "", String(digit)));
  find("bars").append(...bars);
  const samples = drawings.split("\n\n");
  const session = InferenceSession.create(model);

  let [isBusy, isStale] = [false, false];
  /** A pen moves faster than a slow GPU reads, so only the latest drawing is run. */
  async function catchUp(): Promise<void> {
    isStale = true;
    if (isBusy) return;
    isBusy = true;
    try {
      while (isStale) {
        isStale = false;
        show(bars, await read(await session, pad.normalized()));
      }
    } finally {
      isBusy = false;
    }
  }
  const pad = new Pad(find("pad"), () => void catchUp().catch(onError));

  const offer = (button: HTMLElement, drawing: string) => {
    button.addEventListener("click", () => {
      pad.show(drawing);
    });
    return button;
  };
  offer(find("clear"), "");
  find("samples").append(...samples.map((text, digit) => offer(thumbnail(text, digit), text)));
  pad.show(samples[FIRST_SAMPLE] ?? "");
}

function thumbnail(drawing: string, digit: number): HTMLElement {
  const squares = drawing
    .split("\n")
    .flatMap((row, y) => [...row.matchAll(/#/g)].map(({ index }) => `M${index} ${y}h1v1h-1z`));
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("viewBox", `0 0 ${SIDE} ${SIDE}`);
  picture.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", squares.join(""));
  return Object.assign(make("button", "", picture), { title: `A sample ${digit}` });
}

async function read(session: InferenceSession, ink?: Float32Array): Promise<number[]> {
  if (!ink) return [];
  const image = new Tensor("float32", ink, [1, 1, SIDE, SIDE]);
  const { probabilities } = await session.run({ image });
  return [...(probabilities?.data as Float32Array)];
}

function show(bars: HTMLElement[], probabilities: number[]): void {
  for (const [digit, bar] of bars.entries()) {
    const probability = probabilities[digit] ?? 0;
    bar.style.setProperty("--share", String(probability));
    bar.title = percent(probability);
  }
  const best = Math.max(...probabilities);
  const isEmpty = probabilities.length === 0;
  find("digit").textContent = isEmpty ? "–" : String(probabilities.indexOf(best));
  find("confidence").textContent = isEmpty ? "" : `${percent(best)} sure`;
}

function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}
