"""Operators of com.microsoft that exporters write. NumPy stands in where only CUDA has a kernel."""

from functools import partial

import numpy as np
import pytest

import differential
from differential import Constant, draw, on_onnxruntime, single_node

check = partial(differential.check, domain="com.microsoft")
RNG = np.random.default_rng(0)
X = draw(RNG, (2, 3, 5, 7))


def microsoft(op, inputs, **attributes):
    return on_onnxruntime(*single_node(op, inputs, domain="com.microsoft", **attributes))


def standard(op, inputs, **attributes):
    return on_onnxruntime(*single_node(op, inputs, **attributes))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("GridSample", [X, draw(RNG, (2, 4, 3, 2))], {"padding_mode": "reflection"}),
        ("GridSample", [X, draw(RNG, (2, 1, 3, 2))], {"mode": "bicubic", "align_corners": 1}),
        ("Trilu", [X, np.array(-1)], {"upper": 0}),
        ("Range", [np.int32([3]), np.int32([11])], {}),
        ("Range", [np.float32(3), np.float32(-1), np.float32(-0.75)], {}),
        ("GatherND", [X, np.int32([[1, 2], [0, 0], [1, 0]])], {}),
        ("Pad", [X, np.array([[0, 1, -1, 2, 0, 0, 2, 1]]), np.float32([4])], {}),
        ("Unique", [np.float32([2, 1, 1, 3, 4, 3, 2, 2])], {"outputs": 3}),
        ("ExpandDims", [X, np.int32(-2)], {}),
        ("TransposeMatMul", [X, draw(RNG, (5, 4))], {"transA": 1, "alpha": 0.5}),
        ("MatMulInteger16", [draw(RNG, (2, 3, 9), np.int16), draw(RNG, (9, 5), np.int16)], {}),
        ("CDist", [draw(RNG, (33, 7)), X[0, 0]], {"metric": "euclidean"}),
        ("CDist", [draw(RNG, (1, 2), np.float64), np.eye(2)], {"metric": "sqeuclidean"}),
        ("UnfoldTensor", [X], {"dim": 2, "size": 2, "step": 2}),
        ("UnfoldTensor", [X], {"size": 7}),
        ("DynamicTimeWarping", [draw(RNG, (1, 9, 23))], {}),
        ("DynamicTimeWarping", [RNG.integers(0, 2, (12, 8)).astype(np.float32)], {}),
        ("MurmurHash3", [np.array(["", "a", "abcd", "größer als"], object)], {"seed": 7}),
        ("MurmurHash3", [draw(RNG, (2, 3), np.int64)], {"positive": 0}),
        ("MurmurHash3", [X], {"seed": -1}),
        (
            "ConvTransposeWithDynamicPads",
            [X, draw(RNG, (3, 2, 3, 3)), np.array([1, 0, 2, 1]), draw(RNG, 2)],
            {"strides": [2, 1], "output_padding": [1, 0]},
        ),
    ],
)
def test_as_in_onnxruntime(op, inputs, attributes):
    check(op, inputs, **attributes)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 4, 4), (17, 17)])
def test_inverse_pivots(shape):
    matrices = draw(RNG, shape) / 8 + 2 * np.eye(shape[-1], dtype=np.float32)[::-1]
    if shape[-1] > 1:
        matrices[..., 0, 0] = 0
    check("Inverse", [matrices])


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [(1, 1), (4, 1), (3, 11)])
def test_crop_and_resize(mode, size):
    boxes = np.float32([[0, 0, 1, 1], [0.9, 0.83, 0.11, 0.2], [-0.3, 0.41, 0.77, 1.4]])
    inputs = [X, boxes, np.int32([1, 0, 1]), Constant(size, np.int32)]
    check("CropAndResize", inputs, mode=mode, extrapolation_value=-7.0)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_real_transforms(axes):
    x = draw(RNG, (2, 3, 5, 6))
    spectrum = np.fft.rfftn(x, axes=range(-axes, 0))
    pairs = np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)
    check("Rfft", [x], signal_ndim=axes, expected=[pairs])
    check("Irfft", [pairs], signal_ndim=axes, expected=[x])


def test_complex_products():
    a, b = draw(RNG, (4, 3, 2)), draw(RNG, (3, 2))
    left, right = a.view(np.complex64), b.view(np.complex64)
    check("ComplexMul", [a, b], expected=[(left * right).view(np.float32)])
    check("ComplexMulConj", [a, b], expected=[(left * right.conj()).view(np.float32)])


@pytest.mark.parametrize(("shape", "is_inner"), [((2, 1, 1, 7), 1), ((1, 1, 5, 7), 0)])
def test_bias_softmax(shape, is_inner):
    bias = draw(RNG, shape)
    want = standard("Softmax", [X + bias])
    check("BiasSoftmax", [X, bias], axis=3, is_inner_broadcast=is_inner, expected=want)


def test_joined_chains():
    w, bias = draw(RNG, (7, 4)), draw(RNG, 4)
    check("GemmFastGelu", [X, w, bias], expected=microsoft("FastGelu", [X @ w, bias]))
    leaky = {"activation": "LeakyRelu", "activation_alpha": 0.25, "alpha": 2.0}
    check("FusedMatMulActivation", [X, w], expected=[np.maximum(X @ w * 2, X @ w / 2)], **leaky)
    check("BiasDropout", [X, X[0, 0, 0], X], expected=[X + X[0, 0, 0] + X])
    differential.check("MemcpyToHost", [X], expected=[X])


def test_nhwc_fused_conv():
    w, bias, z = draw(RNG, (4, 3, 2, 3)), draw(RNG, 4), draw(RNG, (2, 4, 5, 4))
    want = np.maximum(standard("Conv", [X, w, bias])[0].transpose(0, 2, 3, 1) + z, 0)
    inputs = [X.transpose(0, 2, 3, 1), w, bias, z]
    check("NhwcFusedConv", inputs, activation="Relu", expected=[want])


def test_joined_quantized_projections():
    a, skip, gain = draw(RNG, (1, 3, 64)), draw(RNG, (1, 3, 64)), draw(RNG, 64)
    [normalized] = standard("RMSNormalization", [a + skip, gain])
    blocks = {"K": 64, "block_size": 32, "bits": 4}

    def projection(columns):
        codes, scales = draw(RNG, (columns, 2, 16), np.uint8), draw(RNG, (columns, 2)) / 50
        bias = draw(RNG, columns)
        [product] = microsoft("MatMulNBits", [normalized, codes, scales], N=columns, **blocks)
        return [codes, scales, bias], product + bias

    (q, want_q), (k, want_k), (v, want_v) = map(projection, (8, 4, 4))
    want = [want_q, want_k, want_v, a + skip]
    sizes = {"Nq": 8, "Nkv": 4, "epsilon": 1e-5, **blocks}
    check("MatMulNBitsQkv", [a, skip, gain, *q, *k, *v], outputs=4, expected=want, **sizes)
    want = [want_k / (1 + np.exp(-want_k)) * want_v]
    check(
        "MatMulNBitsMlp", [a, skip, gain, *k, *v], N=4, activation="silu", expected=want, **blocks
    )
