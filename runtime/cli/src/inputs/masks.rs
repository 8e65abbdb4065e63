//! The masks that go with an image or a sound. One that is not padded has only ones.

use anyhow::Result;
use opweave::{Model, Tensor, Value, ValueInfo};

use super::declared::{Inputs, fixed, missing, tensor_type};
use super::made_up::check_size;
use crate::summary::Summary;
use crate::terminal;

pub const OF_IMAGE: &str = "pixel_mask";
pub const OF_SOUND: &str = "attention_mask";

/// Adds the mask of this name, if the model needs one that was not given.
/// Its free sizes are those of `shape`.
pub fn add(model: &Model, inputs: &mut Inputs, name: &str, shape: &[usize]) -> Result<()> {
    if let Some(input) = missing(model, inputs).into_iter().find(|input| input.name() == name)
        && let Some(mask) = ones(input, shape)?
    {
        let summary = Summary::new(name, &mask);
        terminal::notice(format_args!("filled input {name:?} with ones: {summary}"));
        inputs.push((name.to_owned(), Value::Tensor(mask)));
    }
    Ok(())
}

fn ones(input: &ValueInfo, shape: &[usize]) -> Result<Option<Tensor>> {
    let Ok((dtype, Some(dims))) = tensor_type(input) else { return Ok(None) };
    if dims.len() != shape.len() {
        return Ok(None);
    }
    let shape: Vec<_> = dims.iter().zip(shape).map(|(dim, &it)| fixed(dim).unwrap_or(it)).collect();
    let ones = vec![1u8; check_size(dtype, &shape)?];
    Ok(Some(Tensor::from_vec(shape, ones)?.cast(dtype)?))
}
