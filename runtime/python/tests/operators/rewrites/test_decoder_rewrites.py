"""The patterns of a decoder are recognised where they hold, only there, and change no answer."""

import json
import re

import numpy as np
import pytest
from case import Case

import opweave
from differential import assert_same, draw, on_onnxruntime, open_session, run
from llama import END, MICROSOFT, Config, Plain


@pytest.fixture
def nodes_left(capfd):
    def count(model):
        opweave.set_default_logger_severity(0)
        try:
            session = open_session(model)
        finally:
            opweave.set_default_logger_severity(2)
        counts = re.findall(r"rewrites leave these nodes: (.*)", capfd.readouterr().err)[-1]
        return session, json.loads(counts)

    return count


@pytest.fixture
def check(nodes_left):
    """Compares the answers with rewrites and without, and counts the nodes that they leave."""

    def compare(g, *outputs):
        model = g.model({f"y{position}": value for position, value in enumerate(outputs)})
        session, counts = nodes_left(model)
        plain = run(model, g.feed, optimize=False)
        assert_same(session.run(None, g.feed), plain)
        if g.dtype == np.float32:
            assert_same(plain, on_onnxruntime(model, g.feed))
        return counts

    return compare


def test_a_layer_of_a_plain_export_has_22_nodes(nodes_left):
    def count(layers):
        config = Config(layers, heads=4, kv_heads=2, head_size=8, inner_size=48, vocabulary=16)
        rng = np.random.default_rng(0)
        weights = {name: draw(rng, shape) for name, shape in config.weight_shapes().items()}
        return nodes_left(Plain(config, weights).model())[1]

    few, more = count(2), count(3)
    assert {name: more[name] - few[name] for name in more if more[name] != few[name]} == {
        "Normalize": 2,
        "JointProjection": 2,
        "Reshape": 4,
        "Transpose": 4,
        "Rotate": 2,
        "Concat": 2,
        "GroupedAttention": 1,
        "MatMul": 2,
        "Add": 2,
        "GatedSilu": 1,
    }


def test_rms_normalization_of_float16_in_float32(check):
    g = Case(np.float16)
    x = g.Cast(g.fed(-3, 32), to=1)
    y = g.Mul(x, g.Reciprocal(g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-5))))
    counts = check(g, g.Mul(g.weight(32), g.Cast(y, to=10)))
    assert counts == {"Cast": 2, "Normalize": 1, "Mul": 1}


def last(g, x, start, end=END, step=1):
    return g.Slice(x, [start], [end], [-1], [step])


def stacked(g, x, first, second):
    pairs = g.Concat(g.Unsqueeze(first, [-1]), g.Unsqueeze(second, [-1]), axis=-1)
    return g.Reshape(pairs, g.Concat(g.Slice(g.Shape(x), [0], [-1]), [-1], axis=0))


def split_halves(g, x):
    first, second = g.Split(x, axis=-1, num_outputs=2, outputs=2)
    return g.Concat(g.Neg(second), first, axis=3)


TURNS = {
    "halves": lambda g, x: g.Concat(g.Neg(last(g, x, -4)), last(g, x, 0, 4), axis=-1),
    "split": split_halves,
    "neighbours": lambda g, x: stacked(g, x, g.Neg(last(g, x, 1, step=2)), last(g, x, 0, step=2)),
}
OTHER_TURNS = {
    "sign": lambda g, x: g.Concat(last(g, x, 4), g.Neg(last(g, x, 0, 4)), axis=-1),
    "order": lambda g, x: g.Concat(g.Neg(last(g, x, 0, 4)), last(g, x, 4), axis=-1),
    "uneven": lambda g, x: g.Concat(g.Neg(last(g, x, 3)), last(g, x, 0, 3), axis=-1),
    "strided": lambda g, x: g.Concat(g.Neg(last(g, x, 1, step=2)), last(g, x, 0, step=2), axis=-1),
    "stacked halves": lambda g, x: stacked(g, x, g.Neg(last(g, x, 4)), last(g, x, 0, 4)),
    "other tensor": lambda g, x: TURNS["halves"](g, g.Abs(x)),
}


