"""Draws speed-ups as an SVG bar chart.

    python runtime/python/benches/chart.py figures.json chart.svg

The figures have the form `{workload: {runtime: {"ms": ...}}}`, as `compare.py --json` writes them.
A workload gets a bar for each peer, of whose runtimes the fastest counts.
"""

import argparse
import json
import statistics
import sys
from html import escape
from pathlib import Path
from typing import Any

# Mid-tones, with a contrast of at least 3 to 1 against both white and near black.
INK = "#768390"
COLOURS = ["#2f81f7", "#d1701c", "#2da44e", "#a371f7"]

WIDTH = 760
MARGIN = 12
BAR = 16
GAP = 10
CHARACTER_WIDTH = 8
VALUE_WIDTH = 52

# The runtimes of each peer. An empty list stands for all but opweave.
Peers = dict[str, list[str]]
SpeedUps = dict[str, dict[str, float]]


def speed_ups(figures: dict[str, Any], peers: Peers) -> SpeedUps:
    """Of opweave over each peer, in the workloads that have both."""
    rows = {}
    for workload, results in figures.items():
        times = {runtime: result["ms"] for runtime, result in results.items() if result.get("ms")}
        ours = times.pop("opweave", None)
        row = {
            name: min(times[runtime] for runtime in timed) / ours
            for name, runtimes in peers.items()
            if ours and (timed := times.keys() & (runtimes or times))
        }
        if row:
            rows[workload] = row
    return rows


def geometric_means(rows: SpeedUps, peers: Peers) -> dict[str, float]:
    """Each over the workloads that its peer ran."""
    columns = {name: [row[name] for row in rows.values() if name in row] for name in peers}
    return {name: statistics.geometric_mean(column) for name, column in columns.items() if column}


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" dy="0.35em" {style}>{escape(content)}</text>'


def box(x: float, y: float, width: float, series: int) -> str:
    place = f'x="{x:.1f}" y="{y + 1:.1f}" width="{width:.1f}" height="{BAR - 2}"'
    return f'<rect {place} rx="2" fill="{COLOURS[series % len(COLOURS)]}"/>'


def draw(rows: SpeedUps, bars: list[str], title: str) -> str:
    left = 2 * MARGIN + CHARACTER_WIDTH * max(map(len, rows))
    longest = max(1.0, *(value for row in rows.values() for value in row.values()))
    scale = (WIDTH - left - VALUE_WIDTH) / longest

    shapes = [text(MARGIN, MARGIN + BAR / 2, title, 'font-weight="bold" font-size="15"')]
    y = MARGIN + BAR + GAP
    if len(bars) > 1:
        x = left
        for series, name in enumerate(bars):
            shapes += [box(x, y, BAR - 2, series), text(x + BAR + 2, y + BAR / 2, name)]
            x += 2 * BAR + CHARACTER_WIDTH * len(name)
        y += BAR + GAP
    top = y
    for workload, row in rows.items():
        shapes.append(text(left - MARGIN, y + BAR * len(row) / 2, workload, 'text-anchor="end"'))
        for name, value in row.items():
            shapes.append(box(left, y, value * scale, bars.index(name)))
            # Clear of the line at 1.
            shapes.append(text(left + max(value, 1) * scale + 6, y + BAR / 2, f"{value:.2f}"))
            y += BAR
        y += GAP
    even = left + scale
    shapes.append(f'<path d="M{even:.1f} {top - 4}V{y}" stroke="{INK}" stroke-dasharray="3 3"/>')
    shapes.append(text(even, y + BAR / 2, "equal speed", 'text-anchor="middle"'))

    height = y + BAR + MARGIN
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    font = f'font-family="system-ui, sans-serif" font-size="13" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {font}>'
    return "\n".join([opening, f"<title>{escape(title)}</title>", *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws speed-ups as an SVG bar chart.")
    add = parser.add_argument
    add("figures", type=Path, help="the JSON file to read")
    add("chart", type=Path, help="the SVG file to write")
    add("--peer", nargs="+", action="append", metavar=("NAME", "RUNTIME"), help="may be repeated")
    add("--title", default="Speed-up over ONNX Runtime's fastest mode")
    options = parser.parse_args()

    peers = {name: runtimes for name, *runtimes in options.peer or [["ONNX Runtime"]]}
    rows = speed_ups(json.loads(options.figures.read_text()), peers)
    if not rows:
        sys.exit(f"no workload in {options.figures} has a time for opweave and for a peer")
    if len(rows) > 1:
        rows["geometric mean"] = geometric_means(rows, peers)
    options.chart.write_text(draw(rows, list(peers), options.title), encoding="utf-8")


if __name__ == "__main__":
    main()
