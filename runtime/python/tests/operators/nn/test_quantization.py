"""Quantizing, dequantizing, and products of quantized tensors."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import opweave
from differential import (
    TIERS,
    Constant,
    check,
    check_model,
    draw,
    make_model,
    on_onnx_reference,
    on_onnxruntime,
    parse,
    profile,
    run,
    single_node,
)

MICROSOFT = "com.microsoft"
I8, U8 = np.int8, np.uint8


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def scales(rng, shape=(), size=0.02):
    return np.asarray(rng.uniform(size / 2, size, shape), np.float32)


def quantized(rng, shape, dtype=U8):
    """Codes, their scale and their zero point."""
    return [draw(rng, shape, dtype), scales(rng), draw(rng, (), dtype)]


def check_codes(op, inputs, **node):
    check_model_codes(*single_node(op, inputs, **node))


def check_model_codes(model, feed):
    """A value that lies within rounding of a tie may fall to either side."""
    (want,) = on_onnxruntime(model, feed)
    assert len(np.unique(want)) > 5
    for tier in TIERS:
        (got,) = run(model, feed, tier=tier)
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        errors = np.abs(got.astype(int) - want)
        assert errors.max() <= 1
        assert errors.mean() < 0.01


@pytest.mark.parametrize(
    ("dtype", "parameters", "attributes"),
    [
        (U8, (), {}),
        (I8, (37,), {}),
        (np.int16, (5,), {"axis": -1}),
        (np.uint16, (3, 5, 5), {"axis": 1, "block_size": 8}),
    ],
)
def test_quantize_and_dequantize(rng, dtype, parameters, attributes):
    shape, scale, zero = (3, 37, 5), scales(rng, parameters), draw(rng, parameters, dtype)
    x = draw(rng, shape)
    x.flat[:5] = [np.inf, -np.inf, 1e20, -1e20, np.nan]
    check("QuantizeLinear", [x, scale, zero], **attributes)
    check("DequantizeLinear", [draw(rng, shape, dtype), scale, zero], **attributes)


def test_quantize_rounds_ties_to_even_before_the_zero_point():
    x = (np.arange(-100, 100, dtype=np.float32) + 0.5) * 3
    check("QuantizeLinear", [x, np.float32(3), U8(101)])


def test_microsoft_quantize_and_dequantize(rng):
    codes, scale, zero = quantized(rng, (9, 11), np.int16)
    check("QuantizeLinear", [draw(rng, (9, 11)), scale, zero], domain=MICROSOFT)
    check("DequantizeLinear", [codes, scale, zero], domain=MICROSOFT)


def test_a_scale_of_the_wrong_size_is_refused(rng):
    with pytest.raises(opweave.Error, match=r"float32\[4\] does not fit axis 1 of \[2, 3\]"):
        run(*single_node("QuantizeLinear", [draw(rng, (2, 3)), scales(rng, (4,))]))


@pytest.mark.parametrize(("shape", "low", "high"), [((601, 1001), -2, 9), ((7,), 2, 5), ((), 0, 0)])
def test_dynamic_quantize(rng, shape, low, high):
    # Sevenths lie on no tie between two codes.
    x = np.asarray(rng.integers(7 * low, 7 * high, shape, endpoint=True) / 7, np.float32)
    check("DynamicQuantizeLinear", [x], outputs=3)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "a_type", "b_type"),
    [
        ((2, 260, 80), (80, 516), U8, I8),
        ((130, 132), (132, 250), I8, U8),
        ((2, 1, 35, 67), (3, 67, 33), U8, U8),
        ((4,), (4,), I8, I8),
        ((3, 0), (0, 5), U8, I8),
    ],
)
def test_matmul_integer(rng, a_shape, b_shape, a_type, b_type):
    a, b = draw(rng, a_shape, a_type), draw(rng, b_shape, b_type)
    a_zero, b_zero = draw(rng, (), a_type), draw(rng, b_shape[1:][-1:], b_type)
    want = (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)
    check("MatMulInteger", [a, Constant(b), a_zero, Constant(b_zero)], expected=[want])


def test_matmul_integer_is_exact_past_float32_with_a_zero_point_for_each_row(rng):
    a, b = rng.integers(200, 256, (3, 5001), U8), rng.integers(200, 256, (5001, 6), U8)
    zero = np.array([0, 1, 2], U8)
    want = (a.astype(np.int32) - zero[:, None]) @ b.astype(np.int32)
    check("MatMulInteger", [a, b, zero], expected=[want])


def test_an_operand_of_matmul_integer_can_be_read_again_by_its_epilogue(rng):
    nodes = [
        helper.make_node("MatMulInteger", ["a", "a"], ["product"]),
        helper.make_node("Cast", ["a"], ["wide"], to=TensorProto.INT32),
        helper.make_node("Add", ["product", "wide"], ["y"]),
    ]
    feed = {"a": draw(rng, (16, 16), U8)}
    check_model(make_model(nodes, feed, ["y"]), feed)


CONVOLUTIONS = [
    ((2, 32, 13, 11), (36, 32, 3, 3), {"pads": [1, 2, 1, 0], "strides": [2, 1]}),
    ((1, 3, 17, 17), (7, 3, 5, 5), {"auto_pad": "SAME_UPPER"}),
    ((2, 12, 9, 9), (12, 1, 3, 3), {"group": 12, "pads": [1, 1, 1, 1]}),
    ((2, 180, 21), (10, 90, 3), {"group": 2, "dilations": [2], "pads": [2, 1]}),
]


@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS)
def test_conv_integer(rng, x_shape, w_shape, attributes):
    x, w = draw(rng, x_shape, U8), draw(rng, w_shape, U8)
    check("ConvInteger", [x, Constant(w), U8(77), U8(140)], **attributes)


def test_conv_integer_with_a_zero_point_for_each_filter(rng):
    x, w, zero = draw(rng, (1, 5, 6, 6), I8), draw(rng, (3, 5, 2, 2), I8), draw(rng, (3,), I8)
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.int32) + 9, (2, 2), (2, 3))
    centred = w.astype(np.int32) - zero[:, None, None, None]
    want = np.einsum("bcyxij,fcij->bfyx", windows, centred)
    check("ConvInteger", [x, w, I8(-9), zero], expected=[want])


@pytest.mark.parametrize("channels_last", [False, True])
def test_qlinear_conv(rng, channels_last):
    x = quantized(rng, (2, 9, 9, 16) if channels_last else (2, 16, 9, 9))
    w = [Constant(draw(rng, (8, 16, 3, 3), U8)), Constant(scales(rng, (8,))), Constant(U8(128))]
    bias = rng.integers(-9999, 9999, 8, np.int32)
    layout = {"domain": MICROSOFT, "channels_last": 1} if channels_last else {}
    check_codes("QLinearConv", [*x, *w, np.float32(0.4), U8(120), bias], pads=[1] * 4, **layout)


def test_qlinear_matmul(rng):
    b = [draw(rng, (48, 21), U8), scales(rng, (21,)), draw(rng, (21,), U8)]
    check_codes("QLinearMatMul", [*quantized(rng, (2, 19, 48)), *b, np.float32(0.4), U8(99)])


def test_qgemm(rng):
    b = [draw(rng, (21, 48), U8), scales(rng, (21,)), draw(rng, (21,), U8)]
    inputs = [*quantized(rng, (48, 19)), *b, rng.integers(-9999, 9999, 21, np.int32)]
    node = {"domain": MICROSOFT, "transA": 1, "transB": 1, "alpha": 0.5}
    check("QGemm", inputs, **node)
    check_codes("QGemm", [*inputs, np.float32(0.2), U8(99)], **node)


def test_products_that_give_floats(rng):
    a, a_scale, a_zero = quantized(rng, (2, 19, 48))
    b, b_scale, b_zero = draw(rng, (48, 20), U8), scales(rng, (20,)), draw(rng, (20,), U8)
    bias = draw(rng, (20,))
    inputs = [a, b, a_scale, b_scale, a_zero, b_zero, bias]
    check("MatMulIntegerToFloat", inputs, domain=MICROSOFT)
    inputs = [draw(rng, (2, 19, 48)), Constant(b), b_scale, b_zero, bias]
    check("DynamicQuantizeMatMul", inputs, domain=MICROSOFT)


@pytest.mark.parametrize("op", ["QLinearAdd", "QLinearMul"])
def test_qlinear_arithmetic(rng, op):
    inputs = [*quantized(rng, (5, 7, 33), I8), *quantized(rng, (7, 1), I8), scales(rng) * 2, I8(3)]
    check_codes(op, inputs, domain=MICROSOFT)


@pytest.mark.parametrize(
    ("op", "scale", "attributes"),
    [
        ("QLinearSigmoid", 1 / 256, {}),
        ("QLinearLeakyRelu", 0.02, {"alpha": 0.3}),
        ("QLinearGlobalAveragePool", 0.011, {"channels_last": 1}),
        ("QLinearAveragePool", 0.011, {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}),
        (
            "QLinearAveragePool",
            0.011,
            {"kernel_shape": [3, 2], "strides": [3, 2], "ceil_mode": 1, "count_include_pad": 1},
        ),
    ],
)
def test_qlinear_functions(rng, op, scale, attributes):
    inputs = [draw(rng, (9, 5, 7, 13), U8), scales(rng), U8(100), np.float32(scale), U8(0)]
    check_codes(op, inputs, domain=MICROSOFT, **attributes)


@pytest.mark.parametrize("scale", [1 / 256, 1 / 255, 0.003])
def test_qlinear_softmax(rng, scale):
    inputs = [*quantized(rng, (9, 5, 7)), np.float32(scale), U8(0)]
    model, feed = single_node("QLinearSoftmax", inputs, domain=MICROSOFT, axis=1)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", 13))
    check_model_codes(model, feed)


def test_nhwc_max_pool(rng):
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    check("NhwcMaxPool", [draw(rng, (2, 9, 8, 12), U8)], domain=MICROSOFT, **window)


def test_qlinear_selection(rng):
    x, y, z = quantized(rng, (6, 33)), quantized(rng, (6, 33)), [scales(rng), U8(128)]
    check_codes("QLinearConcat", [*z, *x, *y], domain=MICROSOFT, axis=-1)
    check_codes("QLinearWhere", [draw(rng, (6, 33), bool), *x, *y, *z], domain=MICROSOFT)


@pytest.mark.parametrize(
    ("rows", "depth", "bits", "block", "zero_points", "dtype"),
    [
        (1, 576, 4, 32, None, np.float32),
        (3, 100, 2, 16, "packed", np.float32),
        (2, 160, 8, 64, "packed", np.float32),
        (2, 96, 4, 32, "float", np.float16),
        (40, 99, 4, 16, "packed", np.float32),
        (20, 72, 2, 32, None, np.float32),
        (20, 136, 8, 128, "packed", np.float16),
        (7, 100, 4, 32, None, np.float16),
        (70, 352, 4, 64, "packed", np.float16),
    ],
)
def test_matmul_nbits(rng, rows, depth, bits, block, zero_points, dtype):
    columns, blocks = 37, -(-depth // block)
    zero = {
        None: None,
        "packed": Constant(draw(rng, (columns, -(-blocks * bits // 8)), U8)),
        "float": Constant(rng.uniform(0, 15, (columns, blocks)), dtype),
    }[zero_points]
    codes = Constant(draw(rng, (columns, blocks, block * bits // 8), U8))
    scale = Constant(scales(rng, (columns, blocks)), dtype)
    bias = Constant(draw(rng, columns, dtype))
    inputs = [draw(rng, (1, rows, depth), dtype), codes, scale, zero, None, bias]
    check("MatMulNBits", inputs, domain=MICROSOFT, K=depth, N=columns, bits=bits, block_size=block)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_nbits_with_every_block_size(rng, bits):
    columns, depth = 12, 1100
    a = draw(rng, (1, depth))
    for block in [16, 32, 64, 128, 256, 512, 1024]:
        blocks, shifts = -(-depth // block), np.arange(0, 8, bits)
        codes = draw(rng, (columns, blocks, block * bits // 8), U8)
        zero, scale = (
            draw(rng, (columns, -(-blocks * bits // 8)), U8),
            scales(rng, (columns, blocks)),
        )
        steps, middle = (x[..., None] >> shifts & (1 << bits) - 1 for x in [codes, zero])
        steps = steps.reshape(columns, blocks, block) - middle.reshape(columns, -1, 1)[:, :blocks]
        want = a @ (steps * scale[..., None]).reshape(columns, -1)[:, :depth].T
        node = {"domain": MICROSOFT, "K": depth, "N": columns, "bits": bits, "block_size": block}
        inputs = [a, *map(Constant, [codes, scale, zero])]
        check("MatMulNBits", inputs, expected=[want.astype(np.float32)], **node)


@pytest.mark.parametrize(("bits", "dtype"), [(4, np.float16), (8, np.float32)])
def test_a_large_matmul_nbits_of_one_normalized_row(rng, bits, dtype):
    columns, depth = 16004, 1056
    feed = {"x": draw(rng, (1, depth), dtype)}
    constants = {
        "gain": draw(rng, depth, dtype),
        "codes": draw(rng, (columns, depth // 32, 4 * bits), U8),
        "scales": scales(rng, (columns, depth // 32)).astype(dtype),
    }
    product = (
        f"com.microsoft.MatMulNBits<K = {depth}, N = {columns}, bits = {bits}, block_size = 32>"
    )
    text = f"row = LayerNormalization(x, gain) y = {product}(row, codes, scales)"
    model = parse(text, feed, constants=constants)
    check_model(model, feed)
    assert [step["shader"] for step in profile(model, feed)] == ["block_matvec"]


def test_matmul_nbits_in_float16_with_one_scale_for_all(rng):
    feed = {"x": draw(rng, (8, 64), np.float16)}
    constants = {"codes": draw(rng, (8, 2, 16), U8), "one": np.float16(0.01), "blocks": [16]}
    product = "com.microsoft.MatMulNBits<K = 64, N = 8, block_size = 32>(x, codes, scales)"
    check_model(
        parse(f"scales = Expand(one, blocks) y = {product}", feed, constants=constants), feed
    )


def test_matmul_nbits_with_reordered_rows(rng):
    order = rng.permutation(np.arange(64, dtype=np.int32) // 16)
    inputs = [draw(rng, (2, 64)), draw(rng, (9, 4, 8), U8), scales(rng, (9, 4)), None, order]
    check("MatMulNBits", inputs, domain=MICROSOFT, K=64, N=9, block_size=16)


@pytest.mark.parametrize("quant_type", [0, 1])
def test_matmul_bnb4(rng, quant_type):
    inputs = [draw(rng, (2, 5, 45)), draw(rng, (293,), U8), scales(rng, (37,), 2)]
    check("MatMulBnb4", inputs, domain=MICROSOFT, K=45, N=13, block_size=16, quant_type=quant_type)


def test_matmul_bnb4_without_transposing(rng):
    stored = [draw(rng, (293,), U8), scales(rng, (37,), 2)]
    node = {"domain": MICROSOFT, "K": 45, "N": 13, "block_size": 16, "quant_type": 1}
    identity, a = np.eye(45, dtype=np.float32), draw(rng, (5, 13))
    (weights,) = on_onnxruntime(*single_node("MatMulBnb4", [identity, *stored], **node))
    check("MatMulBnb4", [a, *stored], expected=[a @ weights.T], transB=0, **node)


@pytest.mark.parametrize(("bits", "has_zero_points"), [(2, True), (4, True), (4, False), (8, True)])
def test_gather_block_quantized_bytes(rng, bits, has_zero_points):
    zero = Constant(draw(rng, (11, -(-3 * bits // 8)), U8)) if has_zero_points else None
    indices = rng.integers(-11, 11, (2, 5))
    inputs = [
        Constant(draw(rng, (11, 6 * bits), U8)),
        indices,
        Constant(scales(rng, (11, 3))),
        zero,
    ]
    check("GatherBlockQuantized", inputs, domain=MICROSOFT, bits=bits, block_size=16)


def test_gather_block_quantized_int4(rng):
    int4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
    data, zero = (Constant(rng.integers(-8, 8, (rows, 7)).astype(int4)) for rows in [40, 3])
    inputs = [data, np.array([6, 0, -2]), Constant(scales(rng, (3, 7))), zero]
    axes = {"gather_axis": 1, "quantize_axis": 0}
    check("GatherBlockQuantized", inputs, domain=MICROSOFT, block_size=16, **axes)


@pytest.mark.parametrize(
    ("name", "elements", "size"),
    [
        ("q4_1", 32, 20),
        ("q5_0", 32, 22),
        ("q8_0", 32, 34),
        ("q8_1", 32, 36),
        ("q2_k", 256, 84),
        ("q3_k", 256, 110),
        ("q4_k", 256, 144),
        ("q5_k", 256, 176),
        ("q6_k", 256, 210),
        ("iq4_xs", 256, 136),
        ("tq2_0", 256, 66),
    ],
)
def test_dequantize_packed(rng, name, elements, size):
    node = {"format": f"gguf:{name}", "shape": [3, elements], "output_dtype": TensorProto.FLOAT}
    blocks = draw(rng, 3 * size, U8)
    check("DequantizePacked", [blocks], expected=on_onnx_reference, opset=29, **node)


def test_pack_and_unpack_groups_wider_than_a_word(rng):
    codes = rng.integers(0, 5, (50, 3), U8)
    node = {"opset": 29, "axis": 0, "radix": 5, "group_size": 23}
    model, feed = single_node("Pack", [codes], output_type=TensorProto.UINT32, **node)
    (words,) = on_onnx_reference(model, feed)
    check_model(model, feed, [words])
    check("Unpack", [words, np.int64(50)], expected=[codes], **node)
