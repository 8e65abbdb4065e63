//! The inputs that a model declares, and how arguments name them.

use std::fmt::Display;

use anyhow::{Result, bail};
use opweave::{DataType, Dim, Model, Value, ValueInfo, ValueType};

/// Values by the name of their input.
pub type Inputs = Vec<(String, Value)>;

/// The inputs of at least one run.
pub struct Runs {
    pub inputs: Vec<Inputs>,
    /// Of a table among them, how many empty rows were left out before each of its own.
    pub gaps: Vec<usize>,
}

/// The names under which models of speech take the rate of their sound.
pub const SAMPLE_RATE: [&str; 3] = ["sr", "sample_rate", "sampling_rate"];

/// The inputs that a model needs, then the weights that a caller may replace.
pub fn accepted(model: &Model) -> impl Iterator<Item = &ValueInfo> {
    model.inputs().iter().chain(model.overridable_inputs())
}

/// The inputs that a model needs, and that have no value yet.
pub fn missing<'m>(model: &'m Model, inputs: &Inputs) -> Vec<&'m ValueInfo> {
    let is_given = |input: &ValueInfo| inputs.iter().any(|(name, _)| name == input.name());
    model.inputs().iter().filter(|input| !is_given(input)).collect()
}

pub fn find<'m>(model: &'m Model, name: &str) -> Result<&'m ValueInfo> {
    match accepted(model).find(|input| input.name() == name) {
        Some(input) => Ok(input),
        None => bail!("the model has no input {name:?}; its inputs are {:?}", names(model)),
    }
}

pub fn names(model: &Model) -> Vec<&str> {
    model.inputs().iter().map(ValueInfo::name).collect()
}

/// Splits `NAME=VALUE` after the name of an input, since either side may hold a `=` of its own.
pub fn split<'m, 'a>(model: &'m Model, argument: &'a str) -> Option<(&'m ValueInfo, &'a str)> {
    accepted(model)
        .filter_map(|input| Some((input, argument.strip_prefix(input.name())?.strip_prefix('=')?)))
        .max_by_key(|(input, _)| input.name().len())
}

/// The input for an argument without `NAME=`, which needs there to be only one candidate.
pub fn only<'m>(
    model: &Model,
    candidates: impl IntoIterator<Item = &'m ValueInfo>,
    argument: impl Display,
) -> Result<&'m ValueInfo> {
    match Vec::from_iter(candidates)[..] {
        [only] => Ok(only),
        _ => bail!("write NAME={argument}, where NAME is one of the inputs {:?}", names(model)),
    }
}

/// The type of an optional's content, and any other type itself.
pub fn present(declared: &ValueType) -> &ValueType {
    match declared {
        ValueType::Optional(content) => present(content),
        other => other,
    }
}

/// The element type and the axes of an input that must be a tensor.
pub fn tensor_type(input: &ValueInfo) -> Result<(DataType, Option<&[Dim]>)> {
    match present(input.value_type()) {
        ValueType::Tensor { dtype, shape } => Ok((*dtype, shape.as_deref())),
        other => bail!("this gives a tensor, but the model takes {other}"),
    }
}

pub fn fixed(dim: &Dim) -> Option<usize> {
    match dim {
        Dim::Fixed(size) => Some(*size),
        _ => None,
    }
}
