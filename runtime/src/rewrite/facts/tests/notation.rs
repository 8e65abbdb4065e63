//! A notation for small graphs, and for facts.
//!
//! Semicolons part statements. `x: float32[a,3]` is an input, of which `x? float32[a,3]` tells
//! nothing. `p y = Split@11 x axis=1 split=[1,2]` is a node of opset 11. A number or a list among
//! its inputs is a constant of `int64`, and `_` is an omitted input.

use opweave_kernels::registry::Attribute;
use opweave_kernels::{DataType, Tensor};
use rustc_hash::FxHashMap;

use crate::graph::{Dim, Module, Node, Operator, ValueId, ValueInfo, ValueType};
use crate::rewrite::facts::known::Fact;
use crate::rewrite::facts::size::Size;

const OPSET: &str = "23";

#[derive(Default)]
pub struct Case {
    pub text: String,
    pub inputs: Vec<(ValueId, ValueInfo)>,
    /// A bit for each input of which nothing is told.
    pub untold: usize,
    pub constants: Vec<(ValueId, Tensor)>,
    pub nodes: Vec<Node>,
    module: Module,
    names: FxHashMap<String, ValueId>,
}

impl Case {
    pub fn parse(text: &str) -> Self {
        let mut case = Self { text: text.into(), ..Self::default() };
        for statement in text.split("; ") {
            match statement.split_once(" = ") {
                Some((outputs, node)) => case.add_node(outputs, node),
                None => case.add_input(statement),
            }
        }
        case
    }

    /// The last output of the last node.
    pub fn result(&self) -> ValueId {
        self.nodes.last().unwrap().outputs.last().unwrap().unwrap()
    }

    pub fn free_axes(&self) -> usize {
        let dims = self.inputs.iter().flat_map(|(_, input)| input.shape().unwrap());
        dims.filter(|dim| !matches!(dim, Dim::Fixed(_))).count()
    }

    /// As in `int64[2] = [a|b,?]`: what `a` and `b` broadcast to, and a size that no input has.
    pub fn describe(&self, fact: &Fact) -> String {
        let unknown = |&(value, axis): &(usize, usize)| {
            let input = self.inputs.iter().find(|(own, _)| own.index() == value);
            input.map_or("?".into(), |(_, input)| input.shape().unwrap()[axis].to_string())
        };
        let size = |size: &Size| match size {
            Size::Fixed(size) => size.to_string(),
            Size::Varying(all) => all.iter().map(unknown).collect::<Vec<_>>().join("|"),
        };
        let list = |sizes: &Vec<Size>| sizes.iter().map(size).collect::<Vec<_>>().join(",");
        let dtype = fact.dtype.map_or("?", DataType::as_str);
        let shape = fact.shape.as_ref().map_or("...".into(), list);
        let elements = fact.elements.as_ref().map(|sizes| format!(" = [{}]", list(sizes)));
        format!("{dtype}[{shape}]{}", elements.unwrap_or_default())
    }

    fn add_input(&mut self, statement: &str) {
        let (name, declared) = statement.split_once(' ').unwrap();
        let (dtype, dims) = declared.split_at(declared.find('[').unwrap());
        let dim = |dim: &str| dim.parse().map_or_else(|_| Dim::Named(dim.into()), Dim::Fixed);
        let shape = Some(items(dims).map(dim).collect());
        let value_type = ValueType::Tensor { dtype: dtype.parse().unwrap(), shape };
        self.untold |= usize::from(name.ends_with('?')) << self.inputs.len();
        let name = name.trim_end_matches([':', '?']);
        let value = self.define(name);
        self.inputs.push((value, ValueInfo { name: name.into(), value_type }));
    }

    fn add_node(&mut self, outputs: &str, words: &str) {
        let mut words = words.split(' ');
        let operator = words.next().unwrap();
        let (name, opset) = operator.split_once('@').unwrap_or((operator, OPSET));
        let mut node = Node::new(&self.text, Operator::standard(name, opset.parse().unwrap()));
        for word in words {
            match word.split_once('=') {
                Some((name, value)) => node.attributes.push((name.into(), attribute(name, value))),
                None => node.inputs.push((word != "_").then(|| self.operand(word))),
            }
        }
        node.outputs = outputs.split(' ').map(|name| Some(self.define(name))).collect();
        self.nodes.push(node);
    }

    fn define(&mut self, name: &str) -> ValueId {
        let value = self.module.add_value();
        self.names.insert(name.into(), value);
        value
    }

    fn operand(&mut self, word: &str) -> ValueId {
        if let Some(&value) = self.names.get(word) {
            return value;
        }
        let value = self.module.add_value();
        self.constants.push((value, constant(word)));
        value
    }
}

fn attribute(name: &str, value: &str) -> Attribute {
    match name {
        "value" => Attribute::Tensor(constant(value).into()),
        _ if value.starts_with('[') => Attribute::Ints(numbers(value)),
        _ => Attribute::Int(value.parse().unwrap()),
    }
}

fn constant(word: &str) -> Tensor {
    let numbers = numbers(word);
    let shape = &[numbers.len()][..usize::from(word.starts_with('['))];
    Tensor::from_slice(shape, &numbers).unwrap()
}

fn numbers(list: &str) -> Vec<i64> {
    items(list).map(|item| if item == "end" { i64::MAX } else { item.parse().unwrap() }).collect()
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.trim_matches(['[', ']']).split_terminator(',')
}
