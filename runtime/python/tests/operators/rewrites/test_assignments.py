"""Assignments to slices as PyTorch spells them, and what only looks like one."""

import numpy as np
import pytest
from case import Case

from differential import TIERS, assert_same, check_model, draw, open_session, profile


def whole(graph, x, axis):
    return graph.Range(0, graph.size(x, axis), 1)


def assign(graph, x, indices, values, **attributes):
    """`x[indices] = values`, with a vector for each of the leading axes."""
    rank = len(indices)
    spread = [graph.Reshape(it, [-1] + [1] * (rank - 1 - axis)) for axis, it in enumerate(indices)]
    grid = spread[0]
    for other in spread[1:]:
        grid = graph.Add(grid, other)
    parts = [graph.Unsqueeze(graph.Expand(it, graph.Shape(grid)), [-1]) for it in spread]
    y = graph.ScatterND(x, graph.Concat(*parts, axis=-1), values, **attributes)
    return graph.model({"y": y})


def inverts(model, feed):
    return any(step["shader"] == "invert" for step in profile(model, feed))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, bool])
@pytest.mark.parametrize("chosen", [[0], [-1], [4, 1, -3], []])
@pytest.mark.parametrize(("axis", "depth"), [(0, 2), (1, 2), (1, 3), (2, 3)])
def test_slices_along_one_axis(axis, depth, chosen, dtype):
    graph, shape = Case(dtype), [-5, 6, -7]
    x = graph.fed(*shape)
    indices = [whole(graph, x, other) for other in range(depth)]
    indices[axis], shape[axis] = np.array(chosen, np.int64), len(chosen)
    model = assign(graph, x, indices, graph.fed(*shape))
    want = graph.feed[x].copy()
    want[(slice(None),) * axis + (chosen,)] = graph.feed["x1"]
    check_model(model, graph.feed, [want])
    assert not inverts(model, graph.feed)


def test_one_session_takes_other_sizes_and_indices():
    graph = Case()
    x, chosen, values = graph.fed(-1, -1), graph.fed(-1, dtype=np.int64), graph.fed(-1, -1)
    model = assign(graph, x, [whole(graph, x, 0), chosen], values)
    for tier in TIERS:
        session = open_session(model, tier)
        for rows, columns, picks in [(5, 9, [8]), (6, 11, [2]), (7, 300, [3, -1, 3]), (0, 2, [1])]:
            old, new = draw(graph.rng, (rows, columns)), draw(graph.rng, (rows, len(picks)))
            got = session.run(None, {x: old, chosen: np.array(picks), values: new})
            old[:, picks] = new
            assert_same(got, [old])


@pytest.mark.parametrize("chosen", [[7], [-8], [0, 7]])
@pytest.mark.parametrize("is_fed", [False, True])
def test_an_index_out_of_range_is_refused(is_fed, chosen):
    graph = Case()
    x = graph.fed(-5, -7)
    index = graph.fed(-len(chosen), dtype=np.int64, value=chosen) if is_fed else chosen
    model = assign(graph, x, [whole(graph, x, 0), index], graph.fed(-5, len(chosen)))
    with pytest.raises(Exception, match="out of range"):
        open_session(model).run(None, graph.feed)


@pytest.mark.parametrize(
    ("rows", "count", "attributes"),
    [
        (lambda graph, x: graph.Range(1, graph.size(x, 0), 1), 4, {}),
        (lambda graph, x: graph.Range(0, graph.size(x, 0), 2), 3, {}),
        (lambda graph, x: graph.Range(0, graph.size(x, 1), 1), 3, {}),
        (lambda graph, x: graph.Range(graph.Sub(graph.size(x, 0), 1), -1, -1), 5, {}),
        (lambda graph, x: whole(graph, x, 0), 5, {"reduction": "add"}),
    ],
)
def test_other_scatters_stay_what_they_are(rows, count, attributes):
    graph = Case()
    x = graph.fed(-5, -3)
    model = assign(graph, x, [rows(graph, x), [1]], graph.fed(-count, 1), **attributes)
    check_model(model, graph.feed)
