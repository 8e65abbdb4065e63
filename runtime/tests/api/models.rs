//! The models and helpers that several tests use.

use std::fmt::Debug;

use opweave::DataType::Float32;
use opweave::{Device, ErrorKind, Model, Outputs, Result, Session, Tensor};

use crate::onnx::{self, Message, graph, input, model, node, tensor};

pub fn open(model: Message) -> Result<Session> {
    Session::builder().build(Model::from_bytes(model.0)?)
}

/// For a test that counts what is created, while others use the shared device.
pub fn open_on_own_device(model: Message) -> Result<Session> {
    let builder = Session::builder().device(Device::builder().open()?).compile_ahead(false);
    builder.build(Model::from_bytes(model.0)?)
}

/// The pipelines, buffers and bind groups that the session's device has created.
pub fn creations(session: &Session) -> [u64; 3] {
    let counts = session.device().statistics();
    [counts.pipelines_created(), counts.buffers_created(), counts.bind_groups_created()]
}

/// `sum = x + w` and `product = x * w`, of `x: float32[rows, 3]`. `w` defaults to `[1, 2, 3]`.
pub fn sum_and_product() -> Message {
    let nodes = [node("Add", &["x", "w"], "sum"), node("Mul", &["x", "w"], "product")];
    let inputs = [input("x", Float32, &["rows", "3"]), input("w", Float32, &["3"])];
    let default = tensor("w", Float32, &[3], &onnx::floats(&[1.0, 2.0, 3.0]));
    model(graph(&nodes, &inputs, &["sum", "product"]).with_weight(default))
}

/// A `float32[count, 3]` that is full of `value`.
pub fn rows(count: usize, value: f32) -> Tensor {
    Tensor::from_vec([count, 3], vec![value; 3 * count]).unwrap()
}

#[track_caller]
pub fn floats(outputs: &Outputs, name: &str) -> Vec<f32> {
    outputs.tensor(name).unwrap().as_slice().unwrap().to_vec()
}

#[track_caller]
pub fn assert_invalid(result: Result<impl Debug>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(cause), "expected {cause:?} in: {error}");
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}
