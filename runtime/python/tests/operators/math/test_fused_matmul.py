"""Matrix products with transposes, activations or a choice of weights."""

import numpy as np
import pytest

from differential import check, draw

MICROSOFT = "com.microsoft"


def test_fused_matmul_moves_rows_behind_the_batch():
    rng = np.random.default_rng(1)
    inputs = [draw(rng, (20, 2, 3, 9)), draw(rng, (20, 2, 3, 7))]
    flags = {"transA": 1, "transBatchA": 1, "transBatchB": 1}
    check("FusedMatMul", inputs, domain=MICROSOFT, alpha=0.5, **flags)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Selu", {"activation_alpha": 1.5, "activation_gamma": 1.2}),
        ("HardSigmoid", {"activation_alpha": 0.1, "activation_beta": 0.4}),
    ],
)
def test_fused_gemm(activation, parameters):
    rng = np.random.default_rng(2)
    inputs = [draw(rng, (5, 12)), draw(rng, (8, 12)), draw(rng, 8)]
    check("FusedGemm", inputs, domain=MICROSOFT, transB=1, activation=activation, **parameters)


def test_grouped_matmul():
    rng = np.random.default_rng(3)
    x, weights, bias = draw(rng, (9, 70)), draw(rng, (4, 70, 33)), draw(rng, (4, 33))
    groups = rng.integers(0, 4, (9, 2))
    want = np.einsum("mk,mskn->msn", x, weights[groups]) + bias[groups]
    check("GroupedMatMul", [x, weights, groups, bias], expected=[want], opset=29)
