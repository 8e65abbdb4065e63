//! Sessions of one node, for what the GPU does between two runs of a model.

use opweave::{Model, Result, Session, SessionBuilder};
use prost::Message;

/// A node whose inputs take any type and shape.
pub struct SingleNode<'a> {
    pub domain: &'a str,
    pub operator: &'a str,
    pub opset: i64,
    pub inputs: &'a [&'a str],
    pub outputs: &'a [&'a str],
}

impl SingleNode<'_> {
    pub fn session(&self, builder: SessionBuilder) -> Result<Session> {
        let names = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
        let values =
            |names: &[&str]| names.iter().map(|&it| ValueInfo { name: it.into() }).collect();
        let node = Node {
            input: names(self.inputs),
            output: names(self.outputs),
            op_type: self.operator.into(),
            domain: self.domain.into(),
        };
        let graph =
            Graph { node: vec![node], input: values(self.inputs), output: values(self.outputs) };
        let opset_import = vec![Opset { domain: self.domain.into(), version: self.opset }];
        let file = File { ir_version: 10, graph: Some(graph), opset_import };
        builder.build(Model::from_bytes(file.encode_to_vec())?)
    }
}

// The tags are those of `onnx.proto`.

#[derive(Message)]
struct File {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(message, tag = "7")]
    graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    opset_import: Vec<Opset>,
}

#[derive(Message)]
struct Opset {
    #[prost(string, tag = "1")]
    domain: String,
    #[prost(int64, tag = "2")]
    version: i64,
}

#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = "1")]
    node: Vec<Node>,
    #[prost(message, repeated, tag = "11")]
    input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    output: Vec<ValueInfo>,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    output: Vec<String>,
    #[prost(string, tag = "4")]
    op_type: String,
    #[prost(string, tag = "7")]
    domain: String,
}

#[derive(Message)]
struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
}
