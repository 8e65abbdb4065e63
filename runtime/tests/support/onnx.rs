//! Writes ONNX files, broken ones included. The field numbers are those of `onnx.proto`.

use opweave::DataType;
use prost::encoding::{WireType, encode_key, encode_varint};

/// An encoded protobuf message.
#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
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

    fn repeated(self, field: u32, values: &[impl AsRef<[u8]>]) -> Self {
        values.iter().fold(self, |message, value| message.bytes(field, value))
    }

    /// Of a node.
    pub fn named(self, name: &str) -> Self {
        self.bytes(3, name)
    }

    /// Of a node.
    pub fn in_domain(self, domain: &str) -> Self {
        self.bytes(7, domain)
    }

    /// Of a node.
    pub fn with_graph(self, attribute: &str, graph: &Message) -> Self {
        self.bytes(5, new().bytes(1, attribute).bytes(6, graph).number(20, 5))
    }

    /// Of a node.
    pub fn with_int(self, attribute: &str, value: i64) -> Self {
        self.bytes(5, new().bytes(1, attribute).number(3, value).number(20, 2))
    }

    /// Of a node.
    pub fn with_ints(self, attribute: &str, values: &[i64]) -> Self {
        let named = new().bytes(1, attribute).number(20, 7);
        self.bytes(5, values.iter().fold(named, |list, &value| list.number(8, value)))
    }

    /// Of a node.
    pub fn with_outputs(self, outputs: &[&str]) -> Self {
        self.repeated(2, outputs)
    }

    /// Of a graph.
    pub fn with_weight(self, tensor: Message) -> Self {
        self.bytes(5, tensor)
    }

    /// Of a model: a function of the domain `com.example`.
    pub fn with_function(
        self,
        name: &str,
        inputs: &[&str],
        body: &[Message],
        output: &str,
    ) -> Self {
        let signature = new().bytes(1, name).repeated(4, inputs).bytes(5, output);
        self.bytes(25, signature.repeated(7, body).bytes(10, "com.example"))
    }

    /// Of an external tensor.
    pub fn at_offset(self, offset: u64) -> Self {
        self.bytes(13, new().bytes(1, "offset").bytes(2, offset.to_string()))
    }

    /// Of a model.
    pub fn importing(self, domain: &str, version: i64) -> Self {
        self.bytes(8, new().bytes(1, domain).number(2, version))
    }
}

fn new() -> Message {
    Message::default()
}

/// A model of opset 18.
pub fn model(graph: Message) -> Message {
    model_of_opset(graph, 18)
}

/// A model that imports this version of the default domain.
pub fn model_of_opset(graph: Message, opset: i64) -> Message {
    new().number(1, 10).bytes(7, graph).importing("", opset)
}

/// A graph whose outputs declare no type.
pub fn graph(nodes: &[Message], inputs: &[Message], outputs: &[&str]) -> Message {
    let outputs: Vec<_> = outputs.iter().map(|name| new().bytes(1, name)).collect();
    new().repeated(1, nodes).repeated(11, inputs).repeated(12, &outputs)
}

/// A node without attributes.
pub fn node(operator: &str, inputs: &[&str], output: &str) -> Message {
    new().repeated(1, inputs).bytes(2, output).bytes(4, operator)
}

/// A graph's input. Each dimension is a number or a name.
pub fn input(name: &str, dtype: DataType, dims: &[&str]) -> Message {
    new().bytes(1, name).bytes(2, tensor_type(dtype, dims))
}

/// A graph's input that is a tensor of any rank.
pub fn unshaped_input(name: &str, dtype: DataType) -> Message {
    new().bytes(1, name).bytes(2, new().bytes(1, new().number(1, dtype.number().into())))
}

/// A graph's input that is an optional tensor.
pub fn optional_input(name: &str, dtype: DataType, dims: &[&str]) -> Message {
    new().bytes(1, name).bytes(2, new().bytes(9, new().bytes(1, tensor_type(dtype, dims))))
}

/// A graph's input that is a sequence of tensors.
pub fn sequence_input(name: &str, dtype: DataType, dims: &[&str]) -> Message {
    new().bytes(1, name).bytes(2, new().bytes(4, new().bytes(1, tensor_type(dtype, dims))))
}

/// A value that is a sequence of tensors.
pub fn sequence(name: &str, tensors: &[Message]) -> Message {
    new().bytes(1, name).number(2, 1).repeated(3, tensors)
}

/// A graph's input that is a map.
pub fn map_input(name: &str, key: DataType, value: DataType) -> Message {
    let map = new().number(1, key.number().into()).bytes(2, tensor_type(value, &[]));
    new().bytes(1, name).bytes(2, new().bytes(5, map))
}

/// A value that is a map from integers.
pub fn map(entries: &[(i64, Message)]) -> Message {
    let keys = entries.iter().fold(new().number(2, 7), |map, (key, _)| map.number(3, *key));
    let values: Vec<_> = entries.iter().map(|(_, value)| value.clone()).collect();
    keys.bytes(5, sequence("", &values))
}

fn tensor_type(dtype: DataType, dims: &[&str]) -> Message {
    let dim = |dim: &&str| match dim.parse() {
        Ok(size) => new().number(1, size),
        Err(_) => new().bytes(2, dim),
    };
    let shape = new().repeated(1, &dims.iter().map(dim).collect::<Vec<_>>());
    let tensor = new().number(1, dtype.number().into()).bytes(2, shape);
    new().bytes(1, tensor)
}

fn tensor_header(name: &str, dtype: DataType, dims: &[i64]) -> Message {
    let sized = dims.iter().fold(new(), |message, &dim| message.number(1, dim));
    sized.number(2, dtype.number().into()).bytes(8, name)
}

/// A tensor of little-endian elements.
pub fn tensor(name: &str, dtype: DataType, dims: &[i64], data: &[u8]) -> Message {
    tensor_header(name, dtype, dims).bytes(9, data)
}

/// A float32 tensor whose elements are in the file at `location`.
pub fn external_tensor(name: &str, dims: &[i64], location: &str) -> Message {
    let entry = new().bytes(1, "location").bytes(2, location);
    tensor_header(name, DataType::Float32, dims).bytes(13, entry).number(14, 1)
}

/// The data of a float32 tensor.
pub fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// A model of these nodes, from `x: float32[rows, 3]` to `y`.
pub fn from_x_to_y(nodes: &[Message]) -> Message {
    model(graph(nodes, &[input("x", DataType::Float32, &["rows", "3"])], &["y"]))
}

/// `y = Relu(x)`.
pub fn relu() -> Message {
    from_x_to_y(&[node("Relu", &["x"], "y")])
}

/// `sum = a + b`, where both are `float32[rows, 3]`.
pub fn add() -> Message {
    let inputs = ["a", "b"].map(|name| input(name, DataType::Float32, &["rows", "3"]));
    model(graph(&[node("Add", &["a", "b"], "sum")], &inputs, &["sum"]))
}

/// A model whose output is its input `x`.
pub fn echo(dtype: DataType, dims: &[&str]) -> Message {
    model(graph(&[], &[input("x", dtype, dims)], &["x"]))
}
