//! Tensors in each of the ways that ONNX stores them.

use bytes::Bytes;
use opweave_kernels::{
    self as kernels, Allowance, DataType, HostData, Result, Shape, bail, ensure, error, trace,
};

use super::proto::{self, exact_text};

/// A tensor that lives as long as its model.
pub(super) fn weight(tensor: &proto::Tensor) -> Result<kernels::Tensor> {
    contents(tensor)
        .and_then(|(shape, data)| trace::constant(shape, data.into_weight()))
        .map_err(|error| blame(error, &tensor.name))
}

/// A sparse tensor, with its zeros filled in.
pub(super) fn sparse_weight(
    sparse: &proto::SparseTensor,
    allowance: &mut Allowance,
) -> Result<kernels::Tensor> {
    let (Some(values), Some(indices)) = (&sparse.values, &sparse.indices) else {
        bail!(InvalidModel, "a sparse tensor lacks its values or its indices")
    };
    let mut densify = || {
        let shape = shape(&sparse.dims)?;
        let (_, values) = contents(values)?;
        let places = flat_places(&weight(indices)?, &shape)?;
        let dense = values.scattered(&places, shape.elements(), allowance)?;
        trace::constant(shape, dense.into_weight())
    };
    densify().map_err(|error| blame(error, &values.name))
}

/// Sparse indices are row-major places, or rows of coordinates.
fn flat_places(indices: &kernels::Tensor, shape: &Shape) -> Result<Vec<usize>> {
    let sizes = if indices.rank() == 2 { shape.clone() } else { [shape.elements()].into() };
    let numbers = trace::known_values(indices, usize::MAX).unwrap_or_default();
    let place = |coordinates: &[kernels::Scalar]| {
        coordinates.iter().zip(sizes.iter()).try_fold(0_usize, |place, (coordinate, &size)| {
            let at = usize::try_from(coordinate.to_i64()).ok().filter(|&at| at < size);
            let at = at.ok_or_else(|| error!("the index {coordinate} is outside shape {shape}"))?;
            Ok(place.saturating_mul(size).saturating_add(at))
        })
    };
    numbers.chunks(sizes.rank().max(1)).map(place).collect()
}

/// Says that `error` arose in the tensor `name`. Data that does not fit is the model's fault.
pub(super) fn blame(error: kernels::Error, name: &str) -> kernels::Error {
    let error = match error.kind() {
        kernels::ErrorKind::Operator | kernels::ErrorKind::InvalidInput => {
            error!(InvalidModel, "{error}")
        }
        _ => error,
    };
    error.within(format_args!("tensor {name:?}"))
}

pub(super) fn data_type(number: i32) -> Result<DataType> {
    DataType::try_from(i64::from(number)).map_err(|unknown| error!(Unsupported, "{unknown}"))
}

fn shape(dims: &[i64]) -> Result<Shape> {
    let size = |&size| {
        usize::try_from(size)
            .map_err(|_| error!(InvalidModel, "shape {dims:?} has a negative size"))
    };
    dims.iter().map(size).collect()
}

pub(super) fn header(tensor: &proto::Tensor) -> Result<(DataType, Shape)> {
    let (dtype, shape) = (data_type(tensor.data_type)?, shape(&tensor.dims)?);
    ensure!(dtype != DataType::Undefined, InvalidModel, "the element type is undefined");
    Ok((dtype, shape))
}

pub(super) fn byte_size(dtype: DataType, shape: &Shape) -> Result<usize> {
    let size = dtype.size_in_bytes(shape.elements()).filter(|_| shape.elements() < usize::MAX);
    size.ok_or_else(|| error!(InvalidModel, "shape {shape} is too large"))
}

/// External data must have been fetched.
pub(super) fn contents(tensor: &proto::Tensor) -> Result<(Shape, HostData)> {
    let (dtype, shape) = header(tensor)?;
    if dtype == DataType::String {
        let strings: Result<_, _> =
            tensor.string_data.iter().map(|bytes| exact_text(bytes)).collect();
        let strings =
            strings.map_err(|start| error!(InvalidModel, "the string \"{start}\" is not UTF-8"))?;
        return Ok((shape, HostData::from_strings(strings)));
    }
    byte_size(dtype, &shape)?;
    let bytes = match &tensor.raw_data {
        Some(raw) if !raw.is_empty() => raw.clone(),
        _ => typed_bytes(tensor, dtype),
    };
    let data = HostData::from_bytes(dtype, shape.elements(), bytes)?;
    Ok((shape, data))
}

/// The reverse of [`contents`]. It shares the bytes of `data`.
pub(super) fn message(name: String, shape: &Shape, data: &HostData) -> proto::Tensor {
    proto::Tensor {
        name,
        dims: shape.iter().map(|&size| size as i64).collect(),
        data_type: data.dtype().number(),
        raw_data: (data.dtype() != DataType::String).then(|| data.bytes().clone()),
        string_data: data.strings().iter().map(|string| string.clone().into()).collect(),
        ..proto::Tensor::default()
    }
}

/// Packs the field that holds `dtype` as `raw_data` would.
fn typed_bytes(tensor: &proto::Tensor, dtype: DataType) -> Bytes {
    fn pack<T: Copy, const N: usize>(values: &[T], bytes: impl Fn(T) -> [u8; N]) -> Bytes {
        values.iter().copied().flat_map(bytes).collect()
    }
    match (dtype, dtype.bits()) {
        (DataType::Float32 | DataType::Complex64, _) => pack(&tensor.float_data, f32::to_le_bytes),
        (DataType::Float64 | DataType::Complex128, _) => {
            pack(&tensor.double_data, f64::to_le_bytes)
        }
        (DataType::Int64, _) => pack(&tensor.int64_data, i64::to_le_bytes),
        (DataType::Uint64, _) => pack(&tensor.uint64_data, u64::to_le_bytes),
        (DataType::Uint32, _) => pack(&tensor.uint64_data, |value| (value as u32).to_le_bytes()),
        (DataType::Int32, _) => pack(&tensor.int32_data, i32::to_le_bytes),
        (_, Some(16)) => pack(&tensor.int32_data, |value| (value as u16).to_le_bytes()),
        (_, Some(6)) => tensor.int32_data.chunks(4).flat_map(pack_six_bits).collect(),
        // The 4- and 2-bit types are already packed, a byte to each number.
        _ => pack(&tensor.int32_data, |value| [value as u8]),
    }
}

fn pack_six_bits(values: &[i32]) -> impl Iterator<Item = u8> + use<> {
    let word = values.iter().rev().fold(0, |word, value| word << 6 | value & 0x3f);
    word.to_le_bytes().into_iter().take((6 * values.len()).div_ceil(8))
}
