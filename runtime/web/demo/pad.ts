/** A grid of pixels to draw on. */

import { make } from "./dom.js";

export const SIDE = 16;
/** The pen's radius in pixels, in the middle of what the model was trained on. */
const PEN = 0.85;

type Point = readonly [x: number, y: number];

export class Pad {
  /** Row by row, from 0 for paper to 1 for ink. */
  #ink: Float32Array = new Float32Array(SIDE * SIDE);
  /** Whether the drawing is a sample, which the first stroke replaces. */
  #isSample = false;
  #pen: Point | undefined;
  readonly #cells = Array.from(this.#ink, () => make("div"));

  constructor(
    private readonly element: HTMLElement,
    private readonly onChange: () => void,
  ) {
    element.append(...this.#cells);
    element.addEventListener("pointerdown", (event) => {
      element.setPointerCapture(event.pointerId);
      if (this.#isSample) this.#ink.fill(0);
      this.#isSample = false;
      this.#drawTo(event);
    });
    element.addEventListener("pointermove", (event) => {
      if (this.#pen) this.#drawTo(event);
    });
    element.addEventListener("lostpointercapture", () => (this.#pen = undefined));
  }

  /** Shows a sample, in which `#` is ink. */
  show(text: string): void {
    const pixels = text.replaceAll("\n", "");
    this.#ink = this.#ink.map((_, at) => Number(pixels[at] === "#"));
    this.#isSample = true;
    this.#paint();
  }

  /** The drawing, moved to the middle, where the model expects it. Nothing if the pad is empty. */
  centred(): Float32Array | undefined {
    const inked = [...this.#ink.keys()].filter((at) => (this.#ink[at] ?? 0) > 0).map(place);
    if (inked.length === 0) return undefined;
    const shift = (axis: 0 | 1) => {
      const places = inked.map((point) => point[axis]);
      return Math.trunc((Math.min(...places) + Math.max(...places) + 1 - SIDE) / 2);
    };
    const offset = SIDE * shift(1) + shift(0);
    return this.#ink.map((_, at) => this.#ink[at + offset] ?? 0);
  }

  #drawTo(event: PointerEvent): void {
    const { left, top, width } = this.element.getBoundingClientRect();
    const inPixels = (length: number) => (SIDE * length) / width - 0.5;
    const end = [inPixels(event.clientX - left), inPixels(event.clientY - top)] as const;
    const start = this.#pen ?? end;
    const cover = (at: number) => Math.min(1, 0.5 + 2 * (PEN - distance(place(at), start, end)));
    this.#ink = this.#ink.map((ink, at) => Math.max(ink, cover(at)));
    this.#pen = end;
    this.#paint();
  }

  #paint(): void {
    for (const [at, cell] of this.#cells.entries()) {
      cell.style.setProperty("--ink", String(this.#ink[at]));
    }
    this.onChange();
  }
}

function place(at: number): Point {
  return [at % SIDE, Math.floor(at / SIDE)];
}

/** From a point to a segment. */
function distance([x, y]: Point, [fromX, fromY]: Point, [toX, toY]: Point): number {
  const [dx, dy] = [toX - fromX, toY - fromY];
  const along = ((x - fromX) * dx + (y - fromY) * dy) / (dx * dx + dy * dy || 1);
  const nearest = Math.max(0, Math.min(1, along));
  return Math.hypot(x - fromX - nearest * dx, y - fromY - nearest * dy);
}
