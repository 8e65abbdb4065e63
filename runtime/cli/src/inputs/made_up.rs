//! Inputs for when only the shapes matter.

mod filling;
mod roles;
mod sizes;

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use opweave::{DataType, Dim, Map, Model, Value, ValueInfo, ValueType};
use serde::Serialize;

use self::filling::Filling;
pub use self::filling::check_size;
use self::roles::Role;
use self::sizes::Sizes;
use super::declared::{Inputs, missing, only, split};
use crate::files::genai;
use crate::files::preprocessor::Preprocessor;
use crate::files::sources::Sources;
use crate::summary::{Summary, named_tensors};
use crate::terminal;

#[derive(clap::Args)]
pub struct MadeUp {
    /// A free size by its name, such as height=640, or the shape of an input to make up, such as
    /// input_ids=1x128. A size that is not set gets a usual value for its role
    #[arg(short, long = "shape", value_name = "NAME=DIMS")]
    shapes: Vec<String>,
}

/// A value for every input.
pub struct Completed {
    pub inputs: Inputs,
    pub inventions: Vec<Invention>,
}

/// What was made up for an input. Displays as `x: float32[1, 3], random from 0 to 1`.
#[derive(Serialize)]
pub struct Invention {
    #[serde(flatten)]
    pub tensor: Summary,
    pub values: String,
}

impl MadeUp {
    /// Adds a value for each `--shape` of an input, and for each input that is still missing.
    pub fn complete(
        &self,
        model: &Model,
        given: Inputs,
        sources: &mut Sources,
    ) -> Result<Completed> {
        let mut completed = Completed { inputs: given, inventions: Vec::new() };
        let mut settings = Vec::new();
        for argument in &self.shapes {
            let (input, dims) = match (split(model, argument), argument.rsplit_once('=')) {
                (Some(found), _) => found,
                (None, None) => (only(model, model.inputs(), argument)?, &**argument),
                (None, Some(setting)) => {
                    settings.push(setting);
                    continue;
                }
            };
            let name = input.name();
            let is_given = completed.inputs.iter().any(|(given, _)| given == name);
            ensure!(!is_given, "input {name:?} is given twice");
            completed.add(input, 1, &mut |_| parse_shape(dims))?;
        }

        let missing = missing(model, &completed.inputs);
        // It only knows better sizes, so a file that cannot be read is no failure.
        let config = Preprocessor::find(sources).ok().flatten();
        let mut sizes = Sizes::new(model, &completed.inputs, &settings, config.as_ref())?;
        sizes.suggest(Role::HeadSize, genai::head_size(sources));
        let length = sizes.length(model);
        for input in missing {
            completed.add(input, length, &mut |dims| {
                let dims =
                    dims.context("the model does not declare its shape; give it with --shape")?;
                Ok(sizes.shape(input, dims))
            })?;
        }
        Ok(completed)
    }
}

/// `given`, with a value for each other input of `model` as the command would make it up, and a
/// description of each of those.
pub fn complete_inputs(model: &Model, given: Inputs) -> Result<(Inputs, Vec<String>)> {
    let Completed { inputs, inventions } =
        MadeUp { shapes: Vec::new() }.complete(model, given, &mut Sources::default())?;
    Ok((inputs, inventions.iter().map(Invention::to_string).collect()))
}

type ChooseShape<'a> = dyn FnMut(Option<&[Dim]>) -> Result<Vec<usize>> + 'a;

impl Completed {
    /// `length` is that of the model's sequence, for an input that states it.
    fn add(
        &mut self,
        input: &ValueInfo,
        length: usize,
        choose_shape: &mut ChooseShape,
    ) -> Result<()> {
        let name = input.name();
        let filling = |dtype, shape: &[usize]| Filling::of(name, dtype, shape, length);
        let value = make_up(input.value_type(), &filling, choose_shape)
            .with_context(|| format!("cannot make up input {name:?}"))?;
        self.inventions.extend(named_tensors(name, &value).iter().map(|(part, tensor)| {
            Invention {
                tensor: Summary::new(part, tensor),
                values: filling(tensor.dtype(), tensor.shape()).to_string(),
            }
        }));
        self.inputs.push((name.to_owned(), value));
        Ok(())
    }

    /// Tells of each input that was made up, for a command whose report does not.
    pub fn announce(&self) {
        self.inventions.iter().for_each(|it| terminal::notice(format_args!("made up input {it}")));
    }

    /// Adds to the error of a run that it may be one of made-up inputs, and what to do then.
    pub fn blame(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        let error = error.into();
        if self.inventions.is_empty() {
            return error;
        }
        let inventions = self.inventions.iter().map(|it| format!("  {}\n", terminal::one_line(it)));
        anyhow!(
            "{}\nThese inputs were made up, and may not suit the model:\n{}\
             Give real ones with --input NAME=FILE or --input NAME=VALUE, \
             or other sizes with --shape NAME=SIZE",
            terminal::describe(&error),
            inventions.collect::<String>(),
        )
    }
}

impl fmt::Display for Invention {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}, {}", self.tensor.name, self.tensor, self.values)
    }
}

fn parse_shape(text: &str) -> Result<Vec<usize>> {
    let dims: Result<_, _> = text.split_terminator('x').map(str::parse).collect();
    dims.ok().with_context(|| format!("{text:?} is not a shape such as 1x128"))
}

fn make_up(
    value_type: &ValueType,
    filling: &impl Fn(DataType, &[usize]) -> Filling,
    choose_shape: &mut ChooseShape,
) -> Result<Value> {
    let fill = |dtype, shape: &[usize]| filling(dtype, shape).tensor(dtype, shape);
    match value_type {
        ValueType::Tensor { dtype, shape } => {
            Ok(fill(*dtype, &choose_shape(shape.as_deref())?)?.into())
        }
        ValueType::Optional(inner) => make_up(inner, filling, choose_shape),
        ValueType::Map { key, value } if let ValueType::Tensor { dtype, .. } = **value => {
            Ok(Map::new(fill(*key, &[1])?, fill(dtype, &[1])?)?.into())
        }
        ValueType::Sequence(inner) => {
            let element = make_up(inner, filling, choose_shape)?;
            Ok(Value::Sequence(element.as_tensor().into_iter().cloned().collect()))
        }
        _ => bail!("its type is {value_type}"),
    }
}
