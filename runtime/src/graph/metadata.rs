//! What a model says about itself.

/// The descriptive fields of a model. Those that it leaves out are empty, or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    pub(crate) producer_name: String,
    pub(crate) producer_version: String,
    pub(crate) graph_name: String,
    pub(crate) graph_description: String,
    pub(crate) domain: String,
    pub(crate) description: String,
    pub(crate) version: i64,
    pub(crate) ir_version: i64,
    pub(crate) properties: Vec<(String, String)>,
}

impl Metadata {
    /// The program that wrote the model.
    pub fn producer_name(&self) -> &str {
        &self.producer_name
    }

    /// The version of that program.
    pub fn producer_version(&self) -> &str {
        &self.producer_version
    }

    /// The name of the main graph.
    pub fn graph_name(&self) -> &str {
        &self.graph_name
    }

    /// The documentation of the main graph.
    pub fn graph_description(&self) -> &str {
        &self.graph_description
    }

    /// The model's own namespace, in reverse DNS form.
    pub fn domain(&self) -> &str {
        &self.domain
    }

    /// The documentation of the model.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The version that its author gave the model.
    pub fn version(&self) -> i64 {
        self.version
    }

    /// The version of the ONNX file format.
    pub fn ir_version(&self) -> i64 {
        self.ir_version
    }

    /// The custom keys with their values.
    pub fn properties(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}
