//! The node under test, its inputs, and the nodes that are put around it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use opweave_kernels::registry::Attribute;
use opweave_kernels::{DataType, Kernel, Result, Shape, trace};

use super::array::Array;
use crate::graph::{Declared, Definition, Graph, Node, Operator, ValueId, ValueInfo, ValueType};
use crate::model::Model;
use crate::tensor::Tensor;

/// The node under test.
pub(super) struct Subject {
    pub operator: Operator,
    /// `None` for a built-in operator.
    pub kernel: Option<Kernel>,
    pub attributes: Vec<(String, Attribute)>,
    /// The inputs that are not varied, by position: constants, or `None` if they are omitted.
    pub fixed: BTreeMap<usize, Option<Tensor>>,
    pub input_types: BTreeMap<usize, DataType>,
    pub ranges: BTreeMap<usize, Range<f64>>,
}

/// How the inputs reach the node, and its outputs leave it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Setup {
    Plain,
    /// Each is a transposed view of every other element.
    Strided,
    /// Each is a view that repeats along its first axis.
    Repeated,
    /// Maps come before and after, and change nothing.
    Fused,
}

impl Subject {
    /// The positions of the inputs that are varied.
    pub fn varied(&self) -> impl Iterator<Item = usize> {
        (0..).filter(|position| !self.fixed.contains_key(position))
    }

    pub fn type_of(&self, position: usize, tested: DataType) -> DataType {
        self.input_types.get(&position).copied().unwrap_or(tested)
    }

    /// A model of the node with so many varied `inputs`, and `outputs`. Every size is free.
    pub fn model(&self, setup: Setup, inputs: usize, outputs: usize) -> Result<Model> {
        let mut graph = Builder::default();
        let mut node = Node::new("tested", self.operator.clone());
        node.attributes.clone_from(&self.attributes);
        let mut values = BTreeMap::new();
        for (&position, tensor) in &self.fixed {
            values.insert(position, tensor.as_ref().map(|it| graph.constant(it)).transpose()?);
        }
        for (number, position) in self.varied().take(inputs).enumerate() {
            values.insert(position, Some(graph.operand(setup, number)?));
        }
        let count = values.last_key_value().map_or(0, |(&last, _)| last + 1);
        node.inputs = (0..count).map(|position| values.get(&position).copied().flatten()).collect();

        let results: Vec<_> = (0..outputs).map(|_| graph.model.module.add_value()).collect();
        node.outputs = results.iter().copied().map(Some).collect();
        graph.graph.nodes.push(node);
        for result in results {
            let output = if setup == Setup::Fused { graph.pass_through(result) } else { result };
            graph.graph.outputs.push(output);
        }
        Ok(graph.finish())
    }
}

impl Setup {
    pub const ALL: [Self; 4] = [Self::Plain, Self::Strided, Self::Repeated, Self::Fused];

    /// What the node is to see in the place of `array`.
    pub fn adapt(self, array: Array) -> Array {
        let first_item = |mut at: Vec<usize>| {
            at.iter_mut().take(1).for_each(|first| *first = 0);
            at
        };
        if self == Self::Repeated { array.gather(array.shape(), first_item) } else { array }
    }

    /// The model's inputs, from which the node gets these [adapted](Self::adapt) arrays.
    pub fn feed(self, arrays: &[(Array, DataType)]) -> Result<Vec<(String, Tensor)>> {
        let mut feed = vec![(FLAG.into(), Tensor::from_slice([], &[true])?)];
        for (number, (array, dtype)) in arrays.iter().enumerate() {
            let mut shape = array.shape().to_vec();
            let given = match self {
                Self::Plain | Self::Fused => array.clone(),
                Self::Strided => {
                    let stored: Vec<_> = shape.iter().rev().copied().chain([2]).collect();
                    array.gather(&stored, |mut at| {
                        let is_skipped = at.pop() == Some(0);
                        at.reverse();
                        // What lies between the elements is others of them.
                        let mirrored = at.iter().zip(&shape).map(|(at, size)| size - 1 - at);
                        if is_skipped { mirrored.collect() } else { at }
                    })
                }
                Self::Repeated => {
                    let sizes = shape.iter().map(|&size| size as i64).collect();
                    feed.push((format!("shape{number}"), Tensor::from_vec([shape.len()], sizes)?));
                    shape.iter_mut().take(1).for_each(|first| *first = 1.min(*first));
                    array.gather(&shape, |at| at)
                }
            };
            feed.push((format!("x{number}"), given.to_tensor(*dtype)?));
        }
        Ok(feed)
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "on its own",
            Self::Strided => "with strided views as its inputs",
            Self::Repeated => "with broadcast views as its inputs",
            Self::Fused => "between two maps that fuse with it",
        })
    }
}

/// An input that is always true, which planning cannot know.
const FLAG: &str = "flag";

struct Builder {
    model: Definition,
    graph: Graph,
    inputs: Vec<ValueInfo>,
}

impl Default for Builder {
    fn default() -> Self {
        let (model, graph, inputs) = Default::default();
        let mut builder = Self { model, graph, inputs };
        builder.input(FLAG.into());
        builder
    }
}

impl Builder {
    fn input(&mut self, name: String) -> ValueId {
        let value = self.model.module.add_value();
        self.inputs.push(ValueInfo { name, value_type: ValueType::Unknown });
        self.graph.inputs.push(value);
        value
    }

    fn constant(&mut self, tensor: &Tensor) -> Result<ValueId> {
        let data = tensor.host_data()?.unshared().into_weight();
        Ok(self.model.module.add_constant(trace::constant(Shape::from(tensor.shape()), data)?))
    }

    fn node(&mut self, operator: &str, inputs: &[ValueId]) -> ValueId {
        let mut node = Node::new("neighbour", Operator::standard(operator, 21));
        let output = self.model.module.add_value();
        node.inputs.extend(inputs.iter().copied().map(Some));
        node.outputs.push(Some(output));
        self.graph.nodes.push(node);
        output
    }

    /// The varied input `number`, as the node gets it.
    fn operand(&mut self, setup: Setup, number: usize) -> Result<ValueId> {
        let x = self.input(format!("x{number}"));
        Ok(match setup {
            Setup::Plain => x,
            Setup::Strided => {
                let mut list = |item: i64| self.constant(&Tensor::from_slice([1], &[item])?);
                let (start, end, last) = (list(1)?, list(2)?, list(-1)?);
                let odd = self.node("Slice", &[x, start, end, last]);
                let squeezed = self.node("Squeeze", &[odd, last]);
                self.node("Transpose", &[squeezed])
            }
            Setup::Repeated => {
                let shape = self.input(format!("shape{number}"));
                self.node("Expand", &[x, shape])
            }
            Setup::Fused => self.pass_through(x),
        })
    }

    /// A map that takes every type.
    fn pass_through(&mut self, x: ValueId) -> ValueId {
        self.node("Where", &[self.graph.inputs[0], x, x])
    }

    fn finish(self) -> Model {
        let Self { mut model, graph, inputs } = self;
        let output =
            |number| ValueInfo { name: format!("y{number}"), value_type: ValueType::Unknown };
        model.outputs = Arc::new(Declared::new((0..graph.outputs.len()).map(output).collect()));
        (model.inputs, model.input_values) = (Declared::new(inputs), graph.inputs.clone());
        model.module.graphs.push(graph);
        Model(Arc::new(model))
    }
}
