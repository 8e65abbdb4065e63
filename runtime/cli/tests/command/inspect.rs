//! `opweave inspect`

use serde_json::json;

use crate::onnx::{from_x_to_y, node};
use crate::scratch::{Scratch, assert_holds, exits_with};

#[test]
fn lists_the_interface_and_every_unsupported_operator() {
    let nodes = [
        node("Sharpen", &["x"], "a"),
        node("Sharpen", &["a"], "b"),
        node("Relu", &["b"], "c"),
        node("Blur", &["c"], "y").in_domain("com.example"),
    ];
    let scratch = Scratch::with_model(from_x_to_y(&nodes).importing("com.example", 2));
    assert_eq!(
        scratch.succeeds("inspect model.onnx").stdout,
        "IR version: 10\n\
         nodes: 4\n\
         opsets:\n  ai.onnx 18\n  com.example 2\n\
         inputs:\n  x: float32[rows, 3]\n\
         outputs:\n  y: unknown\n\
         unsupported operators:\n  ai.onnx Sharpen (opset 18, 2 nodes)\n  \
         com.example Blur (opset 2, 1 node)\n",
    );
    let report = scratch.json("inspect model.onnx");
    assert_eq!(report["inputs"][0]["shape"], json!(["rows", 3]));
    assert_eq!(
        report["unsupported_operators"][0],
        json!({"domain": "ai.onnx", "name": "Sharpen", "opset": 18, "nodes": 2}),
    );
}

#[test]
fn shows_the_plan_and_writes_its_shaders() {
    let nodes = [node("Add", &["x", "x"], "twice"), node("Tanh", &["twice"], "y")];
    let scratch = Scratch::with_model(from_x_to_y(&nodes));
    let printed = scratch.succeeds("inspect model.onnx --plan --shape 5x3 --wgsl shaders");
    assert_holds(&printed.stdout, "plan:\n  0  [\"twice\", \"y\"]: map");
    assert_holds(&printed.stdout, "float32[15]");

    assert_eq!(scratch.list("shaders"), ["0-map.wgsl"]);
    let shader = std::fs::read_to_string(scratch.path("shaders/0-map.wgsl")).unwrap();
    assert_holds(&shader, "@compute");
    assert_holds(&shader, "tanh");
}

#[test]
fn the_plan_and_the_profile_name_the_nodes_on_the_host() {
    let nodes = [
        node("Cast", &["x"], "wide").with_int("to", 11),
        node("Tanh", &["wide"], "squashed"),
        node("Cast", &["squashed"], "narrow").with_int("to", 1),
        node("Add", &["narrow", "x"], "y"),
    ];
    let scratch = Scratch::with_model(from_x_to_y(&nodes));
    // That tier has no `f64`.
    let print = |line| exits_with(0, scratch.command(line).env("OPWEAVE_TIER", "baseline")).stdout;
    let plan = print("inspect model.onnx --plan --shape 500x3");
    let profile = print("bench model.onnx --shape 500x3 --runs 1 --profile");
    for (printed, title) in [(plan, "nodes on the host:\n"), (profile, "node on the host")] {
        let rows = printed.split_once(title).unwrap().1.lines().take_while(|it| !it.is_empty());
        let rows = rows.filter(|it| it.contains('.'));
        let mut names: Vec<_> = rows.filter_map(|it| it.trim().split([' ', ':']).next()).collect();
        names.sort_unstable();
        assert_eq!(names, ["narrow", "squashed", "wide"], "{printed}");
    }
}

#[test]
fn the_shaders_of_an_earlier_plan_are_removed_and_the_users_own_are_not() {
    let scratch = Scratch::with_model(from_x_to_y(&[node("Softmax", &["x"], "y")]));
    scratch.succeeds("inspect model.onnx --wgsl shaders");
    scratch.write("shaders/1-mine.wgsl", "fn mine() {}");
    scratch.write("model.onnx", from_x_to_y(&[node("Tanh", &["x"], "y")]));
    assert_holds(&scratch.succeeds("inspect model.onnx --wgsl shaders").stderr, "removed");
    assert_eq!(scratch.list("shaders"), ["0-map.wgsl", "1-mine.wgsl"]);
}

#[test]
fn lists_every_node_that_a_session_would_refuse() {
    let nodes = [
        node("Relu", &["x"], "a").with_int("slope", 2),
        node("Add", &["a"], "b"),
        node("BeamSearch", &["b"], "y").in_domain("com.microsoft"),
    ];
    let scratch = Scratch::with_model(from_x_to_y(&nodes));
    let printed = scratch.succeeds("inspect model.onnx");
    let (_, refused) = printed.stdout.split_once("refused nodes:\n").unwrap();
    assert_holds(refused, r#"node "a" (ai.onnx Relu, opset 18): unknown attribute "slope""#);
    assert_holds(refused, r#"node "b" (ai.onnx Add, opset 18): input 1 (b) is missing"#);
    assert_holds(&printed.stderr, "BeamSearch: a search is not run within a model");

    let report = scratch.json("inspect model.onnx");
    assert_eq!(report["refused_nodes"].as_array().unwrap().len(), 2);
    assert_holds(report["unsupported_operators"][0]["advice"].as_str().unwrap(), "export the");
}
