"""The options that change what a session computes, or on which device."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from small_models import BIAS, X, affine, open_model, options_with

import opweave
from opweave import OrtValue

WEBGPU, CPU = "WebGpuExecutionProvider", "CPUExecutionProvider"
FOLDER = "session.model_external_initializers_file_folder_path"


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18, "my": 1]> {text}')


def added(session):
    return session.run(["sum"], {"x": X})[0] - X


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(affine(), path, save_as_external_data=True, location="data", size_threshold=0)
    return path


def test_external_data_comes_from_the_folder_that_is_named(external, tmp_path):
    (folder := tmp_path / "other").mkdir()
    (folder / "data").write_bytes((-BIAS).tobytes())
    for model in (external, external.read_bytes()):
        session = opweave.InferenceSession(model, options_with({FOLDER: str(folder)}))
        assert_array_equal(added(session)[0], -BIAS)


def test_a_data_file_comes_from_memory(external):
    options = opweave.SessionOptions()
    options.add_external_initializers_from_files_in_memory(["data"], [-BIAS], [BIAS.nbytes])
    assert_array_equal(added(opweave.InferenceSession(external, options))[0], -BIAS)
    with pytest.raises(opweave.InvalidArgument, match="has 12 bytes, not 13"):
        options.add_external_initializers_from_files_in_memory(["more"], [BIAS], [13])


def test_a_replaced_initializer_is_copied_and_needs_no_file(external, tmp_path):
    (tmp_path / "data").unlink()
    options, bias = opweave.SessionOptions(), -BIAS
    options.add_external_initializers(["bias"], [OrtValue.ortvalue_from_numpy(bias)])
    session = opweave.InferenceSession(external, options)
    bias[:] = 0
    assert_array_equal(added(session)[0], -BIAS)


def test_an_initializer_of_a_subgraph_is_replaced():
    model = parse("""g (bool c) => (float[1] y) { y = If(c) <
        then_branch = t () => (float[1] p) <float[1] w = {1}> { p = Neg(w) },
        else_branch = e () => (float[1] q) <float[1] v = {2}> { q = Neg(v) }> }""")
    options = opweave.SessionOptions()
    options.add_initializer("w", OrtValue.ortvalue_from_numpy(np.float32([7])))
    assert open_model(model, options).run(None, {"c": np.array(True)}) == [-7]


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("bias", BIAS[:2], r"is float32\[3\], and cannot be replaced by float32\[2\]"),
        ("bias", np.float64(BIAS), "cannot be replaced by float64"),
        ("bais", BIAS, 'no initializer "bais"'),
    ],
)
def test_a_replacement_must_fit(name, array, message):
    options = opweave.SessionOptions()
    options.add_external_initializers([name], [OrtValue.ortvalue_from_numpy(array)])
    with pytest.raises(opweave.InvalidArgument, match=message):
        open_model(affine(), options)


def test_a_shared_initializer_that_the_model_lacks_is_a_warning(capfd):
    options = opweave.SessionOptions()
    options.add_initializer("other", OrtValue.ortvalue_from_numpy(-BIAS))
    assert_array_equal(added(open_model(affine(), options))[0], BIAS)
    assert 'no initializer "other"' in capfd.readouterr().err


@pytest.mark.parametrize(
    ("key", "refused", "harmless"),
    [
        ("session.gqa_value_layout", "BNHS", "BNSH"),
        ("optimization.enable_gelu_approximation", "1", "0"),
        ("ep.context_enable", "1", "0"),
        ("session.save_model_format", "ORT", "ONNX"),
    ],
)
def test_an_entry_that_cannot_be_honoured_is_refused(key, refused, harmless):
    open_model(affine(), options_with({key: harmless}))
    with pytest.raises(opweave.NotImplemented, match=f'"{key}" = "{refused}": '):
        open_model(affine(), options_with({key: refused}))


@pytest.mark.parametrize(
    ("key", "nearest"),
    [
        ("opweave.float16_product", "opweave.float16_products"),
        ("OpWeave.float16_products", "opweave.float16_products"),
        ("opweave_float16_products", "opweave.float16_products"),
        ("opweave.limit.gpu_bytes", "opweave.limits.gpu_bytes"),
    ],
)
def test_an_unknown_entry_of_ours_offers_the_nearest(key, nearest):
    with pytest.raises(opweave.InvalidArgument, match=f'"{key}"; did you mean "{nearest}"'):
        open_model(affine(), options_with({key: "1"}))


def test_an_option_of_ours_is_refused_where_it_has_no_effect(session):
    with pytest.raises(opweave.InvalidArgument, match='"adaptor"; did you mean "adapter"'):
        open_model(affine(), providers=[(WEBGPU, {"adaptor": "0"})])
    with pytest.raises(opweave.InvalidArgument, match="give it as a config entry"):
        open_model(affine(), providers=[(WEBGPU, {"opweave.float16_products": "1"})])
    options = opweave.RunOptions()
    options.add_run_config_entry("opweave.float16_products", "1")
    with pytest.raises(opweave.InvalidArgument, match="belong to a session"):
        session.run(None, {"x": X}, options)


def test_other_settings_are_not_dropped_in_silence():
    with pytest.raises(opweave.NotImplemented, match="kvCacheQuantizationBits"):
        open_model(affine(), providers=[(WEBGPU, {"kvCacheQuantizationBits": 4})])
    with pytest.warns(UserWarning, match="subnormal"):
        open_model(affine(), options_with({"session.set_denormal_as_zero": "1"}))
    options = opweave.SessionOptions()
    options.set_load_cancellation_flag(True)
    with pytest.raises(opweave.Fail, match="cancelled"):
        open_model(affine(), options)


def test_a_model_that_needs_a_library_is_told_that_none_is_loaded():
    options = opweave.SessionOptions()
    options.register_custom_ops_library("libmine.so")
    assert_array_equal(added(open_model(affine(), options))[0], BIAS)
    with pytest.raises(opweave.NotImplemented, match=r"my Op .* cannot load .* libmine\.so"):
        open_model(parse("g (float[1] x) => (float[1] y) { y = my.Op(x) }"), options)


def test_a_seed_repeats_the_series_of_each_unseeded_node(monkeypatch):
    monkeypatch.setattr(opweave._options.environment, "seed", None)
    model = parse("""g (float[64] x) => (float[64] a, float[64] b, float[64] d, float[64] own)
        <float half = {0.5}, bool yes = {1}> {
        a = RandomUniformLike(x)  b = RandomUniformLike(x)  d = Dropout(x, half, yes)
        own = RandomUniformLike<seed = 3.0>(x) }""")

    def series(seed):
        opweave.set_seed(seed)
        session = open_model(model)
        return np.array([session.run(None, {"x": np.ones(64, np.float32)}) for _ in range(2)])

    first, other = series(-1), series(2)
    assert_array_equal(series(-1), first)
    assert (first == other).all(axis=(0, 2)).tolist() == [False, False, False, True]
    assert (first[0] != first[1]).any(axis=1).all()
    assert (first[:, 0] != first[:, 1]).any()


def test_outputs_without_a_type_get_onnxruntimes():
    model = parse("""g (float[n, 1, h, 8] x) => (float[n, 2, h, 8] y)
        <float[2, 1, 1, 1] w = {1, 2}> {
        c = Conv(x, w)  y = Relu(c)  top = ArgMax<axis = 1>(c)  mean = GlobalAveragePool(c)
        shape = Shape(c) }""")
    for name in ("c", "top", "mean", "shape"):
        model.graph.output.add(name=name)
    theirs = onnxruntime.InferenceSession(model.SerializeToString()).get_outputs()
    for ours, expected in list(zip(open_model(model).get_outputs(), theirs, strict=True))[1:]:
        sizes = [size if isinstance(size, int) else None for size in expected.shape]
        assert (ours.type, ours.shape) == (expected.type, sizes)


def test_each_listed_device_can_be_chosen():
    devices = opweave.get_ep_devices()
    assert [devices[0].ep_name, devices[-1].ep_name] == [WEBGPU, CPU]
    for device in devices:
        options = opweave.SessionOptions()
        assert not options.has_providers()
        options.add_provider_for_devices([device], {"tier": "baseline"})
        session = open_model(affine(), options)
        assert session.get_providers()[0] == device.ep_name
        if device.ep_name == WEBGPU:
            assert session.get_device_info().adapter == device.device.metadata["Description"]
            assert session.get_device_info().tier == "baseline"
    with pytest.raises(opweave.InvalidArgument, match="one provider"):
        options.add_provider_for_devices(devices, {})


def test_a_policy_chooses_unless_a_provider_is_named():
    options = opweave.SessionOptions()
    for policy in opweave.OrtExecutionProviderDevicePolicy:
        options.set_provider_selection_policy(policy)
        first = open_model(affine(), options).get_providers()[0]
        assert first == (CPU if policy.name == "PREFER_CPU" else WEBGPU)
    options.set_provider_selection_policy_delegate(lambda devices, *_: devices[-1:])
    assert open_model(affine(), options).get_providers() == [CPU]
    assert open_model(affine(), options, [WEBGPU]).get_providers() == [WEBGPU, CPU]


def test_provider_libraries_are_registered_but_not_loaded(tmp_path):
    (library := tmp_path / "libonnxruntime_providers_webgpu.so").touch()
    opweave.register_execution_provider_library("mine", library)
    with pytest.raises(opweave.InvalidArgument, match="already registered"):
        opweave.register_execution_provider_library("mine", library)
    opweave.unregister_execution_provider_library("mine")
    with pytest.warns(UserWarning, match="cannot load the provider in libnpu"):
        opweave.register_execution_provider_library("mine", "libnpu.so")
    opweave.unregister_execution_provider_library("mine")


def test_the_inner_binding_takes_devices(session):
    gpu = opweave.OrtDevice.make("webgpu", 0)
    x = OrtValue.ortvalue_from_numpy(X, "webgpu")
    binding = opweave.SessionIOBinding(session._sess)
    binding.bind_input("x", gpu, np.float32, x.shape(), x.data_ptr())
    binding.bind_input("bias", -BIAS)
    binding.bind_output("sum", gpu)
    binding.bind_output("product", opweave.OrtDevice.make("cpu", 0))
    session._sess.run_with_iobinding(binding, None)
    assert [value.device_name() for value in binding.get_outputs()] == ["webgpu", "cpu"]
    assert_array_equal(binding.copy_outputs_to_cpu(), [X - BIAS, X * -BIAS])


def test_memory_info_places_a_value():
    kinds = opweave.OrtDeviceMemoryType
    infos = map(opweave.get_ep_devices()[0].memory_info, [kinds.DEFAULT, kinds.HOST_ACCESSIBLE])
    values = [OrtValue.ortvalue_from_shape_and_type([2], np.float32, memory_info=i) for i in infos]
    assert [value.device_name() for value in values] == ["webgpu", "cpu"]


def test_a_program_for_cuda_keeps_its_values_on_the_gpu():
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session = open_model(affine(), providers=[("CUDAExecutionProvider", {"device_id": 0})])
    value, binding = OrtValue.ortvalue_from_numpy(X, "cuda", 0), session.io_binding()
    for _ in range(2):
        binding.bind_input("x", "cuda", 0, np.float32, value.shape(), value.data_ptr())
        binding.bind_output("sum", "cuda")
        session.run_with_iobinding(binding)
        (value,) = binding.get_outputs()
        assert value.device_name() == "webgpu"
    assert_array_equal(value.numpy(), X + 2 * BIAS)
    with pytest.raises(opweave.InvalidArgument, match="library's GPU memory cannot be bound"):
        binding.bind_input("x", "cuda", 0, np.float32, X.shape, X.ctypes.data)


@pytest.mark.parametrize(
    "name",
    [
        "OrtAllocatorType",
        "OrtDeviceMemoryType",
        "OrtExecutionProviderDevicePolicy",
        "OrtHardwareDeviceType",
        "OrtMemType",
        "OrtMemoryInfoDeviceType",
    ],
)
def test_enums_of_devices_equal_onnxruntimes(name):
    theirs = {key: int(value) for key, value in getattr(onnxruntime, name).__members__.items()}
    assert dict(getattr(opweave, name).__members__) == theirs
