"""Writes the real MiniLM and ONNX's node cases as backend-test folders, for the browser to run."""

import argparse
import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

NATIVE_FAILURES = Path(__file__).parents[2] / "python/tests/node_failures.txt"
LEAST_ATOL = 1e-5
FLOAT_FUNCTIONS = """
    Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Floor IsInf IsNaN Log Neg
    Reciprocal Relu Round Selu Sigmoid Sin Sinh Softplus Sqrt Tan Tanh
"""


def write_case(folder, model, data_sets, rtol, atol):
    """An optional is written as its tensor, or if empty not at all."""
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(model)
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": atol}))
    for number, (inputs, outputs) in enumerate(data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        for kind, values in [("input", inputs), ("output", outputs)]:
            for position, value in enumerate(values):
                if value is not None:
                    onnx.save_tensor(as_proto(value), data_set / f"{kind}_{position}.pb")


def as_proto(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return value if is_proto else numpy_helper.from_array(np.asarray(value))


def write_minilm(folder, shapes):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    reference = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    rng = np.random.default_rng(0)
    data_sets = []
    for batch, length in shapes:
        # Each row has more padding than the one before.
        mask = np.arange(length) < length - 11 * np.arange(batch)[:, None]
        feed = {
            "input_ids": rng.integers(0, 30_522, (batch, length)),
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": rng.integers(0, 2, (batch, length)),
        }
        inputs = [feed[value.name] for value in reference.get_inputs()]
        data_sets.append((inputs, reference.run(None, feed)))
    write_case(folder, Path(path).read_bytes(), data_sets, rtol=0, atol=1e-4)


def write_special_values(folder):
    """NaN, infinity and zero in each function of floats: browsers promise little about those."""
    x = np.float32([np.nan, np.inf, -np.inf, 0, 1, -1, 0.5, -2.5, 30, -30])
    nodes = [helper.make_node(op, ["x"], [op]) for op in FLOAT_FUNCTIONS.split()]
    outputs = [helper.make_empty_tensor_value_info(node.op_type) for node in nodes]
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)]
    graph = helper.make_graph(nodes, "special values", inputs, outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)])
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(model).run(None, {"x": x})
    write_case(folder, model.SerializeToString(), [([x], expected)], rtol=1e-3, atol=LEAST_ATOL)


def node_cases():
    """Those that are right natively, but for sequences and ImageDecoder, which a browser lacks."""
    np.random.seed(0)  # noqa: NPY002 (the cases draw from the global generator)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = collect_testcases(None)
    lines = NATIVE_FAILURES.read_text(encoding="utf-8").splitlines()
    failures = {line.split("\t")[0] for line in lines}
    right = [case for case in found if case.name not in failures]
    kept = [case for case in right if not has_sequence(case) and not decodes_image(case)]
    print(
        f"Of {len(found)} node cases {len(right)} are right natively, "
        f"and {len(right) - len(kept)} of those have a sequence or decode an image."
    )
    return kept


def has_sequence(case):
    values = [value for inputs, outputs in case.data_sets for value in [*inputs, *outputs]]
    return any(isinstance(value, list) for value in values)


def decodes_image(case):
    return any(node.op_type == "ImageDecoder" for node in case.model.graph.node)


def one_for_each_operator(cases):
    single = [case for case in cases if len(case.model.graph.node) == 1]
    return {case.model.graph.node[0].op_type: case for case in single}.values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("selection", choices=["quick", "all"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    folder, is_quick = arguments.folder, arguments.selection == "quick"

    shutil.rmtree(folder, ignore_errors=True)
    write_minilm(folder / "minilm", [(2, 19)] if is_quick else [(1, 5), (3, 37), (2, 128)])
    write_special_values(folder / "special_values")
    cases = node_cases()
    for case in one_for_each_operator(cases) if is_quick else cases:
        model, atol = case.model.SerializeToString(), max(case.atol, LEAST_ATOL)
        write_case(folder / case.name, model, case.data_sets, case.rtol, atol)


if __name__ == "__main__":
    main()
