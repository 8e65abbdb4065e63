"""Ensembles of trees, against ONNX Runtime and against exact comparisons."""

import operator

import numpy as np
import pytest
from onnx import helper, numpy_helper

from differential import check_model, make_model, open_session, run

MODES = {
    "BRANCH_LEQ": operator.le,
    "BRANCH_LT": operator.lt,
    "BRANCH_GTE": operator.ge,
    "BRANCH_GT": operator.gt,
    "BRANCH_EQ": operator.eq,
    "BRANCH_NEQ": operator.ne,
}
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"]


def model_of(op, x, opset=3, **attributes):
    outputs = ["label", "y"] if op.endswith("Classifier") else ["y"]
    node = helper.make_node(op, ["x"], outputs, domain="ai.onnx.ml", **attributes)
    model = make_model([node], {"x": x}, outputs)
    next(it for it in model.opset_import if it.domain).version = opset
    return model


def forest(prefix, targets, trees=7, depth=3, lowest=-1.0, every_target=False):
    """Complete trees of all modes. Weights are eighths, so that scores tie and add exactly."""
    rng, size = np.random.default_rng(0), 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    is_leaf = node >= size // 2
    voters = np.repeat(np.flatnonzero(is_leaf), len(targets) if every_target else 1)
    ids = np.resize(targets, len(voters)) if every_target else rng.choice(targets, len(voters))
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_modes": np.where(is_leaf, "LEAF", rng.choice(list(MODES), len(node))),
        "nodes_featureids": rng.integers(4, size=len(node)),
        "nodes_values": rng.integers(-4, 4, len(node)) / 2,
        "nodes_missing_value_tracks_true": rng.integers(2, size=len(node)),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
        f"{prefix}_treeids": tree[voters],
        f"{prefix}_nodeids": node[voters],
        f"{prefix}_ids": ids,
        f"{prefix}_weights": rng.integers(lowest * 2, 2 + (lowest < 0), len(voters)) / 8,
    }
    return {name: values.tolist() for name, values in lists.items()}


def rows(count=100, dtype=np.float32):
    x = np.random.default_rng(1).integers(-5, 5, (count, 5)) / 2
    return (np.where(x == -2.5, np.nan, x) if np.dtype(dtype).kind == "f" else x).astype(dtype)


def compare(op, x, **attributes):
    check_model(model_of(op, x, **attributes), {"x": x})


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("targets", [1, 6])
def test_regressors_join_votes(aggregate, targets):
    fields = {"n_targets": targets, "base_values": [0.25] * targets, "post_transform": "LOGISTIC"}
    trees = forest("target", range(targets))
    compare("TreeEnsembleRegressor", rows(), aggregate_function=aggregate, **fields, **trees)


def test_probit():
    trees = forest("target", [0], trees=3)
    fields = {"n_targets": 1, "base_values": [0.45], "aggregate_function": "AVERAGE"}
    compare("TreeEnsembleRegressor", rows(), post_transform="PROBIT", **fields, **trees)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int32])
@pytest.mark.parametrize("count", [0, 1, 100])
def test_classifiers_take_any_rows(dtype, count):
    trees = forest("class", range(5), trees=3)
    compare(
        "TreeEnsembleClassifier", rows(count, dtype), classlabels_strings=list("cabed"), **trees
    )


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_many_classes(transform):
    fields = {"classlabels_int64s": [7, 3, 5], "base_values": [0.0, 0.125, 0.5]}
    trees = forest("class", range(3), every_target=True)
    compare("TreeEnsembleClassifier", rows(), post_transform=transform, **fields, **trees)


@pytest.mark.parametrize("voted", [[0], [1], [0, 1]])
@pytest.mark.parametrize("lowest", [-1, 0])
@pytest.mark.parametrize("base", [[], [0.125], [0.125, 0.25]])
@pytest.mark.parametrize("transform", TRANSFORMS[:3])
def test_two_classes_follow_onnxruntime(voted, lowest, base, transform):
    trees = forest("class", voted, lowest=lowest, every_target=True)
    fields = {"classlabels_strings": ["no", "yes"], "base_values": base or None}
    compare("TreeEnsembleClassifier", rows(), post_transform=transform, **fields, **trees)


def stumps(modes, thresholds, **fields):
    """Score `i` is 1 where branch `i` holds."""
    count = len(modes)
    attributes = {
        "n_targets": count,
        "tree_roots": range(count),
        "nodes_modes": numpy_helper.from_array(np.uint8(modes)),
        "nodes_splits": numpy_helper.from_array(thresholds),
        "nodes_featureids": [0] * count,
        "nodes_truenodeids": range(count),
        "nodes_falsenodeids": [count] * count,
        "nodes_trueleafs": [1] * count,
        "nodes_falseleafs": [1] * count,
        "leaf_targetids": [*range(count), 0],
        "leaf_weights": numpy_helper.from_array(np.array([1] * count + [0], thresholds.dtype)),
    }
    return attributes | fields


