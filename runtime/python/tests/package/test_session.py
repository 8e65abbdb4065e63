"""`InferenceSession` and its options, beside ONNX Runtime's."""

import inspect

import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from small_models import BIAS, X, affine, open_model

import opweave

WEBGPU, CPU = "WebGpuExecutionProvider", "CPUExecutionProvider"


def describe(arguments):
    return [(argument.name, argument.type, argument.shape) for argument in arguments]


def test_opens_a_string_a_path_or_bytes(model_path):
    for source in (str(model_path), model_path, model_path.read_bytes()):
        session = opweave.InferenceSession(source)
        assert_array_equal(session.run(None, {"x": X})[0], X + BIAS)
        assert session._model_path == (None if isinstance(source, bytes) else str(model_path))
    with pytest.raises(TypeError, match="expected a path or bytes, got int"):
        opweave.InferenceSession(3)


def test_gives_the_outputs_that_are_named_in_their_order(session):
    for names in (None, []):
        assert_array_equal(session.run(names, {"x": X}), [X + BIAS, X * BIAS])
    assert_array_equal(session.run(("product", "sum"), {"x": X}), [X * BIAS, X + BIAS])
    assert_array_equal(session.run(output_names=["product"], input_feed={"x": X}), [X * BIAS])


def test_an_initializer_is_overridden_for_one_run(session):
    assert_array_equal(session.run(["sum"], {"x": X, "bias": -BIAS})[0], X - BIAS)
    assert_array_equal(session.run(["sum"], {"x": X})[0], X + BIAS)


def test_describes_inputs_and_outputs(session):
    assert describe(session.get_inputs()) == [("x", "tensor(float)", ["batch", 3])]
    assert describe(session.get_overridable_initializers()) == [("bias", "tensor(float)", [3])]
    assert describe(session.get_outputs()) == [
        ("sum", "tensor(float)", ["batch", 3]),
        ("product", "tensor(float)", [None, 3]),
    ]


def test_a_shape_is_the_callers_to_edit(session):
    shape = session.get_inputs()[0].shape
    shape[0] = 1
    assert session.get_inputs()[0].shape == ["batch", 3]


def test_metadata_equals_onnxruntimes():
    model = affine()
    model.producer_name, model.domain, model.model_version = "maker", "com.example", 7
    model.doc_string, model.graph.doc_string = "about the model", "about the graph"
    helper.set_model_props(model, {"character": "a\nb\n€", "empty": ""})
    ours = open_model(model).get_modelmeta()
    theirs = onnxruntime.InferenceSession(model.SerializeToString()).get_modelmeta()
    assert vars(ours) == {name: getattr(theirs, name) for name in dir(theirs) if name[0] != "_"}


@pytest.mark.parametrize("name", ["InferenceSession", "IOBinding", "OrtValue"])
def test_methods_take_onnxruntimes_arguments(name):
    def parameters(function):
        return [
            (parameter.name, parameter.default is parameter.empty)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and parameter.name != "memory_info"
        ]

    ours, theirs = getattr(opweave, name), getattr(onnxruntime, name)
    methods = [method for method in vars(ours) if method[0] != "_"]
    for method in methods + ["__init__"] * (name != "OrtValue"):
        assert parameters(getattr(ours, method)) == parameters(getattr(theirs, method)), method


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_onnxruntimes_attributes_and_defaults(name):
    ours, theirs = getattr(opweave, name)(), getattr(onnxruntime, name)()
    for attribute, _ in inspect.getmembers(type(theirs), lambda m: isinstance(m, property)):
        default = getattr(theirs, attribute)
        assert getattr(ours, attribute) == getattr(default, "value", default), attribute
        setattr(ours, attribute, getattr(ours, attribute))
    with pytest.raises(AttributeError):
        ours.misspelt = 1


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enums_equal_onnxruntimes(name):
    theirs = {key: int(value) for key, value in getattr(onnxruntime, name).__members__.items()}
    assert dict(getattr(opweave, name).__members__) == theirs


def test_config_entries_are_read_back():
    options, run_options = opweave.SessionOptions(), opweave.RunOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert run_options.get_run_config_entry("memory.enable_memory_arena_shrinkage") == "cpu:0"
    with pytest.raises(RuntimeError, match='no config entry "absent"'):
        options.get_session_config_entry("absent")


def test_session_options_that_have_an_effect():
    options = opweave.SessionOptions()
    options.graph_optimization_level = opweave.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_free_dimension_override_by_name("batch", 2)
    session = open_model(affine(), options)
    assert session.get_session_options() is options
    assert session.get_inputs()[0].shape == [2, 3]
    assert_array_equal(session.run(None, {"x": X})[0], X + BIAS)


def test_terminate_refuses_runs_while_it_is_set(session):
    options = opweave.RunOptions()
    options.terminate = True
    with pytest.raises(opweave.Fail, match="cancelled"):
        session.run(None, {"x": X}, options)
    options.terminate = False
    assert_array_equal(session.run(None, {"x": X}, options)[0], X + BIAS)


@pytest.mark.parametrize(
    ("providers", "options", "reported"),
    [
        (None, None, {WEBGPU: {}, CPU: {}}),
        ([CPU], None, {CPU: {}}),
        ([(CPU, {"arena_extend_strategy": 1})], None, {CPU: {"arena_extend_strategy": "1"}}),
        ([WEBGPU], [{"tier": "baseline"}], {WEBGPU: {"tier": "baseline"}, CPU: {}}),
    ],
)
def test_reports_the_providers_that_were_asked_for(providers, options, reported):
    session = open_model(affine(), providers=providers, provider_options=options)
    assert session.get_providers() == session._providers == list(reported)
    assert session.get_provider_options() == reported
    assert set(reported) <= set(opweave.get_available_providers())
    assert_array_equal(session.run(None, {"x": X})[0], X + BIAS)


def test_another_provider_is_a_warning_at_the_callers_line(model_path):
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider") as caught:
        session = opweave.InferenceSession(model_path, providers=["CUDAExecutionProvider", CPU])
    assert caught[0].filename == __file__
    assert session.get_providers() == [WEBGPU, CPU]


def test_a_refused_set_providers_changes_nothing():
    session = open_model(affine())
    session.set_providers([CPU])
    with pytest.raises(opweave.Fail, match='no adapter matches "no such GPU"'):
        session.set_providers([WEBGPU], [{"adapter": "no such GPU"}])
    with pytest.raises(opweave.InvalidArgument, match="baseline"):
        session.set_providers([WEBGPU], [{"tier": "fastest"}])
    with pytest.raises(ValueError, match="provider_options for 1 providers, got 2"):
        session.set_providers([CPU], [{}, {}])
    assert session.get_providers() == [CPU]
    assert_array_equal(session.run(None, {"x": X})[0], X + BIAS)
