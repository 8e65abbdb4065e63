"""A NaN among the operands of attention reaches the results that it does step by step."""

import numpy as np
import pytest

from differential import check, check_model, draw, parse

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SCORES = "t = Transpose<perm = [0, 1, 3, 2]>(k) s = MatMul(q, t) m = Add(s, mask) p = Softmax(m)"
PLAIN = f"{SCORES} y = MatMul(p, v)"
GUARDED = f"{SCORES} unseen = IsNaN(p) w = Where(unseen, zero, p) y = MatMul(w, v)"


def step_by_step(feed, is_guarded):
    q, k, v, mask = (x.astype(np.float64) for x in feed.values())
    scores = np.einsum("bhqd,bhkd->bhqk", q, k) + mask
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    weights = powers / powers.sum(-1, keepdims=True)
    weights = np.where(np.isnan(weights) & is_guarded, 0, weights)
    return np.einsum("bhqk,bhkd->bhqd", weights, v).astype(feed["v"].dtype)


@pytest.mark.parametrize("text", [PLAIN, GUARDED], ids=["plain", "guarded"])
@pytest.mark.parametrize(
    ("queries", "keys", "size", "dtype"),
    [
        (3, 5, 8, "float32"),
        (3, 600, 8, "float32"),
        (520, 37, 8, "float32"),
        (3, 1, 8, "float32"),
        (3, 1, 3, "float32"),
        (3, 5, 3, "float32"),
        (20, 1, 8, "float32"),
        (20, 70, 40, "float32"),
        (40, 70, 40, "float16"),
    ],
)
def test_nan_reaches_the_output(queries, keys, size, dtype, text):
    rng = np.random.default_rng(0)
    q, k, v = (draw(rng, (1, 6, length, size), dtype) / 2 for length in [queries, keys, keys])
    mask = np.zeros((queries, keys), dtype)
    mask[1] = -np.inf
    # Head 0 has no fault but the query that sees no key.
    v[0, 1, -1, -1] = np.nan
    q[0, 2, 0, 0] = np.nan
    k[0, 3, -1, 0] = v[0, 3, -1, 1] = np.nan
    k[0, 4, -1, 0], v[0, 4, 0, -1] = np.nan, np.inf
    q[0, 5, 2, 0] = np.inf
    feed = {"q": q, "k": k, "v": v, "mask": mask}
    model = parse(text, feed, constants={"zero": np.zeros((), dtype)})
    check_model(model, feed, [step_by_step(feed, text == GUARDED)])


@pytest.mark.parametrize("size", [3, 8])
def test_the_operator_over_one_key_shows_a_nan_score(size):
    q, k, v = np.ones((3, 1, 2, 1, size), np.float32)
    k[0, 0, 0, 0] = np.nan
    check("Attention", [q, k, v], expected=[v * k[..., :1]])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("op", "finite"), [("Softmax", 1), ("LogSoftmax", 0)])
def test_a_softmax_of_one_element_is_nan_unless_that_is_finite(op, finite, dtype):
    x = np.array([[5], [np.nan], [np.inf], [-np.inf]], dtype)
    check(op, [x], expected=[np.where(np.isfinite(x), finite, np.nan).astype(dtype)])


@pytest.mark.parametrize(("op", "function"), [("Sub", np.subtract), ("Div", np.divide)])
def test_a_fused_value_does_not_cancel_itself(op, function):
    feed = {"x": np.float32([2, 0, np.inf, np.nan])}
    check_model(parse(f"a = Abs(x) y = {op}(a, a)", feed), feed, [function(feed["x"], feed["x"])])
