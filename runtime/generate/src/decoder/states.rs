//! The inputs that an output of the last run feeds: keys and values, and recurrent states.

use opweave::kernel::{bail, error};
use opweave::{DataType, Device, Dim, Result, Tensor, ValueInfo};

use crate::source::Config;

pub struct State {
    pub input: String,
    pub output: String,
    dtype: DataType,
    axes: Vec<Axis>,
}

#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Batch,
    /// It has an item for each token.
    Time,
    Fixed(usize),
}

impl State {
    pub fn new(input: &ValueInfo, output: &str, config: &Config) -> Result<Self> {
        let name = input.name();
        let Some((dtype, dims)) = input.dtype().zip(input.shape()) else {
            bail!(Unsupported, "the model does not declare the shape of its state {name:?}")
        };
        let mut axes = Vec::new();
        for dim in dims {
            let label = if let Dim::Named(label) = dim { label.to_lowercase() } else { "".into() };
            let has = |words: &[&str]| words.iter().any(|word| label.contains(word));
            let axis = match *dim {
                Dim::Fixed(size) => Some(Axis::Fixed(size)),
                _ if has(&["batch"]) && has(&["head"]) => None,
                _ if has(&["batch"]) => Some(Axis::Batch),
                _ if has(&["past", "seq", "len"]) => Some(Axis::Time),
                _ if has(&["heads"]) => config.key_heads.map(Axis::Fixed),
                _ if has(&["head", "cache_dim"]) => config.head_size.map(Axis::Fixed),
                _ if axes.is_empty() => Some(Axis::Batch),
                _ => Some(Axis::Time),
            };
            let is_new = |axis: &Axis| matches!(axis, Axis::Fixed(_)) || !axes.contains(axis);
            let unknown = || error!(Unsupported, "cannot tell the size {dim} of the state {input}");
            let axis = axis.filter(is_new).ok_or_else(unknown)?;
            axes.push(axis);
        }
        Ok(Self { input: name.into(), output: output.into(), dtype, axes })
    }

    /// The axis along which it grows by an item for each token, if it does.
    pub fn time_axis(&self) -> Option<usize> {
        self.axes.iter().position(|&axis| axis == Axis::Time)
    }

    /// What it is before the first token of so many sequences.
    pub fn initial(&self, device: &Device, rows: usize) -> Result<Tensor> {
        let size = |axis: &Axis| match *axis {
            Axis::Batch => rows,
            Axis::Time => 0,
            Axis::Fixed(size) => size,
        };
        Tensor::zeros_on(device, self.dtype, self.axes.iter().map(size).collect::<Vec<_>>())
    }
}

/// What the names of a state's input and output share, such as `0 key` of `past_key_values.0.key`.
pub fn subject(name: &str) -> String {
    const TENSES: [&str; 9] =
        ["past", "present", "new", "next", "updated", "in", "out", "input", "output"];
    let name = name.to_lowercase().replace("key_values", "");
    let words = name.split(|it: char| !it.is_alphanumeric());
    words.filter(|word| !word.is_empty() && !TENSES.contains(word)).collect::<Vec<_>>().join(" ")
}
