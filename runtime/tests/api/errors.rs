//! What a program can learn from an error without reading its text.

use std::error::Error as _;
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};

use opweave::DataType::{Bool, Float32};
use opweave::{Error, ErrorKind, Limit, Limits, Model, Result, Session, Tensor};

use crate::models::{open, rows};
use crate::onnx::{self, Message, from_x_to_y, graph, input, model, node, tensor};

fn run_under(limits: Limits, model: &Message) -> Result<()> {
    let model = Model::from_bytes_with(model.0.clone(), limits)?;
    Session::builder().build(model)?.run([("x", rows(100, 1.0))]).map(drop)
}

#[test]
fn each_limit_is_named() {
    let relu = onnx::relu();
    let spell = node("Cast", &["x"], "y").with_int("to", opweave::DataType::String.number().into());
    let cases = [
        (Limits::new().nesting(0), &relu, Limit::Nesting, ErrorKind::InvalidModel),
        (Limits::new().nodes(0), &relu, Limit::Nodes, ErrorKind::InvalidModel),
        (Limits::new().rank(1), &relu, Limit::Rank, ErrorKind::Unsupported),
        (Limits::new().tensor_bytes(8), &relu, Limit::TensorBytes, ErrorKind::OutOfMemory),
        (Limits::new().gpu_bytes(8), &relu, Limit::GpuBytes, ErrorKind::OutOfMemory),
        (
            Limits::new().host_elements(8),
            &from_x_to_y(&[spell]),
            Limit::HostElements,
            ErrorKind::OutOfMemory,
        ),
    ];
    for (limits, model, limit, kind) in cases {
        let error = run_under(limits, model).unwrap_err();
        assert_eq!((error.limit(), error.kind()), (Some(limit), kind), "{error}");
        run_under(Limits::new(), model).unwrap();
    }
}

#[test]
fn the_node_is_named_while_reading_binding_and_planning() {
    let faulty = [
        node("Relu", &["lost"], "y"),
        node("Relu", &["x"], "y").in_domain("not.imported"),
        node("Relu", &["y"], "y"),
        node("Concat", &["x"], "y"),
        node("MatMul", &["x", "x"], "y"),
    ];
    for node in faulty {
        let error = run_under(Limits::new(), &from_x_to_y(&[node.named("culprit")])).unwrap_err();
        assert_eq!((error.node(), error.limit()), (Some("culprit"), None), "{error}");
    }
    let error = open(onnx::relu()).unwrap().run([("z", rows(1, 0.0))]).unwrap_err();
    assert_eq!(error.node(), None);
}

#[test]
fn within_a_subgraph_the_inner_node_is_named() {
    for inner in [node("MatMul", &["x", "x"], "z"), node("Relu", &["lost"], "z")] {
        let branch = graph(&[inner.named("inner")], &[], &["z"]);
        let choice = node("If", &["c"], "y").with_graph("then_branch", &branch);
        let choice = choice.with_graph("else_branch", &branch);
        let main = graph(&[choice], &[input("x", Float32, &["rows", "3"])], &["y"]);
        let model = model(main.with_weight(tensor("c", Bool, &[], &[1])));
        assert_eq!(run_under(Limits::new(), &model).unwrap_err().node(), Some("inner"));
    }
}

#[test]
fn the_source_survives_context_and_cloning() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    let weight = onnx::external_tensor("w", &[2], "absent.bin");
    std::fs::write(&path, model(graph(&[], &[], &["w"]).with_weight(weight))).unwrap();
    let error = Model::open(&path).unwrap_err().clone();
    let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::NotFound));
    assert_eq!(error.kind(), ErrorKind::NoSuchFile);

    assert!(Model::from_bytes([8]).unwrap_err().source().is_some());
    assert!(Tensor::from_onnx(&[8]).unwrap_err().source().is_some());
}

#[test]
fn an_error_is_a_pointer_that_can_go_anywhere() {
    fn size_of_portable<T: Clone + Send + Sync + UnwindSafe + RefUnwindSafe>() -> usize {
        size_of::<T>()
    }
    assert_eq!(size_of_portable::<Error>(), size_of::<usize>());
}
