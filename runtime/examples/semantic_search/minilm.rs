//! What the test and the benchmark of capacity buckets share.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;
use opweave::{Device, Outputs, RunOptions, RunReport, Session, Tensor};

use crate::hub;

/// A batch, the length of its first run, and all the lengths of that bucket.
pub const BUCKETS: [(usize, usize, RangeInclusive<usize>); 2] =
    [(1, 37, 33..=64), (3, 20, 17..=32)];

pub fn fetch() -> Result<PathBuf> {
    hub::fetch("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
}

/// Runs the model on ones, which are valid as tokens, as a mask and as token types.
pub fn run(session: &Session, batch: usize, length: usize) -> Result<(Outputs, RunReport)> {
    let ones = Tensor::from_vec([batch, length], vec![1_i64; batch * length])?;
    let inputs = session.inputs().iter().map(|input| (input.name(), &ones));
    Ok(session.measure(inputs, &RunOptions::new())?)
}

/// The pipelines, buffers and bind groups that the device has created.
pub fn creations(device: &Device) -> [u64; 3] {
    let counts = device.statistics();
    [counts.pipelines_created(), counts.buffers_created(), counts.bind_groups_created()]
}
