//! Runs a model of one node of the domain `com.example`.

use opweave::kernel::Kernel;
use opweave::{Model, Result, Session, Tensor};
use prost::encoding::{bytes, int64};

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
    let mut node =
        [field(2, "y"), field(3, "mine"), field(4, op), field(7, "com.example")].concat();
    let mut graph = field(12, field(1, "y"));
    for (name, input) in names.iter().zip(inputs) {
        let tensor_type = field(1, number(1, input.dtype().number().into()));
        graph.extend(field(11, [field(1, name), field(2, tensor_type)].concat()));
        node.extend(field(1, name));
    }
    graph.extend(field(1, node));
    let import = [field(1, "com.example"), number(2, opset)].concat();
    let model = Model::from_bytes([number(1, 10), field(7, graph), field(8, import)].concat())?;

    let builder =
        kernels.iter().fold(Session::builder(), |builder, &kernel| builder.kernel(kernel));
    builder.build(model)
}

pub fn floats(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_slice(shape, values).unwrap()
}

/// A string or a message, under its tag in `onnx.proto`.
fn field(tag: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoded = Vec::new();
    bytes::encode(tag, &content.as_ref().to_vec(), &mut encoded);
    encoded
}

fn number(tag: u32, value: i64) -> Vec<u8> {
    let mut encoded = Vec::new();
    int64::encode(tag, &value, &mut encoded);
    encoded
}
