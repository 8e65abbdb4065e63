//! Writes a model of one node. The field numbers are those of `onnx.proto`.

use opweave::DataType;
use prost::encoding::{WireType, encode_key, encode_varint};

const IR_VERSION: i64 = 10;
const INT: i64 = 2;
const INTS: i64 = 7;

/// An operator with its attributes.
#[derive(Clone)]
pub struct Node {
    pub operator: &'static str,
    domain: &'static str,
    opset: i64,
    outputs: usize,
    attributes: Vec<Message>,
}

impl Node {
    pub fn new(operator: &'static str, opset: i64) -> Self {
        Self { operator, domain: "", opset, outputs: 1, attributes: Vec::new() }
    }

    pub fn in_domain(self, domain: &'static str) -> Self {
        Self { domain, ..self }
    }

    pub fn outputs(self, outputs: usize) -> Self {
        Self { outputs, ..self }
    }

    pub fn int(mut self, name: &str, value: i64) -> Self {
        self.attributes.push(Message::named(name).number(20, INT).number(3, value));
        self
    }

    pub fn ints(mut self, name: &str, values: &[i64]) -> Self {
        let list = Message::named(name).number(20, INTS);
        self.attributes.push(values.iter().fold(list, |list, &value| list.number(8, value)));
        self
    }

    /// The file, with inputs `x0`, `x1` and so on of these types and shapes, and the output `y0`.
    pub fn model<'a>(&self, inputs: impl Iterator<Item = (DataType, &'a [usize])>) -> Vec<u8> {
        let mut node = Message::default().bytes(4, self.operator).bytes(7, self.domain);
        let mut graph = Message::default().bytes(12, Message::named("y0"));
        for (position, (dtype, shape)) in inputs.enumerate() {
            let name = format!("x{position}");
            graph = graph.bytes(11, Message::named(&name).bytes(2, tensor_type(dtype, shape)));
            node = node.bytes(1, name);
        }
        node = (0..self.outputs).fold(node, |node, at| node.bytes(2, format!("y{at}")));
        node = self.attributes.iter().fold(node, |node, attribute| node.bytes(5, attribute));
        let opset = Message::named(self.domain).number(2, self.opset);
        Message::default().number(1, IR_VERSION).bytes(7, graph.bytes(1, node)).bytes(8, opset).0
    }
}

fn tensor_type(dtype: DataType, shape: &[usize]) -> Message {
    let dims = shape.iter().map(|&size| Message::default().number(1, size as i64));
    let shape = dims.fold(Message::default(), |shape, dim| shape.bytes(1, dim));
    Message::default().bytes(1, Message::default().number(1, dtype.number().into()).bytes(2, shape))
}

/// An encoded protobuf message.
#[derive(Clone, Default)]
struct Message(Vec<u8>);

impl Message {
    fn named(name: &str) -> Self {
        Self::default().bytes(1, name)
    }

    fn number(mut self, field: u32, value: i64) -> Self {
        encode_key(field, WireType::Varint, &mut self.0);
        encode_varint(value as u64, &mut self.0);
        self
    }

    fn bytes(mut self, field: u32, value: impl AsRef<[u8]>) -> Self {
        encode_key(field, WireType::LengthDelimited, &mut self.0);
        encode_varint(value.as_ref().len() as u64, &mut self.0);
        self.0.extend(value.as_ref());
        self
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
