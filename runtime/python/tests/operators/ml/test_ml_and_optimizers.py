"""The operators of ai.onnx.ml and ai.onnx.preview.training."""

import numpy as np
import pytest

from differential import check, check_model, draw, on_onnx_reference, single_node

ML = "ai.onnx.ml"


def test_binarizer_and_scaler():
    x = draw(np.random.default_rng(0), (5, 3))
    check("Binarizer", [x], domain=ML, threshold=0.25)
    check("Scaler", [x], domain=ML, offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, -1.0])
    whole = np.array([-2, -1, 0, 1])
    check("Binarizer", [whole], domain=ML, threshold=-0.5, expected=[np.array([0, 0, 1, 1])])


@pytest.mark.parametrize("shape", [(4,), (2, 3, 4)])
def test_array_feature_extractor(shape):
    x = draw(np.random.default_rng(0), shape)
    check("ArrayFeatureExtractor", [x, np.array([[3, 0, 3]])], domain=ML)


@pytest.mark.parametrize(
    ("x", "attributes"),
    [
        (
            np.array([1.5, np.nan, -0.0, 7], np.float32),
            {"keys_floats": [np.nan, 0.0, 1.5], "values_strings": ["nan", "zero", "more"]},
        ),
        (np.array([[2**40, 1]]), {"keys_int64s": [2**40], "values_floats": [0.5]}),
        (np.array(["b", "c"], object), {"keys_strings": ["a", "b"], "values_int64s": [4, 5]}),
    ],
)
def test_label_encoder(x, attributes):
    model, feed = single_node("LabelEncoder", [x], domain=ML, **attributes)
    next(opset for opset in model.opset_import if opset.domain == ML).version = 4
    check_model(model, feed)


@pytest.mark.parametrize("step", [0, 3])
@pytest.mark.parametrize(
    ("op", "states", "attributes"),
    [
        ("Adagrad", 1, {"decay_factor": 0.1}),
        ("Adam", 2, {"norm_coefficient_post": 0.01}),
        ("Momentum", 1, {"alpha": 0.9, "beta": 0.2, "mode": "nesterov"}),
    ],
)
def test_optimizers(op, states, attributes, step):
    rng = np.random.default_rng(step)
    tensors = [np.abs(draw(rng, size)) for _ in range(2 + states) for size in [3, 5]]
    check(
        op,
        [np.float32(0.1), np.int64(step), *tensors],
        outputs=2 + 2 * states,
        domain="ai.onnx.preview.training",
        expected=on_onnx_reference,
        norm_coefficient=0.01,
        **attributes,
    )
