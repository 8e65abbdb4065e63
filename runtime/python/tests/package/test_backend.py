"""`opweave.backend`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from small_models import BIAS, X, affine, doubler

import opweave
from opweave import backend


def test_runs_a_model_on_a_list_a_dict_or_the_only_input():
    prepared = backend.prepare(affine())
    for inputs in ([X], {"x": X}, X):
        outputs = prepared.run(inputs)
        assert_array_equal(outputs[0], X + BIAS)
        assert_array_equal(outputs["product"], X * BIAS)
    with pytest.raises(opweave.InvalidArgument, match="expected 1 inputs"):
        backend.run_model(affine(), [X, X])


def test_runs_a_node_in_the_version_asked_for():
    node = helper.make_node("Unsqueeze", ["x"], ["y"], axes=[0])
    assert_array_equal(backend.run_node(node, [X], opset_version=11)[0], X[None], strict=True)
    node = helper.make_node("Unsqueeze", ["x", "axes"], ["y"])
    assert_array_equal(backend.run_node(node, [X, np.array([1])])[0], X[:, None], strict=True)


def test_says_what_it_can_run():
    model = doubler()
    assert backend.is_compatible(model)
    assert backend.supports_device("CPU")
    assert not backend.is_compatible(model, "CUDA:0")
    model.graph.node[0].op_type = "Sharpen"
    assert not backend.is_compatible(model)
