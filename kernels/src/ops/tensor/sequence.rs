//! Sequences and optionals. The host keeps the lists; their tensors stay where they are.

use crate::primitives::concat;
use crate::record::prelude::*;
use crate::record::{Attribute, Sequence, Value};
use crate::types::resolve_index;

/// A view can have any length without taking memory, but each item of a sequence takes some.
const MAX_ITEMS: usize = 1 << 22;

#[kernel(domain = "ai.onnx", since = 11)]
fn sequence_empty(_: &mut Context, #[attr] _dtype: Option<DataType>) -> Result<Sequence> {
    Ok(Sequence::default())
}

#[kernel(domain = "ai.onnx", since = 11)]
fn sequence_construct(_: &mut Context, inputs: &[Tensor]) -> Result<Sequence> {
    of_one_type(inputs.to_vec())
}

#[kernel(domain = "ai.onnx", since = 11)]
fn sequence_length(_: &mut Context, sequence: Sequence) -> Result<Tensor> {
    Tensor::from_slice([], &[sequence.len() as i64])
}

#[kernel(domain = "ai.onnx", since = 11)]
fn sequence_at(_: &mut Context, sequence: Sequence, position: Host<i64>) -> Result<Tensor> {
    Ok(sequence[resolve_position(*position, &sequence)?].clone())
}

#[kernel(domain = "ai.onnx", since = 11)]
fn sequence_insert(
    _: &mut Context,
    sequence: Sequence,
    tensor: Tensor,
    position: Option<Host<i64>>,
) -> Result<Sequence> {
    let position = match position.filter(|position| **position != sequence.len() as i64) {
        Some(position) => resolve_position(*position, &sequence)?,
        None => sequence.len(),
    };
    of_one_type([&sequence[..position], &[tensor], &sequence[position..]].concat())
}

#[kernel(domain = "ai.onnx", since = 11)]
fn sequence_erase(
    _: &mut Context,
    sequence: Sequence,
    position: Option<Host<i64>>,
) -> Result<Sequence> {
    let position = resolve_position(position.map_or(-1, |position| *position), &sequence)?;
    Ok([&sequence[..position], &sequence[position + 1..]].concat().into())
}

fn resolve_position(position: i64, sequence: &[Tensor]) -> Result<usize> {
    let length = sequence.len();
    resolve_index(position, length)
        .ok_or_else(|| error!("position {position} is out of range for a sequence of {length}"))
}

fn of_one_type(items: Vec<Tensor>) -> Result<Sequence> {
    if let Some([a, b]) = items.array_windows().find(|[a, b]| a.dtype() != b.dtype()) {
        bail!("a sequence cannot hold both {} and {}", a.dtype(), b.dtype());
    }
    Ok(items.into())
}

#[kernel(domain = "ai.onnx", since = 11)]
fn split_to_sequence(
    cx: &mut Context,
    input: Tensor,
    split: Option<Host<Tensor>>,
    #[attr(default = 0)] axis: i64,
    #[attr(default = true)] keepdims: bool,
) -> Result<Sequence> {
    let axis = input.shape().axis(axis)?;
    let size = input.shape()[axis];
    let length = |length: i64| usize::try_from(length).map_err(|_| error!("{length} is no length"));
    let lengths = match split.as_deref() {
        None => chunk_lengths(size, 1)?,
        Some(chunk) if chunk.rank() == 0 => chunk_lengths(size, length(cx.value(chunk)?)?)?,
        Some(list) => cx.value::<Vec<i64>>(list)?.into_iter().map(length).collect::<Result<_>>()?,
    };
    let total = lengths.iter().fold(0_usize, |total, &length| total.saturating_add(length));
    ensure!(total == size, "the parts {lengths:?} do not add up to axis {axis} of {input:?}");

    let mut parts = Vec::with_capacity(lengths.len());
    let mut start = 0;
    for length in lengths {
        let part = input.narrow(axis, start, length)?;
        parts.push(if keepdims || split.is_some() { part } else { part.pick(axis, 0)? });
        start += length;
    }
    Ok(parts.into())
}

fn chunk_lengths(size: usize, chunk: usize) -> Result<Vec<usize>> {
    ensure!(chunk > 0, "the parts cannot have length 0");
    let count = size.div_ceil(chunk);
    ensure!(count <= MAX_ITEMS, OutOfMemory, "a sequence of {count} tensors is too long");
    Ok((0..size).step_by(chunk).map(|start| chunk.min(size - start)).collect())
}

#[kernel(domain = "ai.onnx", since = 11)]
fn concat_from_sequence(
    cx: &mut Context,
    sequence: Sequence,
    #[attr] axis: i64,
    #[attr(default = false)] new_axis: bool,
) -> Result<Tensor> {
    if !new_axis {
        return concat(cx, &sequence, axis);
    }
    let items: Vec<_> =
        sequence.iter().map(|item| item.unsqueeze(&[axis])).collect::<Result<_>>()?;
    concat(cx, &items, axis)
}

#[kernel(domain = "ai.onnx", since = 15)]
fn optional(
    _: &mut Context,
    input: Option<Value>,
    #[attr] _type: Option<&Attribute>,
) -> Result<Value> {
    Ok(input.into())
}

#[kernel(domain = "ai.onnx", since = 15)]
fn optional_has_element(_: &mut Context, input: Option<Value>) -> Result<Tensor> {
    Tensor::full(&[], DataType::Bool, input.is_some())
}

#[kernel(domain = "ai.onnx", since = 15)]
fn optional_get_element(_: &mut Context, input: Value) -> Result<Value> {
    ensure!(!matches!(input, Value::None), "the optional is empty");
    Ok(input)
}
