"""The generated table of element types, against the onnx package."""

import onnx

from opweave._element_types import BY_NUMBER


def test_every_type_of_onnx_has_its_name_and_its_dtype():
    expected = {
        number: (name.lower(), onnx.helper.tensor_dtype_to_np_dtype(number))
        for name, number in onnx.TensorProto.DataType.items()
        if number != onnx.TensorProto.UNDEFINED
    }
    assert {number: (it.name, it.dtype) for number, it in BY_NUMBER.items()} == expected
