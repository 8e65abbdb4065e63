//! Each kind of broken model gets a message that names the cause.

use opweave::DataType;

use crate::onnx::{Message, from_x_to_y, graph, input, model, node, relu, tensor};
use crate::scratch::Scratch;

#[track_caller]
fn assert_refused(model: impl AsRef<[u8]>, cause: &str) {
    let printed = Scratch::with_model(model).fails("bench model.onnx --runs 1", cause);
    assert_eq!(printed.stdout, "");
}

#[test]
fn a_path_that_is_no_file() {
    let scratch = Scratch::with_model("");
    scratch.fails("inspect absent.onnx", "no such file: absent.onnx");
    scratch.fails("inspect .", "cannot read .");
}

#[test]
fn a_file_that_is_no_model() {
    assert_refused("", "model.onnx: not an ONNX model: the file is empty");
    assert_refused("version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull");
    assert_refused("\n<!DOCTYPE html><title>Not Found</title>", "it is an HTML page");
    assert_refused(b"PK\x03\x04\0\0\x08\x08", "a PyTorch checkpoint");
    for text in ["<\n   ir_version: 9,\n>", "ir_version: 9\n", "{\n  \"irVersion\": \"9\""] {
        assert_refused(text, "it is a model in text form or JSON");
    }
    assert_refused(b"\x93NUMPY\x01\0", "it is a NumPy array");
    assert_refused([0; 8], "no valid protobuf (invalid tag value: 0)");
    assert_refused("Entry not found", "not an ONNX model");
}

#[test]
fn a_download_that_stopped_at_any_byte() {
    let whole = relu().0;
    let scratch = Scratch::with_model(&whole[..whole.len() / 2]);
    scratch.fails("inspect model.onnx", "the file is truncated");
    for length in 1..whole.len() {
        scratch.write("model.onnx", &whole[..length]);
        scratch.fails("inspect model.onnx", "error: model.onnx: ");
    }
}

#[test]
fn an_operator_or_an_opset_that_is_unknown() {
    assert_refused(from_x_to_y(&[node("Sharpen", &["x"], "y")]), "operator: ai.onnx Sharpen");
    let foreign = from_x_to_y(&[node("Relu", &["x"], "y").in_domain("com.example")]);
    assert_refused(&foreign, r#"imports no opset of its domain "com.example""#);
    assert_refused(foreign.importing("com.example", 1), "operator: com.example Relu");
    assert_refused(relu().importing("ai.onnx", 400), "needs opset 400");
}

#[test]
fn a_graph_that_is_not_connected_as_it_must_be() {
    let relu = |input, output| node("Relu", &[input], output);
    assert_refused(from_x_to_y(&[relu("y", "a"), relu("a", "y")]), "a cycle through node");
    assert_refused(from_x_to_y(&[relu("lost", "y")]), r#""lost" is no input"#);
    assert_refused(from_x_to_y(&[relu("x", "a")]), r#"a graph's output: "y" is no input"#);
    assert_refused(from_x_to_y(&[relu("x", "y"), relu("x", "y")]), "more than once");
}

#[test]
fn a_node_that_lacks_an_attribute() {
    assert_refused(from_x_to_y(&[node("Concat", &["x"], "y")]), r#"attribute "axis" is missing"#);
}

#[test]
fn a_weight_whose_shape_does_not_fit_its_data() {
    let weight = |dims: &[i64]| {
        model(graph(&[], &[], &["w"]).with_weight(tensor("w", DataType::Float32, dims, &[0; 12])))
    };
    assert_refused(weight(&[4]), r#""w": size mismatch: 4 float32 elements take 16 bytes"#);
    assert_refused(weight(&[-3]), "negative size");
    assert_refused(weight(&[1 << 40, 1 << 40]), "too large");
}

#[test]
fn a_tensor_that_no_memory_holds() {
    let sizes = [1_i64 << 22; 2].map(i64::to_le_bytes).concat();
    let fill = graph(&[node("ConstantOfShape", &["shape"], "y")], &[], &["y"]);
    assert_refused(
        model(fill.with_weight(tensor("shape", DataType::Int64, &[2], &sizes))),
        "too large",
    );
}

#[test]
fn graphs_that_are_nested_too_deep() {
    let leaf = graph(&[node("Identity", &["c"], "y")], &[], &["y"]);
    let branch = |inner: &Message| {
        node("If", &["c"], "y").with_graph("then_branch", inner).with_graph("else_branch", &leaf)
    };
    let nested = (0..300).fold(leaf.clone(), |inner, _| graph(&[branch(&inner)], &[], &["y"]));
    let root = graph(&[branch(&nested)], &[input("c", DataType::Bool, &[])], &["y"]);
    assert_refused(model(root), "nested");
}
