//! What a run gives back.

use opweave_kernels::{Result, bail, error};

use crate::{Tensor, Value};

/// The outputs of a run by name, in the order of the model or of [`RunOptions::outputs`](crate::RunOptions::outputs).
#[derive(Clone, Debug)]
pub struct Outputs(pub(super) Vec<(String, Value)>);

impl Outputs {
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
        self.iter().find(|&(own, _)| own == name).map(|(_, value)| value)
    }

    /// Each output with its name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// The number of outputs.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl IntoIterator for Outputs {
    type Item = (String, Value);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