def rotated(g, x, turn, table=(-2, 1, -5, 8)):
    return g.Add(g.Mul(turn(g, x), g.fed(*table)), g.Mul(g.fed(*table), x))


@pytest.mark.parametrize("batch", [-2, -1, 0])
@pytest.mark.parametrize("turn", ["halves", "split"])
def test_rotary_embedding_broadcasts(check, turn, batch):
    g = Case()
    table = (-2 if batch else -1, 1, -5, 8)
    assert check(g, rotated(g, g.fed(batch, 3, -5, 8), TURNS[turn], table)) == {"Rotate": 1}


@pytest.mark.parametrize("table", [(-2, 1, -5, 8), (5, 1)])
@pytest.mark.parametrize("turn", TURNS)
def test_rotary_embedding_of_part_of_a_head(check, turn, table):
    g = Case()
    x = g.fed(-2, 3, -5, 12)
    y = g.Concat(rotated(g, last(g, x, 0, 8), TURNS[turn], table), last(g, x, 8), axis=-1)
    assert check(g, y) == {"Rotate": 1}


@pytest.mark.parametrize(("rest", "left"), [(4, {"Slice": 2, "Concat": 1}), (12, {"Slice": 1})])
def test_rotary_embedding_beside_something_else(check, rest, left):
    g = Case()
    x = g.fed(-2, 3, -5, 12)
    y = g.Concat(rotated(g, last(g, x, 0, 8), TURNS["halves"]), last(g, x, rest), axis=-1)
    assert check(g, y) == {"Rotate": 1} | left


@pytest.mark.parametrize("turn", OTHER_TURNS)
def test_another_turn_is_no_rotary_embedding(check, turn):
    g = Case()
    assert "Rotate" not in check(g, rotated(g, g.fed(-2, 3, -5, 8), OTHER_TURNS[turn]))


def repeat(g, x, axis=2):
    batch, heads, length, size = (g.size(x, axis) for axis in range(4))
    sizes = [batch, heads, length, size]
    sizes.insert(axis, 2)
    return g.Reshape(g.expand(g.Unsqueeze(x, [axis]), *sizes), g.sizes(batch, 4, length, size))


def attend(g, q, k, v, mask=None, transposed=None, guard=None):
    scores = g.MatMul(q, transposed or g.Transpose(k, perm=[0, 1, 3, 2]))
    scores = g.Mul(scores, g.dtype(0.25))
    weights = g.Softmax(g.Cast(g.Add(scores, mask) if mask else scores, to=1), axis=-1)
    weights = g.CastLike(weights, v) if g.dtype == np.float32 else g.Cast(weights, to=10)
    return g.MatMul(weights if guard is None else g.Where(g.IsNaN(weights), guard, weights), v)


def heads(g, queries=3, batch=-2):
    return g.fed(-2, 4, -queries, 8), g.fed(batch, 2, -6, 8), g.fed(batch, 2, -6, 8)


@pytest.mark.parametrize(
    ("queries", "batch", "mask", "dtype"),
    [
        (1, -2, (-2, 1, 1, -6), np.float32),
        (3, -2, (-2, 4, -3, -6), np.float32),
        (3, -2, (-3, -6), np.float16),
        (3, -1, (-6,), np.float32),
        (3, -2, (2, 1, 1, 1, -6), np.float32),
    ],
)
def test_repeated_heads(check, queries, batch, mask, dtype):
    g = Case(dtype)
    q, k, v = heads(g, queries, batch)
    y = attend(g, q, repeat(g, k), repeat(g, v), g.fed(*mask))
    assert check(g, y) == {"GroupedAttention": 1}


@pytest.mark.parametrize("cap", [3.0, -3.0])
def test_repeated_heads_with_capped_scores(check, cap):
    g = Case()
    q, k, v = heads(g)
    scores = g.Mul(g.MatMul(q, g.Transpose(repeat(g, k), perm=[0, 1, 3, 2])), g.dtype(0.5))
    scores = g.Mul(g.Tanh(g.Div(scores, g.dtype(3))), g.dtype(cap))
    weights = g.Softmax(g.Add(scores, g.fed(-3, -6)), axis=-1)
    assert check(g, g.MatMul(weights, repeat(g, v))) == {"GroupedAttention": 1}


