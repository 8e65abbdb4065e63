"""What is passed over in a model or a feed, and what is refused."""

import re
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnxruntime.capi._pybind_state import get_all_operator_schema

import opweave
from differential import check, check_model, draw, make_model, open_session, parse, run, single_node

MICROSOFT = "com.microsoft"
RNG = np.random.default_rng(0)
X = draw(RNG, (1, 2, 4, 4))


def test_a_scalar_may_be_fed_as_one_element():
    model = parse("y = Mul(x, s)", {"x": X, "s": np.float32(0)})
    check_model(model, {"x": X, "s": np.float32([3])})
    resident = opweave.OrtValue.ortvalue_from_numpy(np.float32([[3]]), "webgpu")
    session = opweave.InferenceSession(model.SerializeToString())
    np.testing.assert_array_equal(session.run(None, {"x": X, "s": resident})[0], X * 3)
    with pytest.raises(opweave.InvalidArgument, match="wrong rank"):
        run(model, {"x": X, "s": np.float32([3, 3, 3, 3])})


def test_the_import_of_com_microsoft_may_be_missing():
    model, feed = single_node("QuickGelu", [X], domain=MICROSOFT)
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", 17))
    check_model(model, feed)


def test_a_constant_may_have_a_stray_attribute_beside_its_value():
    check_model(parse("y = Constant<axis = 1, value_ints = [4, 5]>()", {}), {}, [np.array([4, 5])])
    with pytest.raises(opweave.NotImplemented, match='unknown attribute "values"'):
        open_session(parse("y = Constant<values = [4, 5]>()", {}))


def test_strings_that_are_computed_with_must_be_utf_8():
    words = np.array(["a"], object)
    model, _ = single_node("StringNormalizer", [words], stopwords=[b"the", b"caf\xe9"])
    with pytest.raises(Exception, match=r'"stopwords".*"caf\\xe9", which is not UTF-8'):
        open_session(model)

    model = make_model([helper.make_node("Identity", ["w"], ["y"])], {}, ["y"])
    model.graph.initializer.add(name="w", data_type=TensorProto.STRING, string_data=[b"caf\xe9"])
    with pytest.raises(Exception, match=r'tensor "w": the string "caf\\xe9" is not UTF-8'):
        open_session(model)


@pytest.mark.parametrize(
    ("domain", "op", "advice"),
    [
        (MICROSOFT, "BeamSearch", "generate tokens in your program"),
        (MICROSOFT, "PagedAttention", "with GroupQueryAttention"),
        (MICROSOFT, "DecoderMaskedSelfAttention", "with MultiHeadAttention"),
        (MICROSOFT, "ReluGrad", "for inference"),
        ("ai.onnx.preview.training", "Gradient", "for inference"),
        ("com.microsoft.nchwc", "ReorderInput", "ORT_ENABLE_EXTENDED"),
        ("ai.onnx.contrib", "SentencepieceTokenizer", "custom-op libraries cannot be loaded"),
    ],
)
def test_a_refusal_says_how_to_get_a_model_that_runs(domain, op, advice):
    model, _ = single_node(op, [X], domain=domain, model=b"\xff\xfe")
    with pytest.raises(opweave.NotImplemented, match=f"{op} .*{advice}"):
        open_session(model)


@pytest.mark.parametrize(
    ("op", "inputs", "mode"),
    [("MoE", 5, {"use_sparse_mixer": 1}), ("CausalConvWithState", 2, {"state_window": 2})],
)
def test_a_mode_that_a_kernel_lacks_is_refused_at_load(op, inputs, mode):
    model, _ = single_node(op, [X] * inputs, domain=MICROSOFT, **mode)
    with pytest.raises(opweave.NotImplemented, match=f"{next(iter(mode))}.*not supported"):
        open_session(model)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_kernel_shape_must_be_that_of_the_weights(op):
    with pytest.raises(opweave.Fail, match=r"kernel_shape is \[2, 2\]"):
        run(*single_node(op, [X, draw(RNG, (2, 2, 3, 3))], kernel_shape=[2, 2]))


def test_attributes_that_onnxruntime_passes_over_too():
    inputs = [X, np.array([[3, 0, 1, 2]]), draw(RNG, (5, 2)), draw(RNG, (5, 2))]
    check("RotaryEmbedding", inputs, domain=MICROSOFT, scale=0.5, is_packed_batching=1)


def test_the_table_has_each_operator_of_onnxruntime_or_a_reason():
    page = (Path(__file__).parents[5] / "docs/operators.md").read_text(encoding="utf-8")
    unexplained = set()
    for schema in get_all_operator_schema():
        domain = re.escape(schema.domain or "ai.onnx")
        row, gap = rf"\| {schema.name} \|.* {domain}\(", rf"- \*\*{domain}:.*`{schema.name}`"
        if not re.search(f"^({row}|{gap})", page, re.MULTILINE):
            unexplained.add((schema.domain, schema.name))
    assert not unexplained
