//! The functions that make tensors, describe them and reach their elements.

use std::ffi::{c_int, c_void};
use std::ptr;

use ort_sys::{ONNXTensorElementDataType, OrtSyncStream};

use super::any::{Value, Values};
use super::tensor::{Form, Tensor};
use crate::boundary::{Array, Out, Result, invalid, require};
use crate::environment::Environment;
use crate::memory::{self, Allocator, Block, MemoryInfo};
use crate::types::{self, TensorInfo};

pub fn create(
    allocator: Allocator,
    dims: Array<i64>,
    rank: usize,
    element: c_int,
) -> Result<Box<Value>> {
    let form = Form::new(types::element_type(element)?, dims.slice(rank)?)?;
    Ok(Box::new(Tensor::zeros(form, allocator)?.into()))
}

pub fn with_data(
    memory: &MemoryInfo,
    data: *mut c_void,
    bytes: usize,
    dims: Array<i64>,
    rank: usize,
    element: c_int,
) -> Result<Box<Value>> {
    let form = Form::new(types::element_type(element)?, dims.slice(rank)?)?;
    over(form, memory, data, bytes, None)
}

pub fn with_data_and_deleter(
    deleter: Allocator,
    data: *mut c_void,
    bytes: usize,
    dims: Array<i64>,
    rank: usize,
    element: c_int,
) -> Result<Box<Value>> {
    let form = Form::new(types::element_type(element)?, dims.slice(rank)?)?;
    over(form, deleter.info()?, data, bytes, Some(deleter))
}

fn over(
    form: Form,
    memory: &MemoryInfo,
    data: *mut c_void,
    given: usize,
    deleter: Option<Allocator>,
) -> Result<Box<Value>> {
    let needed = form.bytes()?;
    require!(needed <= given, "{form} takes {needed} bytes, and the buffer has {given}");
    require!(
        !memory.is_gpu() || needed == 0 || memory::is_managed(data, needed),
        "the {needed} bytes at {data:p} are not from an allocator of this library. Another \
         library's GPU memory cannot be used: pass a copy on the host"
    );
    let block = Block::of_program(data, needed, deleter)?;
    Ok(Box::new(Tensor::over(form, memory.clone(), block).into()))
}

pub fn data_mut(value: &Value) -> Result<*mut c_void> {
    value.tensor()?.address()
}

pub fn data(value: &Value) -> Result<*const c_void> {
    data_mut(value).map(<*mut _>::cast_const)
}

/// The address of one element.
pub fn at(value: &Value, indices: Array<i64>, rank: usize) -> Result<*mut c_void> {
    let (tensor, indices) = (value.tensor()?, indices.slice(rank)?);
    let (form, axes) = (&tensor.form, indices.iter().zip(&tensor.form.dims));
    let is_inside = axes.clone().all(|(index, &size)| (0..size).contains(index));
    require!(rank == form.dims.len() && is_inside, "{form} has no element {indices:?}");
    let bits = form.dtype.bits().filter(|bits| bits % 8 == 0);
    let bits = bits.ok_or_else(|| invalid!("an element of {form} has no address"))?;
    let position = axes.fold(0, |position, (index, size)| position * size + index);
    Ok(tensor.address()?.wrapping_byte_add(position as usize * bits / 8))
}

pub fn size_in_bytes(value: &Value) -> Result<usize> {
    value.tensor()?.form.bytes()
}

pub fn memory(value: &Value) -> Result<&MemoryInfo> {
    Ok(&value.tensor()?.memory)
}

pub fn info(value: &Value) -> Result<Box<TensorInfo>> {
    let form = &value.tensor()?.form;
    Ok(Box::new(TensorInfo::new(form.dtype, &form.dims)))
}

/// Like [`info`], but the shape is borrowed.
pub fn describe(
    value: &Value,
    element: Out<ONNXTensorElementDataType>,
    dims: Out<*const i64>,
    rank: Out<usize>,
) -> Result<()> {
    let form = &value.tensor()?.form;
    element.set(types::element_number(form.dtype))?;
    dims.set(form.dims.first().map_or(ptr::null(), |_| form.dims.as_ptr()))?;
    rank.set(form.dims.len())
}

pub fn copy(
    _: &Environment,
    sources: Values,
    destinations: Values,
    _: Array<OrtSyncStream>,
    len: usize,
) -> Result<()> {
    let (sources, destinations) = (sources.each::<&Value>(len)?, destinations.each::<&Value>(len)?);
    let mut pairs = destinations.into_iter().zip(sources);
    pairs.try_for_each(|(destination, source)| destination.tensor()?.overwrite(source.tensor()?))
}
