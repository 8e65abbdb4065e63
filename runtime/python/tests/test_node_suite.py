"""ONNX's own cases and schemas, held against the lists that are checked in."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import node_suite
from differential import single_node
from node_suite import Case, Verdict

ROOT = Path(__file__).parents[3]


def test_every_node_case_is_right_or_listed():
    verdicts = node_suite.judge_all(node_suite.collect())
    assert verdicts
    lines = node_suite.surprises(verdicts, node_suite.listed_failures())
    if lines:
        advice = f"If that is intended, run `python {node_suite.__file__}`."
        pytest.fail("\n".join([*lines, advice]), pytrace=False)


def test_the_listed_schemas_are_those_of_the_onnx_package():
    script = runpy.run_path(str(ROOT / "xtask/data/onnx_schemas.py"))
    listed = script["LISTING"].read_text(encoding="utf-8")
    assert listed == script["listing"](), "run `python xtask/data/onnx_schemas.py`"


@pytest.mark.parametrize(
    ("op", "want", "kind"),
    [
        ("Relu", np.float32([0, 2]), "right"),
        ("Relu", np.float32([0, 2.01]), "wrong"),
        ("Relu", np.float32([np.nan, 2]), "wrong"),
        ("Relu", np.float32([[0, 2]]), "wrong"),
        ("Relu", np.float64([0, 2]), "wrong"),
        ("Relu", None, "wrong"),
        ("NoSuchOperator", np.float32([0, 2]), "refused"),
    ],
)
def test_a_verdict_tells_right_from_wrong(op, want, kind):
    x = np.float32([-1, 2])
    model, _ = single_node(op, [x])
    case = Case("case", model.SerializeToString(), [([x], [want])], rtol=1e-3, atol=1e-7)
    assert node_suite.judge(case).kind == kind


def test_the_list_is_binding_both_ways():
    kinds = {"broken": "refused", "mended": "right", "lying": "wrong", "known": "refused"}
    verdicts = {name: Verdict(kind) for name, kind in (kinds | {"dice": "wrong"}).items()}
    listed = dict.fromkeys(["mended", "lying", "known", "gone"], "why") | {"dice": "random"}
    surprising = [line.split()[0] for line in node_suite.surprises(verdicts, listed)]
    assert surprising == ["gone", "broken", "mended", "lying"]
    assert list(node_suite.revised(verdicts, listed)) == ["broken", "dice", "known", "lying"]
