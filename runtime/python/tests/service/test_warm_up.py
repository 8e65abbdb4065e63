"""`InferenceSession.warm_up`."""

import numpy as np
import pytest
from onnx import parser

import opweave

MODEL = """<ir_version: 10, opset_import: ["": 21]>
g (float[rows, 4] x) => (float[rows, 4] y) { y = RandomUniformLike<seed = 1.0>(x) }"""


def session():
    return opweave.InferenceSession(parser.parse_model(MODEL).SerializeToString())


def test_a_seeded_series_starts_after_it():
    feed, fresh, warm = {"x": np.ones((2, 4), np.float32)}, session(), session()
    warm.warm_up(feed, {"rows": range(1, 4)})
    np.testing.assert_array_equal(warm.run(None, feed), fresh.run(None, feed))


def test_a_name_that_no_size_has_is_refused():
    with pytest.raises(opweave.InvalidArgument, match=r'"batch"; the named sizes are \["rows"\]'):
        session().warm_up({"x": np.ones((2, 4), np.float32)}, {"batch": [1]})
