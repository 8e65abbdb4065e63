//! Runs a model of one node of the domain `com.example`.

use opweave::kernel::Kernel;
use opweave::{Model, Result, Session, Tensor};

use crate::onnx;

/// The output of a node called `mine`, which has no attributes.
pub fn run(kernels: &[Kernel], op: &str, opset: i64, inputs: &[Tensor]) -> Result<Tensor> {
    let named = names(inputs).into_iter().zip(inputs.to_vec());
    open(kernels, op, opset, inputs)?.run(named)?.tensor("y").cloned()
}

fn names(inputs: &[Tensor]) -> Vec<String> {
    (0..inputs.len()).map(|position| format!("x{position}")).collect()
}

/// The session of that node, for inputs of these types and of any shape.
pub fn open(kernels: &[Kernel], op: &str, opset: i64, inputs: &[Tensor]) -> Result<Session> {
    let names = names(inputs);
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let declare = |(name, input): (&&str, &Tensor)| onnx::unshaped_input(name, input.dtype());
    let declared: Vec<_> = names.iter().zip(inputs).map(declare).collect();
    let node = onnx::node(op, &names, "y").named("mine").in_domain("com.example");
    let model = onnx::model(onnx::graph(&[node], &declared, &["y"]));
    let model = Model::from_bytes(model.importing("com.example", opset).0)?;

    let builder =
        kernels.iter().fold(Session::builder(), |builder, &kernel| builder.kernel(kernel));
    builder.build(model)
}

pub fn floats(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_slice(shape, values).unwrap()
}
