//! An input's value, with what was done to get it.

use anyhow::Result;
use opweave::{Value, ValueInfo};

use super::axes;
use super::convert::convert;
use super::declared::tensor_type;
use crate::summary::Summary;
use crate::terminal;

pub struct Reading {
    value: Value,
    /// What the value was made from, unless the file held it as it is.
    origin: Option<String>,
    steps: Vec<String>,
}

impl Reading {
    pub fn plain(value: impl Into<Value>) -> Self {
        Self { value: value.into(), origin: None, steps: Vec::new() }
    }

    pub fn converted(value: impl Into<Value>, origin: String, steps: Vec<String>) -> Self {
        Self { value: value.into(), origin: Some(origin), steps }
    }

    /// Gives the value the type and the axes of its input, and tells in one line what was done.
    pub fn finish(self, input: &ValueInfo) -> Result<(String, Value)> {
        let Self { mut value, mut origin, mut steps } = self;
        let name = input.name();
        if let Some(from) = convert(&mut value, input.value_type())? {
            origin.get_or_insert(from.to_string());
        }
        if let (Value::Tensor(tensor), Ok((_, Some(dims)))) = (&mut value, tensor_type(input))
            && let Some((shape, step)) = axes::complete(tensor.shape(), dims)
        {
            origin.get_or_insert(Summary::new(name, tensor).to_string());
            steps.push(step.to_owned());
            *tensor = axes::reshape(tensor, &shape)?;
        }

        if let Some(origin) = origin {
            let result = match &value {
                Value::Tensor(tensor) => Summary::new(name, tensor).to_string(),
                _ => input.value_type().to_string(),
            };
            let steps = if steps.is_empty() { "" } else { &format!(": {}", steps.join("; ")) };
            terminal::notice(format_args!(
                "converted input {name:?} from {origin} to {result}{steps}"
            ));
        }
        Ok((name.to_owned(), value))
    }
}
