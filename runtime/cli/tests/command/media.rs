//! Inputs as people have them: images, sound, tables, JSON and literals.

mod images;
mod literals;
mod sound;
mod tables;

use serde_json::Value;

use crate::scratch::Scratch;

/// The first output of `run model.onnx` with these arguments.
#[track_caller]
fn output(scratch: &Scratch, arguments: &str) -> Value {
    scratch.json(&format!("run model.onnx {arguments}"))["outputs"][0].take()
}

/// The numbers in nested arrays.
fn flat(values: &Value) -> Vec<f64> {
    match values.as_array() {
        Some(items) => items.iter().flat_map(flat).collect(),
        None => vec![values.as_f64().unwrap()],
    }
}

#[track_caller]
fn assert_near(output: &Value, expected: &[f64], tolerance: f64) {
    let found = flat(&output["values"]);
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}
