//! `opweave bench`

use opweave::DataType;
use serde_json::{Value, json};

use crate::onnx::{add, echo};
use crate::scratch::{Scratch, npy};

fn shapes(report: &Value) -> Value {
    report["inputs"].as_array().unwrap().iter().map(|input| input["shape"].clone()).collect()
}

#[test]
fn times_as_many_runs_as_asked_for() {
    let report = Scratch::with_model(add()).json("bench model.onnx --runs 7");
    assert_eq!(report["runs"], 7);
    assert_eq!(shapes(&report), json!([[1, 3], [1, 3]]));
    let times = ["min_ms", "median_ms", "p90_ms", "max_ms"].map(|key| report[key].as_f64());
    assert!(times[0] > Some(0.0) && times.is_sorted(), "{report}");
}

#[test]
fn a_named_dimension_follows_the_inputs_that_are_given() {
    let scratch = Scratch::with_model(add());
    scratch.write("b.npy", npy("<f4", "(2, 3)", [0; 24]));
    let shapes = |given| shapes(&scratch.json(&format!("bench model.onnx --runs 1 {given}")));
    assert_eq!(shapes("--shape a=5x3"), json!([[5, 3], [5, 3]]));
    assert_eq!(shapes("--input b=b.npy"), json!([[2, 3], [2, 3]]));
}

#[test]
fn makes_up_inputs_of_any_type() {
    for dtype in [DataType::Int64, DataType::Bool, DataType::Float16, DataType::String] {
        let report = Scratch::with_model(echo(dtype, &["2"])).json("bench model.onnx --runs 1");
        assert_eq!(report["inputs"], json!([{"name": "x", "dtype": dtype.as_str(), "shape": [2]}]));
    }
}

#[test]
fn refuses_a_shape_that_cannot_be() {
    let scratch = Scratch::with_model(add());
    scratch.fails("bench model.onnx -s a=2by3", r#""2by3" is not a shape such as 1x128"#);
    scratch.fails("bench model.onnx -s a=2x4", "expected float32[rows, 3], got float32[2, 4]");
    scratch.fails("bench model.onnx -s a=99999999999x3", "too large");
}
