//! Values that pair keys on the host with a tensor that may be on the GPU.
//!
//! The two meet only when a caller takes the value, so a run that ends in one keeps its plan.

use std::sync::Arc;

use super::{Context, Tensor};
use crate::types::Result;

/// What the keys and the values of a [`Keyed`] make together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keying {
    /// A map. There is a value for each key.
    Map,
    /// A sequence of maps. Each is a row of the values, which have a column for each key.
    Maps,
    /// A tensor of strings. Each of the `int32` values is the position of one among the keys.
    Labels,
}

/// A vector of keys, and values.
#[derive(Clone, Debug)]
pub struct Keyed {
    /// What they make.
    pub keying: Keying,
    /// The keys and the values.
    pub parts: Arc<[Tensor; 2]>,
}

impl Keyed {
    /// Their shapes must fit `keying`.
    pub fn new(keying: Keying, keys: Tensor, values: Tensor) -> Self {
        Self { keying, parts: Arc::new([keys, values]) }
    }

    /// The strings that [labels](Keying::Labels) stand for. It waits for the GPU.
    pub(super) fn spell_out(&self, cx: &mut Context) -> Result<Tensor> {
        let [keys, positions] = &*self.parts;
        let (keys, data) = (cx.dense_data(keys)?, cx.dense_data(positions)?);
        Tensor::on_host(positions.shape().clone(), keys.pick_strings(&data))
    }
}
