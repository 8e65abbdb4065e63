//! `check`, and the two options that follow up on it.

use opweave::DataType;
use serde_json::json;

use crate::onnx::{self, node};
use crate::scratch::{Scratch, assert_holds};

/// The length of a `float16` vector, by way of its square.
fn length() -> Scratch {
    let nodes = [
        node("MatMul", &["x", "x"], "squared").named("square"),
        node("Sqrt", &["squared"], "y").named("root"),
    ];
    let inputs = [onnx::input("x", DataType::Float16, &["2"])];
    Scratch::with_model(onnx::model(onnx::graph(&nodes, &inputs, &["y"])))
}

#[test]
fn an_overflow_fails_the_check_until_its_nodes_are_kept_in_float32() {
    let scratch = length();
    let printed = scratch.fails("check model.onnx -i x=300,400", r#"at the node "square""#);
    assert_holds(&printed.stdout, "Nodes to keep in float32: square,root\n");
    assert_holds(&printed.stdout, r#"node "square" (MatMul) overflows: its result reaches 2.5e5"#);

    let printed = scratch.fails("check model.onnx -i x=300,400 --json", "found a fault");
    let report: serde_json::Value = serde_json::from_str(&printed.stdout).unwrap();
    assert_eq!(report["finding"]["cause"], "overflow");
    assert_eq!(report["overflows"], json!(["square"]));

    let mended = "model.onnx -i x=300,400 --float32 square,root";
    assert_holds(&scratch.succeeds(&format!("check {mended}")).stdout, "No fault found.\n");
    assert_eq!(scratch.json(&format!("run {mended}"))["outputs"][0]["values"], 500.0);
}

#[test]
fn inputs_are_made_up() {
    let printed = length().succeeds("check model.onnx --reference baseline --all");
    assert_holds(&printed.stderr, "made up input x: float16[2]");
    assert_holds(&printed.stdout, "Compared 2 results with the tier baseline");
    length().fails("check model.onnx --reference cpu", r#"there is no reference "cpu""#);
}

#[test]
fn run_gives_the_values_that_are_named() {
    let scratch = length();
    let outputs = &scratch.json("run model.onnx -i x=3,4 --output squared")["outputs"];
    assert_eq!(outputs.as_array().unwrap().len(), 1);
    assert_eq!((&outputs[0]["name"], &outputs[0]["values"]), (&json!("squared"), &json!(25.0)));
    scratch.fails("run model.onnx -i x=3,4 --output sqared", r#"did you mean "squared"?"#);
}
