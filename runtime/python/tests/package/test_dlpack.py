"""Tensors to and from other libraries, through DLPack."""

import ctypes
import gc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper
from small_models import X, identity, open_model

import opweave
from opweave import OrtValue

# With the type's code in dlpack.h.
TYPES = [
    (np.float32, 2),
    (ml_dtypes.bfloat16, 4),
    (ml_dtypes.float8_e4m3fn, 10),
    (ml_dtypes.float8_e4m3fnuz, 11),
    (ml_dtypes.float8_e5m2, 12),
    (ml_dtypes.float8_e5m2fnuz, 13),
    (ml_dtypes.float8_e8m0fnu, 14),
]
POWERS = np.array([[0.5, 1, 2], [4, 8, 16]])


def code_and_bits(capsule):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    return tuple(ctypes.string_at(tensor + 20, 2))


@pytest.mark.parametrize(("dtype", "code"), TYPES)
@pytest.mark.parametrize("device", ["cpu", "webgpu"])
def test_a_value_goes_out_and_comes_back(dtype, code, device):
    array = POWERS.astype(dtype)
    value = OrtValue.ortvalue_from_numpy(array, device)
    assert code_and_bits(value.__dlpack__()) == (code, 8 * array.itemsize)
    for source in (value, value.__dlpack__(), value.__dlpack__(max_version=(1, 0))):
        back = OrtValue.from_dlpack(source).numpy()
        assert back.dtype == dtype
        assert_array_equal(back.astype(float), POWERS)
        assert np.shares_memory(back, array) == (device == "cpu")


def test_a_capsule_keeps_its_memory_and_serves_once():
    capsule = OrtValue.ortvalue_from_numpy(POWERS.astype(ml_dtypes.bfloat16)).__dlpack__()
    gc.collect()
    assert_array_equal(OrtValue.from_dlpack(capsule).numpy().astype(float), POWERS)
    for wrong in (capsule, [1, 2]):
        with pytest.raises(opweave.InvalidArgument, match="capsule that is unused"):
            OrtValue.from_dlpack(wrong)


def test_a_value_on_the_gpu_refuses_to_be_shared():
    value = OrtValue.ortvalue_from_numpy(X, "webgpu")
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(value, copy=False)
    with pytest.raises(ValueError, match="only as a copy"):
        np.asarray(value, copy=False)

    value = OrtValue.ortvalue_from_numpy(X)
    assert np.shares_memory(np.from_dlpack(value, copy=False), X)
    assert np.shares_memory(np.asarray(value, copy=False), X)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(value, np.float64, copy=False)


def test_bfloat16_passes_as_pytorch_passes_it():
    class Tensor:
        def __array__(self):
            raise TypeError("Got unsupported ScalarType BFloat16")

        def __dlpack__(self, **options):
            return value.__dlpack__(**options)

        def __dlpack_device__(self):
            return value.__dlpack_device__()

    session = open_model(identity(helper.make_tensor_type_proto(TensorProto.BFLOAT16, None)))
    bits = POWERS.astype(ml_dtypes.bfloat16).view(np.uint16)
    value = OrtValue.ortvalue_from_numpy_with_onnx_type(bits, TensorProto.BFLOAT16)
    (result,) = session.run_with_ort_values(None, {"x": value})
    assert_array_equal(OrtValue.from_dlpack(result._get_c_value()).numpy().astype(float), POWERS)
    assert_array_equal(session.run(None, {"x": Tensor()})[0].astype(float), POWERS)
