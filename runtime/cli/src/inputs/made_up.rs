//! Inputs for when only the shapes matter.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use opweave::{DataType, Dim, Model, Tensor, Value, ValueType};

use super::{Inputs, find, resolve};

/// A model can declare any size, and must not exhaust the host's memory by doing so.
const MOST_ELEMENTS: usize = 1 << 28;

#[derive(clap::Args)]
pub struct MadeUp {
    /// The shape of an input to make up, such as input_ids=1x128. Dimensions of the same name in
    /// other inputs follow it; those still unknown are 1
    #[arg(short, long = "shape", value_name = "NAME=DIMS")]
    shapes: Vec<String>,
}

impl MadeUp {
    /// Adds a value for each `--shape`, and for each input of the model that is still missing.
    pub fn complete(&self, model: &Model, mut inputs: Inputs) -> Result<Inputs> {
        let has = |inputs: &Inputs, name: &str| inputs.iter().any(|(given, _)| given == name);
        for argument in &self.shapes {
            let (input, dims) = resolve(model, argument)?;
            let name = input.name();
            ensure!(!has(&inputs, name), "input {name:?} is given twice");
            let value = parse_shape(dims)
                .and_then(|shape| make_up(input.value_type(), &|_| Ok(shape.clone())))
                .with_context(|| format!("cannot make up input {name:?}"))?;
            inputs.push((name.to_owned(), value));
        }

        let sizes = named_sizes(model, &inputs)?;
        for input in model.inputs() {
            let name = input.name();
            if !has(&inputs, name) {
                let value = make_up(input.value_type(), &|dims| choose_shape(dims, &sizes))
                    .with_context(|| format!("cannot make up input {name:?}"))?;
                inputs.push((name.to_owned(), value));
            }
        }
        Ok(inputs)
    }
}

fn parse_shape(text: &str) -> Result<Vec<usize>> {
    let dims: Result<_, _> = text.split_terminator('x').map(str::parse).collect();
    dims.ok().with_context(|| format!("{text:?} is not a shape such as 1x128"))
}

/// The size that `inputs` give to each named dimension.
fn named_sizes<'m>(model: &'m Model, inputs: &Inputs) -> Result<HashMap<&'m str, usize>> {
    let mut sizes = HashMap::new();
    for (name, value) in inputs {
        let declared = find(model, name)?.shape().unwrap_or_default();
        let actual = value.as_tensor().map(Tensor::shape).unwrap_or_default();
        for (dim, &size) in declared.iter().zip(actual) {
            if let Dim::Named(name) = dim {
                sizes.entry(name.as_str()).or_insert(size);
            }
        }
    }
    Ok(sizes)
}

fn choose_shape(declared: Option<&[Dim]>, sizes: &HashMap<&str, usize>) -> Result<Vec<usize>> {
    let dims = declared.context("the model does not declare its shape; give it with --shape")?;
    let size = |dim: &Dim| match dim {
        Dim::Fixed(size) => *size,
        Dim::Named(name) => sizes.get(name.as_str()).copied().unwrap_or(1),
        _ => 1,
    };
    Ok(dims.iter().map(size).collect())
}

fn make_up(
    value_type: &ValueType,
    choose_shape: &impl Fn(Option<&[Dim]>) -> Result<Vec<usize>>,
) -> Result<Value> {
    match value_type {
        ValueType::Tensor { dtype, shape } => {
            Ok(fill(*dtype, &choose_shape(shape.as_deref())?)?.into())
        }
        ValueType::Optional(inner) => make_up(inner, choose_shape),
        ValueType::Map { key, value } if let ValueType::Tensor { dtype, .. } = **value => {
            Ok(opweave::Map::new(fill(*key, &[1])?, fill(dtype, &[1])?)?.into())
        }
        ValueType::Sequence(inner) => {
            let element = make_up(inner, choose_shape)?;
            Ok(Value::Sequence(element.as_tensor().into_iter().cloned().collect()))
        }
        _ => bail!("its type is {value_type}"),
    }
}

/// Floats are random, and the same each time. Integers are 1, which serves as a token, a mask, a
/// size and a divisor alike.
fn fill(dtype: DataType, shape: &[usize]) -> Result<Tensor> {
    let count = shape.iter().try_fold(1usize, |count, &dim| count.checked_mul(dim));
    let Some(count @ ..=MOST_ELEMENTS) = count else {
        bail!("{dtype}{shape:?} is too large: the limit is {MOST_ELEMENTS} elements");
    };
    let mut random = fastrand::Rng::with_seed(0);
    let tensor = match dtype {
        DataType::String => return Ok(Tensor::from_strings(shape, vec![String::new(); count])?),
        _ if dtype.is_float() => {
            Tensor::from_vec(shape, (0..count).map(|_| random.f32()).collect())?
        }
        _ => Tensor::from_vec(shape, vec![1u8; count])?,
    };
    Ok(tensor.cast(dtype)?)
}
