//! What a run gives back.

use std::fmt;
use std::sync::Arc;

use opweave_kernels::{Result, bail, error};

use crate::graph::Declared;
use crate::model::Model;
use crate::tensor::{Tensor, Value};

/// The outputs of a run by name, in the order of the model or of [`RunOptions::outputs`](crate::RunOptions::outputs).
#[derive(Clone)]
pub struct Outputs {
    declared: Arc<Declared>,
    /// Each with its position among the declared outputs.
    values: Vec<(usize, Value)>,
    /// For each declared output, its place in `values`.
    places: Vec<Option<usize>>,
}

impl Outputs {
    /// Each of `values` comes with its position among the outputs of `model`.
    pub(super) fn new(model: &Model, values: impl Iterator<Item = (usize, Value)>) -> Self {
        let (declared, values) = (model.0.outputs.clone(), values.collect::<Vec<_>>());
        let mut places = vec![None; declared.len()];
        for (place, &(position, _)) in values.iter().enumerate() {
            places[position].get_or_insert(place);
        }
        Self { declared, values, places }
    }

    /// The output `name`, which must be a tensor.
    pub fn tensor(&self, name: &str) -> Result<&Tensor> {
        let Some(value) = self.get(name) else {
            let names: Vec<_> = self.iter().map(|(name, _)| name).collect();
            bail!(InvalidInput, "the run has no output {name:?}; its outputs are {names:?}")
        };
        value.as_tensor().ok_or_else(|| error!(InvalidInput, "the output {name:?} is no tensor"))
    }

    /// The output `name`, if the run has it.
    pub fn get(&self, name: &str) -> Option<&Value> {
        let place = self.places[self.declared.position(name)?]?;
        Some(&self.values[place].1)
    }

    /// Each output with its name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.values.iter().map(|(position, value)| (self.declared[*position].name(), value))
    }

    /// The number of outputs.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }
}

impl IntoIterator for Outputs {
    type Item = (String, Value);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        let named = |(position, value): (usize, _)| (self.declared[position].name().into(), value);
        self.values.into_iter().map(named).collect::<Vec<_>>().into_iter()
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