@pytest.mark.parametrize("axis", [-1, 2])
def test_float16_attention_that_goes_on_in_float32(check, axis):
    g = Case(np.float16)
    q, k, v = heads(g)
    scores = g.Cast(g.MatMul(q, g.Transpose(repeat(g, k), perm=[0, 1, 3, 2])), to=1)
    weights = g.Softmax(g.Add(scores, g.fed(-3, -6, dtype=np.float32)), axis=axis)
    counts = check(g, g.Cast(g.MatMul(weights, g.Cast(repeat(g, v), to=1)), to=10))
    assert counts["GroupedAttention" if axis == -1 else "ScaledAttention"] == 1


@pytest.mark.parametrize("axes", [(1, 1), (2, 1)])
def test_heads_that_are_tiled_are_not_grouped(check, axes):
    g = Case()
    q, k, v = heads(g)
    assert "Expand" in check(g, attend(g, q, repeat(g, k, axes[0]), repeat(g, v, axes[1])))


@pytest.mark.parametrize(
    ("query_heads", "target"), [(4, [2, 4, 6, 8]), (4, [0, -1, 6, 8]), (2, [2, 2, 12, 8])]
)
def test_repetition_whose_shapes_come_from_elsewhere(check, query_heads, target):
    """As PyTorch's dynamo exporter writes it. Only the kernel can tell what it does."""
    g = Case()
    q, k, v = g.fed(-2, -query_heads, -3, 8), g.fed(-2, 2, -6, 8), g.fed(-2, 2, -6, 8)
    expansion = g.fed(5, dtype=np.int64, value=[2, 2, 2, 6, 8])
    target = g.fed(4, dtype=np.int64, value=target)
    k, v = (g.Reshape(g.Expand(g.Unsqueeze(x, [2]), expansion), target) for x in [k, v])
    outer, length, size = (g.Slice(g.Shape(k), [a], [b]) for a, b in [(0, -2), (-2, -1), (-1, END)])
    flat = g.Transpose(g.Reshape(k, g.Concat([-1], length, size, axis=0)), perm=[0, 2, 1])
    transposed = g.Reshape(flat, g.Concat(outer, size, length, axis=0))
    assert check(g, attend(g, q, k, v, transposed=transposed)) == {"GroupedAttention": 1}


@pytest.mark.parametrize(("start", "measured", "slices"), [(0, 1, 0), (-6, 1, 1), (0, 2, 1)])
def test_a_mask_that_is_cut_to_the_keys(check, start, measured, slices):
    g = Case()
    q, k, v = heads(g)
    operands = q, repeat(g, k), repeat(g, v)
    end = g.sizes(g.size(operands[measured], 2))
    wide = g.fed(-2, 1, -3, -9 if start == 0 else -6)
    counts = check(g, attend(g, *operands, g.Slice(wide, [start], end, [3])))
    assert counts.get("Slice", 0) == slices


@pytest.mark.parametrize(("guard", "is_fused"), [(0.0, True), (0.5, False)])
def test_queries_that_see_no_key(check, guard, is_fused):
    g = Case()
    q, k, v = heads(g)
    visible = g.fed(-3, -6, dtype=bool, value=np.tri(3, 6, -1))
    y = attend(g, q, repeat(g, k), repeat(g, v), g.Where(visible, 0.0, -np.inf), guard=guard)
    assert ("GroupedAttention" in check(g, y)) == is_fused


