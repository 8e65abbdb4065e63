"""RNN, GRU and LSTM."""

import numpy as np
import pytest

from differential import Constant, assert_same, check_model, draw, on_onnxruntime, run, single_node

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def operands(op, rng, *, directions=2, steps=4, batch=3, size=4, hidden=6):
    """Every input of `op`, by name and in order."""
    width = GATES[op] * hidden
    inputs = {
        "x": draw(rng, (steps, batch, size)),
        "w": draw(rng, (directions, width, size)) / size**0.5,
        "r": draw(rng, (directions, width, hidden)) / hidden**0.5,
        "b": draw(rng, (directions, 2 * width)) / 2,
        "lengths": rng.permutation(np.linspace(steps, 1, batch).astype(np.int32)),
        "h": draw(rng, (directions, batch, hidden)),
    }
    if op == "LSTM":
        inputs["c"] = draw(rng, (directions, batch, hidden))
        inputs["p"] = draw(rng, (directions, 3 * hidden)) / 2
    return inputs


def check(op, inputs, expected=None, **attributes):
    """On the tier with the fewest bindings alone, since each layer compiles many shaders."""
    model, feed = single_node(op, inputs, **attributes)
    assert_same(run(model, feed, tier="baseline"), expected or on_onnxruntime(model, feed))


def node(op, **attributes):
    common = {"direction": "bidirectional", "hidden_size": 6, "opset": 14}
    return common | {"outputs": 3 if op == "LSTM" else 2} | attributes


@pytest.mark.parametrize(
    ("op", "direction", "omitted"),
    [
        ("RNN", "reverse", []),
        ("GRU", "bidirectional", []),
        ("LSTM", "forward", ["b", "lengths", "h", "c", "p"]),
    ],
)
def test_directions_and_optional_inputs(op, direction, omitted):
    directions = 2 if direction == "bidirectional" else 1
    inputs = operands(op, np.random.default_rng(0), directions=directions)
    given = [None if name in omitted else value for name, value in inputs.items()]
    check(op, given, **node(op, direction=direction))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("RNN", {"clip": 0.5, "activations": ["Relu", "Softsign"]}),
        ("GRU", {"clip": 0.5, "linear_before_reset": 1}),
        ("LSTM", {"clip": 0.5, "input_forget": 1}),
        (
            "GRU",
            {
                "activations": ["HardSigmoid", "Elu", "Sigmoid", "ScaledTanh"],
                "activation_alpha": [0.3, 0.7, 1.5],
                "activation_beta": [0.4, 0.6],
            },
        ),
        (
            "LSTM",
            {
                "activations": ["Sigmoid", "LeakyRelu", "Affine", "Softsign", "Tanh", "Softplus"],
                "activation_alpha": [0.2, 0.5],
                "activation_beta": [0.1],
            },
        ),
    ],
)
def test_attributes(op, attributes):
    check(op, operands(op, np.random.default_rng(1)).values(), **node(op, **attributes))


def test_constant_weights_and_a_sequence_of_length_0():
    inputs = operands("LSTM", np.random.default_rng(2), steps=16, size=33, hidden=40)
    inputs["lengths"] = np.array([16, 0, 7], np.int32)
    given = [Constant(value) if name in "wrbp" else value for name, value in inputs.items()]
    check("LSTM", given, **node("LSTM", hidden_size=40))


def test_batch_first_layout_in_float16():
    inputs = operands("GRU", np.random.default_rng(3))
    inputs = {k: v if k == "lengths" else v.astype(np.float16) for k, v in inputs.items()}
    wide = [v if k == "lengths" else v.astype(np.float32) for k, v in inputs.items()]
    y, last = on_onnxruntime(*single_node("GRU", wide, **node("GRU")))
    want = [y.transpose(2, 0, 1, 3).astype(np.float16), last.swapaxes(0, 1).astype(np.float16)]
    given = [v.swapaxes(0, 1) if k in "xh" else v for k, v in inputs.items()]
    check("GRU", given, expected=want, **node("GRU", layout=1))


def test_float64():
    inputs = operands("RNN", np.random.default_rng(4), directions=1, steps=2)
    x, w, r = (inputs[name].astype(np.float64) for name in "xwr")
    first = np.tanh(x[0] @ w.mT)
    last = np.tanh(x[1] @ w.mT + first @ r.mT)
    want = [np.stack([first, last]), last]
    check("RNN", [x, w, r], expected=want, **node("RNN", direction="forward"))


@pytest.mark.parametrize(("steps", "batch"), [(0, 2), (2, 0)])
def test_empty_inputs(steps, batch):
    inputs = operands("GRU", np.random.default_rng(5), steps=steps, batch=batch)
    want = [np.zeros((steps, 2, batch, 6), np.float32), inputs["h"]]
    check("GRU", (inputs | {"lengths": None}).values(), expected=want, **node("GRU"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lengths": np.array([1, 6, 2], np.int32)}, "a sequence length is outside 0 to 4"),
        ({"b": np.zeros((2, 24), np.float32)}, r"expected B to be float32\[2, 48\]"),
    ],
)
def test_faulty_inputs(change, message):
    inputs = operands("LSTM", np.random.default_rng(6)) | change
    with pytest.raises(Exception, match=message):
        run(*single_node("LSTM", inputs.values(), **node("LSTM")))


@pytest.mark.parametrize(("direction", "per_unit"), [("bidirectional", True), ("forward", False)])
def test_dynamically_quantized_lstm(direction, per_unit):
    rng = np.random.default_rng(9)
    directions = 2 if direction == "bidirectional" else 1
    inputs = operands("LSTM", rng, directions=directions) | {"lengths": None}
    parameters = []
    for name in "wr":
        # Small enough for the CPUs on which ONNX Runtime saturates its sums.
        inputs[name] = Constant(rng.integers(-63, 64, inputs[name].mT.shape), np.int8)
        scale = rng.uniform(0.005, 0.01, (directions, 24) if per_unit else directions)
        parameters += [Constant(scale, np.float32), Constant(np.zeros_like(scale), np.int8)]
    attributes = node("LSTM", direction=direction, domain="com.microsoft")
    check("DynamicQuantizeLSTM", [*inputs.values(), *parameters], **attributes)


@pytest.mark.parametrize(
    ("op", "hidden", "steps", "attributes"),
    [
        ("LSTM", 12, 5, {}),
        ("LSTM", 132, 3, {"activations": ["Sigmoid", "Tanh", "Tanh", "Sigmoid", "Relu", "Tanh"]}),
        ("GRU", 40, 2100, {"linear_before_reset": 1}),
        ("GRU", 148, 3, {"linear_before_reset": 1, "clip": 0.7}),
        ("RNN", 4, 7, {}),
    ],
)
def test_steps_that_are_one_dispatch_or_less(op, hidden, steps, attributes):
    inputs = operands(op, np.random.default_rng(0), hidden=hidden, steps=steps)
    model, feed = single_node(
        op, list(inputs.values()), **node(op, hidden_size=hidden, **attributes)
    )
    check_model(model, feed)
