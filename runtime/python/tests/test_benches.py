"""The benchmark scripts, at sizes that suit a software driver."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

BENCHES = Path(__file__).parents[1] / "benches"
SVG = "{http://www.w3.org/2000/svg}"


def run(script, *arguments):
    command = [sys.executable, BENCHES / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_compare_times_and_checks_each_workload(tmp_path):
    path = tmp_path / "figures.json"
    options = "--small --matmul-size 24 --seconds 0 --only f16 --runtimes opweave ort-cpu"
    done = run("compare.py", *options.split(), "--json", path)
    assert done.returncode == 0, done.stdout + done.stderr
    figures = json.loads(path.read_text())
    assert {name: list(row) for name, row in figures.items()} == {
        "resnet-b2-f16": ["opweave", "ort-cpu"],
        "encoder-2x8-f16": ["opweave", "ort-cpu"],
        "matmul-24-f16": ["opweave"],
    }
    assert all(0 < row["opweave"]["error"] < 1e-2 for row in figures.values())
    product = figures["matmul-24-f16"]["opweave"]
    assert product["tflops"] * 1e12 == pytest.approx(2 * 24**3 / (product["ms"] / 1e3))


def test_chart_draws_speed_ups_over_the_fastest_rival(tmp_path):
    figures = {
        "a<b": {"opweave": {"ms": 1.0}, "slow": {"ms": 9.0}, "fast": {"ms": 2.0}},
        "c": {"opweave": {"ms": 0.5}, "slow": {"ms": 4.0}, "fast": {}},
        "alone": {"opweave": {"ms": 1.0}},
    }
    source, chart = tmp_path / "figures.json", tmp_path / "chart.svg"
    source.write_text(json.dumps(figures))
    assert run("chart.py", source, chart).returncode == 0
    svg = ElementTree.parse(chart)
    labels = [text.text for text in svg.iter(f"{SVG}text")]
    assert labels[1:-1] == ["a<b", "2.00", "c", "8.00", "geometric mean", "4.00"]
    widths = [float(bar.get("width")) for bar in svg.iter(f"{SVG}rect")]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 4, 2], rel=1e-2)

    peers = ["--peer", "S", "slow", "--peer", "F", "fast"]
    assert run("chart.py", source, chart, *peers).returncode == 0
    labels = [text.text for text in ElementTree.parse(chart).iter(f"{SVG}text")]
    assert labels[1:-4] == ["S", "F", "a<b", "9.00", "2.00", "c", "8.00"]
    assert labels[-4:-1] == ["geometric mean", "8.49", "2.00"]

    assert "no workload" in run("chart.py", source, chart, "--peer", "A", "absent").stderr


def test_trees_are_timed_and_checked():
    done = run("trees.py", "--trees", "3", "--rows", "200", "--depth", "3", "--repeats", "1")
    sizes = [line.split()[:2] for line in done.stdout.splitlines()[1:4]]
    assert sizes == [["3", "200"], ["30", "200"], ["3", "2000"]], done.stderr
    assert "met:    the scores agree" in done.stdout


def test_float64_is_timed_and_checked():
    done = run("float64.py", "--shrink", "40", "--repeats", "1")
    assert len(done.stdout.splitlines()) == 6, done.stderr
