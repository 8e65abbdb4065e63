"""Runs the node cases of the installed onnx package. As a script, it rewrites node_failures.txt."""

import argparse
import multiprocessing
import os
import re
import warnings
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import opweave

FAILURES = Path(__file__).with_name("node_failures.txt")
HEADER = """\
# The node cases of the onnx package that opweave does not get right: name, tab, why.
# Each must be refused with an exception, unless its reason starts with "random" or "disputed".
# node_suite.py rewrites this list, and keeps the reasons that are here.
"""
SECONDS_FOR_A_CASE = 120
MOST_WORKERS = 4
LEAST_ATOL = 1e-5
# Two units in the last place: the expected values were rounded to these types after each step.
LEAST_RTOL = {"float16": 2**-9, "bfloat16": 2**-6}


class Case(NamedTuple):
    name: str
    model: bytes
    data_sets: list
    rtol: float
    atol: float


class Verdict(NamedTuple):
    kind: Literal["right", "wrong", "refused", "crashed"]
    why: str = ""


def collect(only=""):
    np.random.seed(0)  # noqa: NPY002 (the cases draw from the global generator)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = collect_testcases(None)
    return [
        Case(case.name, case.model.SerializeToString(), plain(case.data_sets), case.rtol, case.atol)
        for case in found
        if re.search(only, case.name)
    ]


def plain(value):
    """`value` as nested lists of arrays, in which None is an empty optional."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return None if value is None else np.asarray(value)


def assert_matches(got, want, case):
    if want is None:
        assert got is None, "an empty optional has a value"
    elif isinstance(want, list):
        assert isinstance(got, list), "a sequence is no list"
        assert len(got) == len(want), f"{len(got)} values, not {len(want)}"
        for one, wanted in zip(got, want, strict=True):
            assert_matches(one, wanted, case)
    else:
        assert_same_tensor(got, want, case)


def assert_same_tensor(got, want, case):
    assert isinstance(got, np.ndarray), "a tensor is no array"
    assert got.shape == want.shape, f"shape {got.shape}, not {want.shape}"
    assert got.dtype == want.dtype or want.dtype.kind in "OU", f"{got.dtype}, not {want.dtype}"
    if "float" not in want.dtype.name:
        assert got.tolist() == want.tolist(), "the values differ"
        return
    np.testing.assert_allclose(
        got.astype(np.float64),
        want.astype(np.float64),
        rtol=max(case.rtol, LEAST_RTOL.get(want.dtype.name, 0)),
        atol=max(case.atol, LEAST_ATOL),
    )


def judge(case):
    try:
        session = opweave.InferenceSession(case.model)
        names = [value.name for value in session.get_inputs()]
        for inputs, outputs in case.data_sets:
            assert_matches(session.run(None, dict(zip(names, inputs, strict=False))), outputs, case)
    except AssertionError as difference:
        return Verdict("wrong", one_line(difference))
    except Exception as error:
        is_bug = isinstance(error, opweave.RuntimeException)
        return Verdict("crashed" if is_bug else "refused", one_line(error))
    return Verdict("right")


def one_line(error):
    return " ".join(str(error).split())[:200]


def judge_all(cases):
    """The verdict on each case by name. Other processes run them, so a crash costs one case."""
    workers = min(os.cpu_count() or 1, MOST_WORKERS)
    # A GPU driver does not survive a fork.
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        pending = {case.name: pool.apply_async(judge, [case]) for case in cases}
        return {name: wait_for(verdict) for name, verdict in pending.items()}


def wait_for(verdict):
    try:
        return verdict.get(SECONDS_FOR_A_CASE)
    except multiprocessing.TimeoutError:
        return Verdict("crashed", f"its process ended, or gave no answer in {SECONDS_FOR_A_CASE} s")


def listed_failures():
    lines = FAILURES.read_text(encoding="utf-8").splitlines()
    return dict(line.split("\t") for line in lines if line and not line.startswith("#"))


def surprises(verdicts, listed):
    """A line for each case that does not do what the list says."""
    lines = [f"{name} is listed, but is no case" for name in listed if name not in verdicts]
    for name, (kind, why) in verdicts.items():
        if name not in listed:
            allowed = ["right"]
        elif listed[name].startswith("random"):
            allowed = ["right", "wrong", "refused"]
        elif listed[name].startswith("disputed"):
            allowed = ["wrong"]
        else:
            allowed = ["refused"]
        if kind not in allowed:
            lines.append(f"{name} is {kind}, not {allowed[0]}" + (f": {why}" if why else ""))
    return lines


def revised(verdicts, listed):
    """The list after these verdicts on all cases. A random case may be right by chance."""
    return {
        name: listed.get(name, why if kind == "refused" else f"{kind}: {why}")
        for name, (kind, why) in sorted(verdicts.items())
        if kind != "right" or listed.get(name, "").startswith("random")
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="revise only these cases")
    only = parser.parse_args().only
    verdicts, listed = judge_all(collect(only)), listed_failures()
    failures = revised(verdicts, listed)
    others = {name: why for name, why in listed.items() if not re.search(only, name)}
    lines = [f"{name}\t{why}\n" for name, why in sorted((others | failures).items())]
    FAILURES.write_text(HEADER + "".join(lines), encoding="utf-8", newline="\n")
    print(f"{len(verdicts) - len(failures)} of {len(verdicts)} cases are right")
    for line in surprises(verdicts, failures):
        print(line)


if __name__ == "__main__":
    main()