def quantized(g, x, columns, bits=4, block_size=16, zero_points=None, bias=False):
    blocks = -(-40 // block_size)
    codes = draw(g.rng, (columns, blocks, block_size * bits // 8), np.uint8)
    zeros = {
        "packed": draw(g.rng, (columns, -(-blocks * bits // 8)), np.uint8),
        "float": g.weight(columns, blocks),
    }
    operands = codes, g.weight(columns, blocks), zeros.get(zero_points), None
    layout = {"K": 40, "N": columns, "bits": bits, "block_size": block_size}
    bias = g.weight(columns) if bias else None
    return g.MatMulNBits(x, *operands, bias, domain=MICROSOFT, **layout)


@pytest.mark.parametrize(
    ("rows", "layout"),
    [
        (1, {}),
        (20, {"zero_points": "packed"}),
        (2, {"zero_points": "packed", "bits": 8, "block_size": 32}),
        (2, {"zero_points": "float"}),
    ],
)
def test_quantized_projections_of_one_input(check, rows, layout):
    g = Case()
    x = g.fed(1, -rows, 40)
    q, k, v = quantized(g, x, 24, **layout), *(quantized(g, x, 8, bias=b, **layout) for b in [1, 0])
    assert check(g, g.Add(q, g.weight(24)), k, v) == {"JointBlockProjection": 1}


@pytest.mark.parametrize("other", [{"bits": 8}, {"block_size": 32}, {"zero_points": "packed"}])
def test_quantized_projections_of_different_formats(check, other):
    g = Case()
    x = g.fed(1, 40)
    outputs = quantized(g, x, 8), quantized(g, x, 8), quantized(g, x, 8, **other)
    assert check(g, *outputs) == {"MatMulNBits": 3}


def test_quantized_projections_with_zero_points_of_different_types(check):
    g = Case()
    x = g.fed(1, 40)
    check(g, *(quantized(g, x, 8, zero_points=kind) for kind in ["packed", "float", "packed"]))


def test_swiglu(check):
    g = Case()
    x = g.fed(-3, 40)
    gate, up = (g.MatMul(x, g.weight(40, 16)) for _ in range(2))
    operators = check(g, g.Mul(up, g.Mul(g.Sigmoid(gate), gate)))
    assert operators == {"JointProjection": 1, "GatedSilu": 1}


@pytest.mark.parametrize("gate_is_first", [True, False])
@pytest.mark.parametrize(
    ("rows", "layout"),
    [(1, {"block_size": 32}), (7, {"zero_points": "packed"}), (20, {"zero_points": "float"})],
)
def test_a_quantized_swiglu_is_one_operator(check, rows, layout, gate_is_first):
    g = Case()
    x = g.fed(-rows, 40)
    gate, up = [quantized(g, x, 24, **layout) for _ in range(2)][:: 1 if gate_is_first else -1]
    assert check(g, g.Mul(up, g.Mul(g.Sigmoid(gate), gate))) == {"GatedBlockProjection": 1}


def test_a_quantized_swiglu_with_a_bias_keeps_its_gate(check):
    g = Case()
    x = g.fed(-3, 40)
    gate, up = (quantized(g, x, 16, bias=True) for _ in range(2))
    operators = check(g, g.Mul(up, g.Mul(g.Sigmoid(gate), gate)))
    assert operators == {"JointBlockProjection": 1, "GatedSilu": 1}


def test_a_sigmoid_of_something_else_is_no_swiglu(check):
    g = Case()
    a, b, c = (g.fed(-3, 8) for _ in range(3))
    assert check(g, g.Mul(g.Mul(a, g.Sigmoid(b)), c)) == {"Mul": 2, "Sigmoid": 1}


def test_sizes_that_follow_from_the_inputs_are_constants(check):
    g = Case()
    x = g.Reshape(g.MatMul(g.fed(-3, 8), g.weight(8, 12)), [0, -1, 4])
    assert check(g, g.Mul(g.size(x, 1), g.size(x, -1))) == {}


def test_sizes_of_one_name_may_differ(check):
    g = Case()
    a, b = g.fed(-1, -3), g.fed(-4, -1)
    check(g, g.Shape(a), g.Shape(b), g.Shape(g.Add(a, b)), g.Equal(g.Shape(a), g.Shape(b)))


def test_a_size_that_turns_out_zero_copies_that_of_the_input(check):
    g = Case()
    y = g.Reshape(g.fed(-2, -3), g.Shape(g.fed(0, -3)))
    check(g, y, g.Shape(y))
