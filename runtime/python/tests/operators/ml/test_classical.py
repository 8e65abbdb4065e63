"""Linear models, support vector machines, and the operators that prepare their features."""

from functools import partial

import numpy as np
import pytest

import differential
from differential import draw, run, single_node

check = partial(differential.check, domain="ai.onnx.ml")
RNG = np.random.default_rng(0)
X = draw(RNG, (70, 4))


def floats(count):
    return np.random.default_rng(count).normal(size=count).tolist()


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"])
@pytest.mark.parametrize(("scores", "classes"), [(1, 2), (2, 2), (3, 3)])
def test_linear_models(transform, scores, classes):
    model = {"coefficients": floats(4 * scores), "intercepts": floats(scores)}
    model["post_transform"] = transform
    check("LinearClassifier", [X], outputs=2, classlabels_ints=[9, 4, 6][:classes], **model)
    check("LinearRegressor", [X], targets=scores, **model)


@pytest.mark.parametrize("x", [X[0], X[:0], X.astype("d"), (X * 3).astype(np.int64)])
def test_a_linear_classifier_takes_any_rows(x):
    model = {"coefficients": floats(12), "intercepts": floats(3)}
    check("LinearClassifier", [x], outputs=2, classlabels_strings=list("bca"), **model)


def machine(classes, kernel="RBF", calibrated=False):
    counts, pairs = [2 + at % 3 for at in range(classes)], classes * (classes - 1) // 2
    return {
        "kernel_type": kernel,
        "kernel_params": [0.3, 0.5, 3.0],
        "classlabels_ints": range(10, 10 + classes),
        "vectors_per_class": counts,
        "support_vectors": floats(sum(counts) * 4),
        "coefficients": floats(sum(counts) * (classes - 1)),
        "rho": floats(pairs),
        "prob_a": [-1.5] * pairs if calibrated else None,
        "prob_b": floats(pairs + 1)[1:] if calibrated else None,
    }


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_kernels_of_machines(kernel):
    check("SVMClassifier", [X], outputs=2, **machine(4, kernel))
    model = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "rho": [0.1]}
    model |= {"n_supports": 5, "support_vectors": floats(20), "coefficients": floats(5)}
    check("SVMRegressor", [X], **model)
    check("SVMRegressor", [X], one_class=1, **model)


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize(
    ("classes", "transform"), [(2, "NONE"), (2, "LOGISTIC"), (3, "SOFTMAX"), (20, "NONE")]
)
def test_machines_vote_and_couple(classes, transform, calibrated):
    model = machine(classes, calibrated=calibrated)
    check("SVMClassifier", [X], outputs=2, post_transform=transform, **model)


@pytest.mark.parametrize("classes", [2, 3])
def test_machines_without_support_vectors(classes):
    model = {"rho": [0.2], "kernel_params": [0.0] * 3}
    labels = {"classlabels_strings": list("abc")[:classes]}
    check("SVMClassifier", [X], outputs=2, coefficients=floats(4 * classes), **labels, **model)
    check("SVMRegressor", [X], coefficients=floats(4), n_supports=0, **model)


def test_a_machine_with_too_few_coefficients_is_refused_at_load():
    fields = machine(3) | {"coefficients": [1.0]}
    model, _ = single_node("SVMClassifier", [X], outputs=2, domain="ai.onnx.ml", **fields)
    with pytest.raises(Exception, match="coefficients has 1 items, not 18"):
        differential.open_session(model)


@pytest.mark.parametrize("norm", ["MAX", "L1", "L2"])
def test_normalizer(norm):
    for x in [np.vstack([X, -abs(X), 0 * X]), X[0], (X * 3).astype(np.int32)]:
        check("Normalizer", [x], norm=norm)


def test_imputer():
    holes = np.where(X > 0.5, np.nan, X)
    check("Imputer", [holes], imputed_value_floats=floats(4), replaced_value_float=np.nan)
    check("Imputer", [X.round()], imputed_value_floats=[7.0])
    check("Imputer", [X.astype(np.int64)], imputed_value_int64s=[2**40], replaced_value_int64=-1)


def test_one_hot_encoder():
    for x in [X * 2, (X * 2).astype(np.int64)]:
        check("OneHotEncoder", [x], cats_int64s=[2, -1, 0])
    words = np.array([["b"], ["z"], ["a"]], object)
    check("OneHotEncoder", [words], cats_strings=["a", "b"])
    check("OneHotEncoder", [words], cats_strings=["a", "b", "z"], zeros=0)
    for x, known in [(words, {"cats_strings": ["a"]}), (X, {"cats_int64s": [0]})]:
        with pytest.raises(Exception, match="in no category"):
            run(*single_node("OneHotEncoder", [x], domain="ai.onnx.ml", zeros=0, **known))


def test_feature_vectorizer_cuts_and_fills():
    check("FeatureVectorizer", [X, X[:, :1], X.reshape(-1, 2, 2)], inputdimensions=[3, 2, 4])


def test_category_mapper():
    categories = {"cats_strings": ["a", "b"], "cats_int64s": [5, 3]}
    defaults = {"default_int64": 0, "default_string": "?"}
    for x in [np.array(["b", "c"], object), np.int64([[3, 4, 5]])]:
        check("CategoryMapper", [x], **categories, **defaults)


def test_scaler_subtracts_in_float64():
    check("Scaler", [1e9 + X.astype("d")], offset=[1e9], scale=[2.0])


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize(
    "rule",
    [
        {"tokenexp": "[a-zA-Z0-9_]+", "mincharnum": 1},
        {"tokenexp": r"a|ab|\b\w\w+\b|é*", "mincharnum": 2},
        {"separators": [" ", r"\.|,,?"], "mincharnum": 1},
        {"separators": ["b", " +"], "mincharnum": 2},
        {"separators": [""], "mincharnum": 1},
    ],
)
def test_tokenizer(rule, mark):
    texts = np.array([["ab abc, a.b", ""], ["  déé 日本語 x_1,,y", "."]], object)
    for x in [texts, texts[1], texts[0, 1:], texts[:, :0]]:
        check("Tokenizer", [x], domain="com.microsoft", mark=mark, pad_value="#", **rule)
