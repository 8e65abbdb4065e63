//! The command never writes over a file that it reads.

use std::fs;

use opweave::DataType;

use crate::onnx::{echo, external_tensor, floats, graph, model, relu};
use crate::scratch::{Scratch, npy};

fn relu_with(input: &str) -> Scratch {
    let scratch = Scratch::with_model(relu());
    scratch.write(input, npy("<f4", "(1, 3)", floats(&[1.0, -2.0, 3.0])));
    scratch
}

#[track_caller]
fn assert_kept(scratch: &Scratch, file: &str, arguments: &str) {
    let before = fs::read(scratch.path(file)).unwrap();
    scratch.fails(arguments, "will not replace");
    assert_eq!(fs::read(scratch.path(file)).unwrap(), before);
}

#[test]
fn an_input_under_any_spelling() {
    let scratch = relu_with("data/y.npy");
    for folder in ["data", "./data/", "data/../data", "data/new/.."] {
        assert_kept(&scratch, "data/y.npy", &format!("run model.onnx -i data/y.npy -o {folder}"));
    }
    assert!(!scratch.list("data").iter().any(|name| name.starts_with('.')));
}

#[cfg(unix)]
#[test]
fn an_input_behind_a_link() {
    let scratch = relu_with("data/y.npy");
    std::os::unix::fs::symlink("data", scratch.path("alias")).unwrap();
    std::os::unix::fs::symlink("data/y.npy", scratch.path("x.npy")).unwrap();
    assert_kept(&scratch, "data/y.npy", "run model.onnx -i data/y.npy -o alias");
    assert_kept(&scratch, "data/y.npy", "run model.onnx -i x.npy -o data");
}

#[test]
fn the_model_and_its_external_data() {
    let weighted = model(graph(&[], &[], &["w"]).with_weight(external_tensor("w", &[1], "w.npy")));
    let scratch = Scratch::with_model(weighted);
    scratch.write("w.npy", floats(&[1.0]));
    assert_kept(&scratch, "w.npy", "run model.onnx -o .");

    scratch.write("x.npy", echo(DataType::Float32, &[]));
    scratch.write("one.npy", npy("<f4", "()", floats(&[1.0])));
    assert_kept(&scratch, "x.npy", "run x.npy -i one.npy -o .");
}

#[test]
fn a_trace_goes_to_none_of_them() {
    let scratch = relu_with("x.npy");
    fs::hard_link(scratch.path("x.npy"), scratch.path("trace.json")).unwrap();
    assert_kept(&scratch, "model.onnx", "bench model.onnx --trace ./model.onnx");
    assert_kept(&scratch, "x.npy", "bench model.onnx -i x.npy --trace trace.json");
}
