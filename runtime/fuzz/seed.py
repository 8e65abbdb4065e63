"""Fills `corpus` with a start for each target: ONNX's node cases, and this repository's Rust."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

HERE = Path(__file__).resolve().parent
MOST_BYTES = 4096


def models() -> Iterator[bytes]:
    """Each case as it is, with constants for its integer inputs, and with constants for all."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in cases:
        for kinds in ["", "i", "biufO"]:
            model = onnx.ModelProto()
            model.CopyFrom(case.model)
            for declared, value in zip(case.model.graph.input, case.data_sets[0][0], strict=False):
                if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in kinds:
                    constant = numpy_helper.from_array(np.asarray(value), declared.name)
                    model.graph.initializer.append(constant)
                    model.graph.input.remove(declared)
            yield model.SerializeToString()


def tensor_files() -> Iterator[bytes]:
    for dtype in ["?", "i1", ">i2", "<u8", "<f2", ">f4", "<f8", ">c8", "U3", "S2"]:
        for shape in [(), (0, 2), (2, 3)]:
            array = np.ones(shape, dtype, order="F")
            for save in [np.save, np.savez, np.savez_compressed]:
                file = io.BytesIO()
                save(file, array)
                yield file.getvalue()
    for number in onnx.helper.get_all_tensor_dtypes():
        values = ["a"] * 6 if number == onnx.TensorProto.STRING else [1] * 6
        tensor = onnx.helper.make_tensor("x", number, [2, 3], values)
        yield tensor.SerializeToString()
        yield numpy_helper.from_array(numpy_helper.to_array(tensor)).SerializeToString()


def sources() -> Iterator[bytes]:
    for path in sorted((HERE.parents[1] / "kernels" / "src").rglob("*.rs")):
        for item in path.read_bytes().split(b"\n\n"):
            if any(mark in item for mark in [b"#[kernel", b"Named", b"pub use", b"cfg(test)"]):
                yield item


for target, seeds in [("model", models), ("tensor_files", tensor_files), ("scanners", sources)]:
    folder = HERE / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(sorted(set(seeds()))):
        if len(seed) <= MOST_BYTES:
            (folder / f"seed-{number}").write_bytes(seed)
