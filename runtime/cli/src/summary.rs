//! A value's name, type and shape, as the reports give them.

use std::fmt;

use opweave::{Tensor, Value};
use serde::Serialize;

/// A tensor without its elements. Displays as `float32[1, 3]`.
#[derive(Serialize)]
pub struct Summary {
    pub name: String,
    dtype: String,
    shape: Vec<usize>,
}

impl Summary {
    pub fn new(name: &str, tensor: &Tensor) -> Self {
        Self {
            name: name.to_owned(),
            dtype: tensor.dtype().to_string(),
            shape: tensor.shape().to_vec(),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

/// The tensors in a value. Those of a sequence are called `NAME.0`, `NAME.1` and so on,
/// and those of maps `NAME.keys` and `NAME.values`.
pub fn named_tensors<'a>(name: &str, value: &'a Value) -> Vec<(String, &'a Tensor)> {
    let parts =
        |keys, values| vec![(format!("{name}.keys"), keys), (format!("{name}.values"), values)];
    match value {
        Value::Tensor(tensor) => vec![(name.to_owned(), tensor)],
        Value::Sequence(tensors) => {
            (0..).map(|index| format!("{name}.{index}")).zip(tensors).collect()
        }
        Value::Map(map) => parts(map.keys(), map.values()),
        Value::Maps(maps) => parts(maps.keys(), maps.values()),
        _ => Vec::new(),
    }
}
