//! From `--input` and `--shape` to the values that a model runs on.

mod convert;
mod given;
mod made_up;

use std::fmt::Display;

use anyhow::{Result, bail};
use opweave::{Model, Value, ValueInfo};

pub use given::Given;
pub use made_up::MadeUp;

/// Values by the name of their input.
pub type Inputs = Vec<(String, Value)>;

/// The inputs that a model needs, then the weights that a caller may replace.
pub fn accepted(model: &Model) -> impl Iterator<Item = &ValueInfo> {
    model.inputs().iter().chain(model.overridable_inputs())
}

fn find<'m>(model: &'m Model, name: &str) -> Result<&'m ValueInfo> {
    match accepted(model).find(|input| input.name() == name) {
        Some(input) => Ok(input),
        None => bail!("the model has no input {name:?}; its inputs are {:?}", names(model)),
    }
}

fn names(model: &Model) -> Vec<&str> {
    model.inputs().iter().map(ValueInfo::name).collect()
}

/// Splits `NAME=VALUE` after the name of an input, since either side may hold a `=` of its own.
fn split<'m, 'a>(model: &'m Model, argument: &'a str) -> Option<(&'m ValueInfo, &'a str)> {
    accepted(model)
        .filter_map(|input| Some((input, argument.strip_prefix(input.name())?.strip_prefix('=')?)))
        .max_by_key(|(input, _)| input.name().len())
}

/// Finds the input that an argument is for. Without `NAME=`, that is the model's only one.
fn resolve<'m, 'a>(model: &'m Model, argument: &'a str) -> Result<(&'m ValueInfo, &'a str)> {
    match (split(model, argument), argument.split_once('=')) {
        (Some(found), _) => Ok(found),
        (None, Some((name, value))) => Ok((find(model, name)?, value)),
        (None, None) => Ok((only_input(model, argument)?, argument)),
    }
}

/// The input for an argument without `NAME=`.
fn only_input(model: &Model, argument: impl Display) -> Result<&ValueInfo> {
    match model.inputs() {
        [only] => Ok(only),
        _ => bail!("write NAME={argument}, where NAME is one of the inputs {:?}", names(model)),
    }
}
