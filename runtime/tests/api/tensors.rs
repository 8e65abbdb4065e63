//! Making tensors and reading them.

use std::fmt::Debug;

use opweave::{DataLocation, DataType, Device, Element, ErrorKind, Result, Tensor, bf16, f16};

use crate::models::{assert_invalid, rows};
use crate::onnx;

fn round_trip<T: Element + PartialEq + Debug>(values: [T; 3]) -> Result<()> {
    let tensor = Tensor::from_slice([3, 1], &values)?;
    assert_eq!((tensor.dtype(), tensor.shape(), tensor.len()), (T::DTYPE, &[3, 1][..], 3));
    let of_bytes = Tensor::from_bytes(T::DTYPE, [3], tensor.clone().into_bytes()?)?;
    assert_eq!(of_bytes.as_slice::<T>()?, values);
    assert_eq!(tensor.to_device(&Device::shared()?)?.to_host()?.as_slice::<T>()?, values);
    Ok(())
}

#[test]
fn elements_survive_bytes_and_the_device() -> Result<()> {
    round_trip([f32::MIN, f32::INFINITY, 0.1])?;
    round_trip([f16::MIN, f16::EPSILON, f16::ONE])?;
    round_trip([bf16::MIN, bf16::EPSILON, bf16::ONE])?;
    round_trip([i64::MIN, -1, i64::MAX])?;
    round_trip([i32::MIN, -1, i32::MAX])?;
    round_trip([0_u8, 1, 255])?;
    round_trip([true, false, true])
}

#[test]
fn a_vector_is_not_copied() -> Result<()> {
    let values = vec![1.0_f32; 4];
    let address = values.as_ptr();
    assert_eq!(Tensor::from_vec([4], values)?.as_slice::<f32>()?.as_ptr(), address);
    Ok(())
}

#[test]
fn misaligned_bytes_are_readable() -> Result<()> {
    let bytes = bytes::Bytes::from([vec![0], onnx::floats(&[1.5, 2.5])].concat()).slice(1..);
    assert_eq!(Tensor::from_bytes(DataType::Float32, [2], bytes)?.as_slice::<f32>()?, [1.5, 2.5]);
    Ok(())
}

#[test]
fn scalars_and_empty_tensors_are_tensors() -> Result<()> {
    assert_eq!(Tensor::from_slice([], &[7_i64])?.as_slice::<i64>()?, [7]);
    let empty = rows(0, 0.0).to_device(&Device::shared()?)?.to_host()?;
    assert!(empty.is_empty() && empty.as_slice::<f32>()?.is_empty());
    assert_eq!(empty.shape(), [0, 3]);
    Ok(())
}

#[test]
fn casts_truncate_and_unpack() -> Result<()> {
    let fractions = Tensor::from_vec([2], vec![-1.75_f32, 2.75])?;
    assert_eq!(fractions.cast(DataType::Int32)?.as_slice::<i32>()?, [-1, 2]);
    let packed = Tensor::from_bytes(DataType::Int4, [3], [0xf1, 0x07])?;
    assert_eq!(packed.cast(DataType::Int8)?.as_slice::<i8>()?, [1, -1, 7]);
    Ok(())
}

#[test]
fn reads_a_tensor_proto() -> Result<()> {
    let proto = onnx::tensor("t", DataType::Float32, &[1, 2], &onnx::floats(&[1.0, 2.0]));
    let tensor = Tensor::from_onnx(&proto.0)?;
    assert_eq!((tensor.shape(), tensor.as_slice()?), (&[1, 2][..], &[1.0_f32, 2.0][..]));
    assert_eq!(Tensor::from_onnx(&[0xff]).unwrap_err().kind(), ErrorKind::InvalidProtobuf);
    Ok(())
}

#[test]
fn data_must_fill_the_shape() {
    assert_invalid(Tensor::from_vec([2, 3], vec![0_i32; 5]), "shape [2, 3] has 6 elements, not 5");
    assert_invalid(Tensor::from_strings([2], vec![]), "has 2 elements, not 0");
    assert!(Tensor::from_bytes(DataType::Float32, [2], [0; 7]).is_err());
    // The product wraps around to 0.
    assert!(Tensor::from_vec([usize::MAX / 2 + 1, 2], Vec::<f32>::new()).is_err());
}

#[test]
fn reading_needs_the_right_type_and_place() -> Result<()> {
    let numbers = rows(1, 1.0);
    assert_invalid(numbers.as_slice::<i32>(), "holds float32, not int32");
    assert_invalid(numbers.as_strings(), "holds float32, not strings");
    assert_invalid(Tensor::from_bytes(DataType::Bool, [1], [2])?.as_slice::<bool>(), "0 nor 1");

    let on_device = numbers.to_device(&Device::shared()?)?;
    assert_eq!(on_device.location(), DataLocation::GpuBuffer);
    assert_invalid(on_device.as_slice::<f32>(), "call `to_host` first");
    assert_invalid(on_device.to_device(&Device::builder().open()?), "another device");

    let words = Tensor::from_strings([1], vec!["word".into()])?;
    assert_eq!(words.as_strings()?, ["word"]);
    assert_invalid(words.as_bytes(), "holds strings");
    assert_eq!(words.to_device(&Device::shared()?).unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}

#[cfg(feature = "ndarray")]
#[test]
fn arrays_of_any_memory_order_convert() -> Result<()> {
    let array = ndarray::arr2(&[[1, 2, 3], [4, 5, 6]]);
    let tensor = Tensor::from_ndarray(&array.t())?;
    assert_eq!(tensor.as_slice::<i32>()?, [1, 4, 2, 5, 3, 6]);
    assert_eq!(tensor.as_ndarray::<i32>()?, array.t().into_dyn());
    assert_invalid(tensor.as_ndarray::<f32>(), "holds int32, not float32");
    Ok(())
}