@pytest.mark.parametrize("dtype", ["e", "f", "d"])
@pytest.mark.parametrize("threshold_type", ["f", "d"])
def test_comparisons_are_exact(dtype, threshold_type):
    edges = [0.0, 5e-324, 1e-45, 3e-45, 1e-39, 6e-8, 0.1, 1.0, 1 + 1e-12, 3.4e38, 1e300, np.inf]
    edges = np.array([*edges, *np.negative(edges), np.nan])
    with np.errstate(over="ignore"):
        thresholds, x = edges.astype(threshold_type), edges.astype(dtype)
        x = np.concatenate([x, np.nextafter(x, x.dtype.type(9)), np.nextafter(x, x.dtype.type(-9))])
    x, modes = x[:, None], np.repeat(range(6), len(edges))
    model = model_of("TreeEnsemble", x, 5, **stumps(modes, np.tile(thresholds, 6)))
    want = np.hstack([holds(x.astype("d"), thresholds.astype("d")) for holds in MODES.values()])
    check_model(model, {"x": x}, [want.astype(dtype)])


def test_integers_are_rounded_to_the_type_of_the_thresholds():
    x = np.int64([[2**24], [2**24 + 1], [2**24 + 2], [2**62]])
    trees = forest("target", [0], trees=1, depth=1) | {"target_weights": [1.0, 0.0]}
    trees |= {"nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_featureids": [0] * 3}
    for dtype, want in [("f", [1, 1, 0, 0]), ("d", [1, 0, 0, 0])]:
        values = numpy_helper.from_array(np.full(3, 2**24, dtype))
        trees |= {"nodes_values": None, "nodes_values_as_tensor": values}
        model = model_of("TreeEnsembleRegressor", x, n_targets=1, **trees)
        check_model(model, {"x": x}, [np.float32(want)[:, None]])


def test_sets():
    members = np.float32([3, 1, 1, -0.0, 2, 9, np.nan, np.nan, *range(0, 40, 3), np.nan])
    fields = {
        "membership_values": numpy_helper.from_array(members),
        "nodes_missing_value_tracks_true": [1, 1, 0],
    }
    x = np.float32([*np.arange(-2, 45, 0.5), np.nan])[:, None]
    model = model_of("TreeEnsemble", x, 5, **stumps([6] * 3, np.zeros(3, "f"), **fields))
    sets = [[0, 1, 2, 3, 9], [], range(0, 40, 3)]
    want = np.hstack([np.isin(x, each) for each in sets]) | (np.isnan(x) & [True, True, False])
    check_model(model, {"x": x}, [want.astype("f")])


@pytest.mark.parametrize(("trees", "count"), [(16_000, 3), (16_000, 130), (40, 70_000)])
def test_large_jobs_miss_no_tree(trees, count):
    attributes = forest("target", [0], trees=trees, depth=1)
    compare("TreeEnsembleRegressor", rows(count), n_targets=1, **attributes)


def test_one_session_takes_any_number_of_rows():
    trees = forest("class", range(3))
    model = model_of("TreeEnsembleClassifier", rows(), classlabels_int64s=[4, 5, 6], **trees)
    session, whole = open_session(model), run(model, {"x": rows()})
    for count in [70, 71, 3, 70, 0, 100]:
        for got, want in zip(session.run(None, {"x": rows()[:count]}), whole, strict=True):
            np.testing.assert_array_equal(got, want[:count])


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("nodes_truenodeids", 1, 0, "a cycle through node 0 of tree 0"),
        ("nodes_falsenodeids", 17, 2, "a cycle through node 2 of tree 1"),
        ("nodes_truenodeids", 2, 15, "child 15 of node 2 of tree 0 is out of range"),
        ("nodes_featureids", 0, -1, "no feature -1"),
        ("nodes_nodeids", 3, 4, "node 4 of tree 0 is listed twice"),
        ("target_ids", 0, 1, "score 1, but there are 1"),
        ("target_nodeids", 0, 99, "node 99 of tree 0, which is missing"),
    ],
)
def test_broken_trees_are_refused_at_load(name, place, value, message):
    trees = forest("target", [0])
    trees[name][place] = value
    with pytest.raises(Exception, match=message):
        open_session(model_of("TreeEnsembleRegressor", rows(), n_targets=1, **trees))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"nodes_trueleafs": [0]}, "a cycle through node 0"),
        ({"nodes_falsenodeids": [2]}, "a child: 2 is out of range for 2 leaves"),
        ({"tree_roots": [-1]}, "a root: -1 is out of range"),
        ({"nodes_featureids": [0, 0]}, "nodes_featureids has 2 items, not 1"),
    ],
)
def test_broken_trees_of_opset_5_are_refused_at_load(fields, message):
    with pytest.raises(Exception, match=message):
        open_session(model_of("TreeEnsemble", rows(), 5, **stumps([0], np.ones(1, "f"), **fields)))


def test_rows_that_lack_a_feature_are_refused():
    model = model_of("TreeEnsembleRegressor", rows(), n_targets=1, **forest("target", [0]))
    with pytest.raises(Exception, match="the trees read 4 features"):
        run(model, {"x": rows()[:, :3]})
