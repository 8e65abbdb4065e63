"""`IOBinding` and `OrtValue`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper
from small_models import BIAS, X, affine, model, open_model, tensor

import opweave
from opweave import OrtValue

DEVICES = ["cpu", "webgpu"]
WEBGPU, CPU = "WebGpuExecutionProvider", "CPUExecutionProvider"


def run_sum(session, value, device="cpu"):
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_output("sum", device)
    session.run_with_iobinding(binding)
    return binding.get_outputs()[0]


@pytest.mark.parametrize("device", DEVICES)
def test_a_value_describes_itself(device):
    value = OrtValue.ortvalue_from_numpy(X.T, device, 0)
    assert (value.device_name(), value.shape()) == (device, [3, 2])
    assert (value.data_type(), value.element_type()) == ("tensor(float)", TensorProto.FLOAT)
    assert (value.is_tensor(), value.has_value(), value.tensor_size_in_bytes()) == (True, True, 24)
    for array in (value.numpy(), np.asarray(value), np.from_dlpack(value)):
        assert_array_equal(array, X.T, strict=True)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, np.int64])
@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_a_value_comes_back_from_the_gpu(dtype, shape):
    array = np.ones(shape, dtype)
    assert_array_equal(OrtValue.ortvalue_from_numpy(array, "webgpu").numpy(), array, strict=True)


def test_a_cache_grows_on_the_gpu_and_earlier_ones_stay_as_they_were():
    node = helper.make_node("Concat", ["past", "new"], ["present"], axis=0)
    session = open_model(model([node], [tensor("past"), tensor("new")], [tensor("present")]))

    def append(past, row):
        binding = opweave.IOBinding(session)
        binding.bind_ortvalue_input("past", past)
        binding.bind_cpu_input("new", row[None])
        binding.bind_output("present", "webgpu")
        session.run_with_iobinding(binding)
        return binding.get_outputs()[0]

    rows = np.arange(20, dtype=np.float32).reshape(5, 4)
    caches = [OrtValue.ortvalue_from_numpy(rows[:0])]
    for row in rows:
        caches.append(append(caches[-1], row))
    branch = append(caches[2], rows[4])

    assert {cache.device_name() for cache in caches[1:]} == {"webgpu"}
    assert_array_equal(branch.numpy(), rows[[0, 1, 4]])
    for length, cache in enumerate(caches):
        assert_array_equal(cache.numpy(), rows[:length])


def test_outputs_come_in_the_order_bound_and_inputs_are_read_at_each_run(session):
    x, binding = X.copy(), session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("product", "webgpu")
    binding.bind_output("sum")
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        assert [value.device_name() for value in binding.get_outputs()] == ["webgpu", "cpu"]
        assert_array_equal(binding.copy_outputs_to_cpu(), [x * BIAS, x + BIAS])
    binding.clear_binding_outputs()
    with pytest.raises(opweave.InvalidArgument, match="no output is bound"):
        session.run_with_iobinding(binding)


def bind_array(binding, name, array):
    binding.bind_cpu_input(name, array)


def bind_value(binding, name, array):
    binding.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(array))


def bind_address(binding, name, array):
    binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)


def subtraction(providers):
    node = helper.make_node("Sub", ["a", "b"], ["y"])
    proto = model([node], [tensor("a"), tensor("b")], [tensor("y")])
    session = open_model(proto, providers=providers)
    binding = session.io_binding()
    binding.bind_output("y")

    def run():
        session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()[0].item()

    return binding, run


@pytest.mark.parametrize("bind", [bind_array, bind_value, bind_address])
@pytest.mark.parametrize(("providers", "difference"), [([WEBGPU], 2), (None, 2), ([CPU], 0)])
def test_one_array_serves_two_inputs_in_turn_as_in_onnxruntime(bind, providers, difference):
    binding, run = subtraction(providers)
    scratch = np.empty(1, np.float32)
    for name, value in [("a", 5), ("b", 3)]:
        scratch[:] = value
        bind(binding, name, scratch)
    assert run() == difference


@pytest.mark.parametrize("bind", [bind_array, bind_value, bind_address])
@pytest.mark.parametrize(("providers", "difference"), [([WEBGPU], 2), (None, 6), ([CPU], 6)])
def test_only_a_gpu_provider_copies_an_input_as_it_is_bound(bind, providers, difference):
    binding, run = subtraction(providers)
    both = np.array([5, 3], np.float32)
    bind(binding, "a", both[:1])
    bind(binding, "b", both[1:])
    both[0] = 9
    assert run() == difference


@pytest.mark.parametrize("device", DEVICES)
def test_binds_by_data_ptr(session, device):
    x = OrtValue.ortvalue_from_numpy(X, device)
    y = OrtValue.ortvalue_from_shape_and_type(X.shape, np.float32, device)
    binding = session.io_binding()
    binding.bind_input("x", device, 0, np.float32, X.shape, x.data_ptr())
    binding.bind_output("sum", device, 0, TensorProto.FLOAT, X.shape, y.data_ptr())
    session.run_with_iobinding(binding)
    assert_array_equal(y.numpy(), X + BIAS)


@pytest.mark.parametrize("device", DEVICES)
def test_fixed_values_serve_many_runs(session, device):
    x, y = (OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32, device) for _ in range(2))
    binding, result = session.io_binding(), np.empty_like(X)
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("sum", y)
    for array in (X, -X):
        x.update_inplace(array)
        session.run_with_iobinding(binding)
        opweave.copy_tensors([y], [OrtValue.ortvalue_from_numpy(result)])
        assert_array_equal(result, array + BIAS)
    binding.bind_cpu_input("x", X[:1])
    with pytest.raises(opweave.InvalidArgument, match=r"expected float32\[2, 3\], got float32\[1"):
        session.run_with_iobinding(binding)


def test_outputs_on_the_gpu_can_be_waited_for(session):
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("sum", "webgpu")
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    assert_array_equal(binding.get_outputs()[0].numpy(), X + BIAS)


def test_run_takes_values_too(session):
    x = OrtValue.ortvalue_from_numpy(X, "webgpu")
    assert_array_equal(session.run(["sum"], {"x": x})[0], X + BIAS)
    assert_array_equal(session.run_with_ort_values(["sum"], {"x": x})[0].numpy(), X + BIAS)


def test_sessions_share_one_device_whatever_their_providers(session):
    other = open_model(affine(), providers=["CPUExecutionProvider"])
    between = run_sum(other, OrtValue.ortvalue_from_numpy(X), "webgpu")
    del other
    assert_array_equal(run_sum(session, between).numpy(), X + 2 * BIAS)


def test_a_session_on_another_device_makes_values_of_its_own():
    session = open_model(affine(), providers=[("WebGpuExecutionProvider", {"tier": "baseline"})])
    foreign = OrtValue.ortvalue_from_numpy(X, "webgpu")
    with pytest.raises(opweave.InvalidArgument, match="on another device"):
        run_sum(session, foreign)
    own = session.create_ortvalue_from_shape_and_type(X.shape, np.float32, "webgpu")
    own.update_inplace(foreign)
    assert_array_equal(run_sum(session, own).numpy(), X + BIAS)


def test_refuses_other_devices_and_stale_handles(session):
    binding = session.io_binding()
    with pytest.raises(opweave.InvalidArgument, match='"cpu" or "webgpu", got "cuda"'):
        binding.bind_output("sum", "cuda")
    stale = OrtValue.ortvalue_from_numpy(X, "webgpu").data_ptr()
    with pytest.raises(opweave.InvalidArgument, match="live webgpu OrtValue"):
        binding.bind_input("x", "webgpu", 0, np.float32, X.shape, stale)
