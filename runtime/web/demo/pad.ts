/** A grid of pixels to draw on. */

import { make } from "./dom.js";

export const SIDE = 16;
/** The pen's radius and a digit's size in pixels, in the middle of what the model was trained on. */
const PEN = 0.85;
const [DIGIT_WIDTH, DIGIT_HEIGHT] = [10, 11.2];

type Point = readonly [x: number, y: number];
type Segment = readonly [start: Point, end: Point];

export class Pad {
  /** Row by row, from 0 for paper to 1 for ink. */
  #ink: Float32Array = new Float32Array(SIDE * SIDE);
  /** What the visitor has drawn. A sample has none, and the first stroke replaces it. */
  #segments: Segment[] = [];
  #pen: Point | undefined;
  readonly #cells = Array.from(this.#ink, () => make("div"));

  constructor(
    private readonly element: HTMLElement,
    private readonly onChange: () => void,
  ) {
    element.append(...this.#cells);
    element.addEventListener("pointerdown", (event) => {
      element.setPointerCapture(event.pointerId);
      if (this.#segments.length === 0) this.#ink.fill(0);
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
    this.#segments = [];
    this.#paint();
  }

  /** The drawing at the size and the place that the model expects. Nothing if the pad is empty. */
  normalized(): Float32Array | undefined {
    if (this.#segments.length === 0) return this.#ink.some(Boolean) ? this.#ink : undefined;
    const points = this.#segments.map(([, end]) => end);
    const [[left, width], [top, height]] = [extent(points, 0), extent(points, 1)];
    const scale = Math.min(DIGIT_WIDTH / Math.max(width, 1), DIGIT_HEIGHT / Math.max(height, 1));
    const middle = (SIDE - 1) / 2;
    const move = ([x, y]: Point): Point => [
      middle + scale * (x - left - width / 2),
      middle + scale * (y - top - height / 2),
    ];
    const moved = this.#segments.map(([start, end]): Segment => [move(start), move(end)]);
    return moved.reduce(inked, new Float32Array(SIDE * SIDE));
  }

  #drawTo(event: PointerEvent): void {
    const { left, top, width } = this.element.getBoundingClientRect();
    const inPixels = (length: number) => (SIDE * length) / width - 0.5;
    const end = [inPixels(event.clientX - left), inPixels(event.clientY - top)] as const;
    const segment = [this.#pen ?? end, end] as const;
    this.#segments.push(segment);
    this.#ink = inked(this.#ink, segment);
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

/** Where the points start along an axis, and how far they reach from there. */
function extent(points: Point[], axis: 0 | 1): [number, number] {
  const places = points.map((point) => point[axis]);
  const least = Math.min(...places);
  return [least, Math.max(...places) - least];
}

function inked(ink: Float32Array, segment: Segment): Float32Array {
  const cover = (at: number) =>
    Math.min(1, 0.5 + 2 * (PEN - distance([at % SIDE, Math.floor(at / SIDE)], segment)));
  return ink.map((before, at) => Math.max(before, cover(at)));
}

function distance([x, y]: Point, [[fromX, fromY], [toX, toY]]: Segment): number {
  const [dx, dy] = [toX - fromX, toY - fromY];
  const along = ((x - fromX) * dx + (y - fromY) * dy) / (dx * dx + dy * dy || 1);
  const nearest = Math.max(0, Math.min(1, along));
  return Math.hypot(x - fromX - nearest * dx, y - fromY - nearest * dy);
}
