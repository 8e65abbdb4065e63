//! The functions that read and write tensors of strings.

use std::ffi::{CStr, c_char};

use ort_sys::OrtErrorCode;

use super::any::Value;
use crate::boundary::{Buffer, Names, Result, Status, invalid, require};

pub fn fill(value: &Value, given: Names, len: usize) -> Result<()> {
    let mut strings = value.tensor()?.strings()?;
    require!(len == strings.len(), "the tensor has {} strings, not {len}", strings.len());
    for (string, given) in strings.iter_mut().zip(given.each::<&CStr>(len)?) {
        *string = given.to_bytes().into();
    }
    Ok(())
}

pub fn total_length(value: &Value) -> Result<usize> {
    Ok(value.tensor()?.strings()?.iter().map(Vec::len).sum())
}

/// All strings without anything between them, and where each starts.
pub fn content(
    value: &Value,
    bytes: Buffer<u8>,
    capacity: usize,
    offsets: Buffer<usize>,
    offset_count: usize,
) -> Result<()> {
    let strings = value.tensor()?.strings()?;
    let starts = strings.iter().scan(0, |end, it| Some(std::mem::replace(end, *end + it.len())));
    offsets.write(offset_count, &starts.collect::<Vec<_>>())?;
    bytes.write(capacity, &strings.concat())
}

pub fn length(value: &Value, index: usize) -> Result<usize> {
    with_string(value, index, |string| Ok(string.len()))
}

pub fn get(value: &Value, capacity: usize, index: usize, bytes: Buffer<u8>) -> Result<()> {
    with_string(value, index, |string| bytes.write(capacity, string))
}

pub fn set(value: &Value, given: &CStr, index: usize) -> Result<()> {
    with_string(value, index, |string| {
        *string = given.to_bytes().into();
        Ok(())
    })
}

/// The bytes of a string, for the caller to write. A zero follows them, as in C++.
pub fn resize(value: &Value, index: usize, len: usize) -> Result<*mut c_char> {
    with_string(value, index, |string| {
        let reserved = string.try_reserve(len.saturating_add(1));
        reserved.map_err(|cause| Status::new(OrtErrorCode::ORT_FAIL, cause))?;
        string.truncate(len);
        string.resize(len + 1, 0);
        string.pop();
        Ok(string.as_mut_ptr().cast())
    })
}

fn with_string<T>(
    value: &Value,
    index: usize,
    work: impl FnOnce(&mut Vec<u8>) -> Result<T>,
) -> Result<T> {
    let mut strings = value.tensor()?.strings()?;
    let len = strings.len();
    work(strings.get_mut(index).ok_or_else(|| invalid!("the index {index} is not below {len}"))?)
}
