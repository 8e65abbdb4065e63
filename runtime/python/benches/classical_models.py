"""Fits scikit-learn, XGBoost, LightGBM and CatBoost models, and compares opweave with ONNX Runtime.

    pip install scikit-learn skl2onnx onnxmltools xgboost-cpu lightgbm catboost
    python runtime/python/benches/classical_models.py [--only TEXT] [--tier baseline]

Labels must be equal, and scores within 1e-5, or above 1 within that fraction of the largest.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx.common import data_types
from sklearn import (
    calibration,
    cluster,
    decomposition,
    discriminant_analysis,
    ensemble,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.feature_extraction import DictVectorizer, text
from sklearn.pipeline import make_pipeline

import opweave

TOLERANCE = 1e-5
FITTED = 300
RNG = np.random.default_rng(0)
X = RNG.standard_normal((2 * FITTED, 6), np.float32)
VALUE = X[:, 0] * X[:, 1] + X[:, 2] + RNG.normal(0, 0.3, len(X))
HOLES = np.where(RNG.random(X.shape) < 0.15, np.nan, X)
CODES = (abs(X) * 2).astype(np.int64)
TARGETS = {
    "binary": (VALUE > 0).astype(np.int64),
    "multi": np.digitize(VALUE, [-1, 0, 1]),
    "names": np.array(["low", "mid", "high"])[np.digitize(VALUE, [-0.5, 0.5])],
    "value": VALUE,
    "values": np.stack([VALUE, X[:, 3]], 1),
}
WORDS = np.array(["red", "green", "Blue", "the", "café", "x1", "of", "sky,"])[CODES % 8]
TEXTS = np.array([" ".join(row) for row in WORDS], object)

# A model's bytes, and what its one input is fed.
Case = tuple[bytes, Any]


def sklearn_case(model: Any, target: str, x: Any = X, **options: Any) -> Case:
    model.fit(x[:FITTED], TARGETS[target][:FITTED])
    if isinstance(x, list):
        kinds = data_types.StringTensorType([1]), data_types.FloatTensorType([1])
        types = [("x", data_types.DictionaryType(*kinds))]
        return skl2onnx.to_onnx(model, initial_types=types).SerializeToString(), x[-1]
    if x.dtype.kind in "OU":
        options["initial_types"] = [("x", data_types.StringTensorType([None, *x.shape[1:]]))]
    if x.ndim == 1:
        # ONNX Runtime's default locale is often not installed.
        options["options"] = {type(model[0]): {"locale": "C.UTF-8"}}
    return skl2onnx.to_onnx(model, x[:1], **options).SerializeToString(), x[FITTED:]


def boosted_case(convert: Any, model: Any, target: str, x: Any = HOLES, **fitting: Any) -> Case:
    model.fit(x[:FITTED], TARGETS[target][:FITTED], **fitting)
    types = [("x", FloatTensorType([None, x.shape[1]]))]
    return convert(model, initial_types=types).SerializeToString(), x[FITTED:]


def catboost_case(kind: Any, target: str) -> Case:
    model = kind(iterations=30, depth=4, verbose=0, allow_writing_files=False, thread_count=1)
    model.fit(HOLES[:FITTED], TARGETS[target][:FITTED])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        model.save_model(str(path), format="onnx")
        return path.read_bytes(), HOLES[FITTED:]


def estimators() -> Iterator[tuple[Any, str]]:
    """Each with its target."""
    for target in ["binary", "multi", "names"]:
        classifiers = [
            tree.DecisionTreeClassifier(),
            ensemble.RandomForestClassifier(20),
            ensemble.ExtraTreesClassifier(20),
            ensemble.GradientBoostingClassifier(n_estimators=20),
            ensemble.AdaBoostClassifier(n_estimators=5),
            ensemble.BaggingClassifier(n_estimators=3),
            linear_model.LogisticRegression(),
            linear_model.RidgeClassifier(),
            linear_model.SGDClassifier(loss="log_loss"),
            svm.LinearSVC(),
            svm.SVC(),
            svm.SVC(probability=True),
            svm.NuSVC(kernel="poly", coef0=1, probability=True),
            naive_bayes.GaussianNB(),
            discriminant_analysis.LinearDiscriminantAnalysis(),
        ]
        yield from ((model, target) for model in classifiers)
    regressors = [
        tree.DecisionTreeRegressor(),
        ensemble.RandomForestRegressor(20),
        ensemble.GradientBoostingRegressor(n_estimators=30),
        ensemble.AdaBoostRegressor(n_estimators=5),
        linear_model.LinearRegression(),
        linear_model.ElasticNet(0.01),
        linear_model.BayesianRidge(),
        svm.SVR(),
        svm.SVR(kernel="linear"),
        svm.NuSVR(kernel="sigmoid", gamma=0.02),
        svm.LinearSVR(),
        svm.OneClassSVM(),
        ensemble.IsolationForest(n_estimators=3),
        neighbors.KNeighborsRegressor(),
        cluster.KMeans(3),
    ]
    yield from ((model, "value") for model in regressors)
    yield ensemble.ExtraTreesRegressor(10), "values"
    yield linear_model.Ridge(), "values"
    yield neural_network.MLPClassifier(8, max_iter=20), "names"
    yield calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2), "multi"
    yield multiclass.OneVsRestClassifier(linear_model.LogisticRegression()), "multi"


def pipelines() -> Iterator[tuple[list[Any], Any]]:
    """The steps before a classifier, each list with its input."""
    yield [impute.SimpleImputer(), preprocessing.StandardScaler()], HOLES
    yield [preprocessing.RobustScaler(), decomposition.PCA(4)], X
    yield [preprocessing.Normalizer(), preprocessing.PolynomialFeatures()], X
    yield [preprocessing.Normalizer("max"), preprocessing.Binarizer()], X
    yield [preprocessing.KBinsDiscretizer(3, encode="onehot-dense")], X
    yield [preprocessing.OneHotEncoder(handle_unknown="ignore")], CODES
    yield [preprocessing.OneHotEncoder(handle_unknown="ignore")], WORDS.astype(object)
    yield [text.CountVectorizer()], TEXTS
    yield [text.TfidfVectorizer(ngram_range=(1, 2), stop_words=["the"])], TEXTS
    yield (
        [DictVectorizer()],
        [dict(zip(*row, strict=True)) for row in zip(WORDS.tolist(), X.tolist(), strict=True)],
    )


def cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    opsets = {"": 18, "ai.onnx.ml": 3}
    for model, target in estimators():
        yield f"{model} {target}", partial(sklearn_case, model, target, target_opset=opsets)
    for steps, x in pipelines():
        model = make_pipeline(*steps, linear_model.LogisticRegression())
        yield " ".join(map(str, steps)), partial(sklearn_case, model, "names", x)
    for name, x in [("float64", X.astype(np.float64)), ("int64", CODES), ("missing", HOLES)]:
        model = ensemble.RandomForestClassifier(15)
        yield f"{model} {name}", partial(sklearn_case, model, "multi", x)

    xgb = partial(boosted_case, onnxmltools.convert_xgboost)
    lgbm = partial(boosted_case, onnxmltools.convert_lightgbm)
    size = {"n_estimators": 25, "n_jobs": 1}
    for target in ["binary", "multi"]:
        yield f"XGBClassifier {target}", partial(xgb, xgboost.XGBClassifier(**size), target)
    for target in ["binary", "multi", "names"]:
        model = lightgbm.LGBMClassifier(verbose=-1, **size)
        yield f"LGBMClassifier {target}", partial(lgbm, model, target)
        yield f"CatBoost {target}", partial(catboost_case, catboost.CatBoostClassifier, target)
    yield "XGBRegressor", partial(xgb, xgboost.XGBRegressor(**size), "value")
    yield "CatBoostRegressor", partial(catboost_case, catboost.CatBoostRegressor, "value")
    model = lightgbm.LGBMRegressor(verbose=-1, min_data_per_group=5, cat_smooth=1, **size)
    yield "LGBMRegressor", partial(lgbm, model, "value")
    codes = CODES.astype(np.float32)
    yield (
        "LGBMRegressor categories",
        partial(lgbm, model, "value", codes, categorical_feature=[0, 1]),
    )


def difference(got: Any, want: Any) -> float:
    """Infinite if anything but floats differs."""
    if isinstance(want, list):
        if [list(row) for row in got] != [list(row) for row in want]:
            return np.inf
        got, want = (np.array([list(row.values()) for row in maps]) for maps in (got, want))
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return np.inf
    if want.dtype.kind != "f":
        return 0 if np.array_equal(got, want) else np.inf
    return float(np.nan_to_num(abs(got - want).max() / max(1, abs(want).max()), nan=np.inf))


def compare(model: bytes, x: Any, tier: str | None) -> float:
    options = onnxruntime.SessionOptions()
    # With more threads it adds the trees in another order, which decides ties.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    rival = onnxruntime.InferenceSession(model, options)
    providers = [("WebGpuExecutionProvider", {"tier": tier} if tier else {})]
    feed = {rival.get_inputs()[0].name: x}
    got = opweave.InferenceSession(model, providers=providers).run(None, feed)
    return max(map(difference, got, rival.run(None, feed)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="a part of the names of the models to run")
    parser.add_argument("--tier")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    verdicts = []
    for name, fit in cases():
        if args.only not in name:
            continue
        np.random.seed(0)  # noqa: NPY002 (scikit-learn draws from this generator)
        try:
            error = compare(*fit(), args.tier)
            verdict = f"{error:.1e}"
        except Exception as failure:
            error, verdict = np.inf, f"{type(failure).__module__}: {failure!s:.300}"
        verdicts.append(error <= TOLERANCE)
        print("ok   " if verdicts[-1] else "WRONG", name, verdict, flush=True)
    print(f"{sum(verdicts)} of {len(verdicts)} models agree")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
