//! Describes a node, and traces it without a GPU.

use opweave_kernels::registry::{Attribute, Outcome, Registry};
use opweave_kernels::trace::{Attempt, Input, Launch, Trace, buffer_of, constant};
use opweave_kernels::{Capabilities, Context, DataType, HostData, Result, Tensor, Value};

/// A node, with each of its inputs on the device unless it is a weight or a list of numbers.
#[derive(Clone, Debug)]
pub struct Node {
    pub domain: &'static str,
    pub operator: &'static str,
    pub inputs: Vec<Operand>,
    pub attributes: Vec<(String, Attribute)>,
    pub outputs: usize,
    /// The node that reads its first output.
    pub next: Option<Box<Node>>,
    /// Whether its outputs are results even so.
    pub is_kept: bool,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Device(Input),
    Numbers(Vec<i64>),
    Weight(DataType, Vec<usize>),
    Omitted,
}

pub fn node(operator: &'static str, dtype: DataType, shapes: &[&[usize]]) -> Node {
    let (inputs, attributes) = Default::default();
    let node = Node {
        domain: "ai.onnx",
        operator,
        inputs,
        attributes,
        outputs: 1,
        next: None,
        is_kept: false,
    };
    shapes.iter().fold(node, |node, shape| node.input(dtype, shape))
}

impl Node {
    pub fn with(mut self, operand: Operand) -> Self {
        self.inputs.push(operand);
        self
    }

    pub fn input(self, dtype: DataType, shape: &[usize]) -> Self {
        self.with(Operand::Device(Input::dense(shape.into(), dtype)))
    }

    pub fn weight(self, dtype: DataType, shape: &[usize]) -> Self {
        self.with(Operand::Weight(dtype, shape.to_vec()))
    }

    pub fn numbers(self, numbers: &[i64]) -> Self {
        self.with(Operand::Numbers(numbers.to_vec()))
    }

    pub fn set(mut self, name: &'static str, value: Attribute) -> Self {
        self.attributes.push((name.into(), value));
        self
    }

    pub fn int(self, name: &'static str, value: i64) -> Self {
        self.set(name, Attribute::Int(value))
    }

    pub fn ints(self, name: &'static str, values: &[i64]) -> Self {
        self.set(name, Attribute::Ints(values.to_vec()))
    }

    pub fn floats(self, name: &'static str, values: &[f32]) -> Self {
        self.set(name, Attribute::Floats(values.to_vec()))
    }

    pub fn text(self, name: &'static str, value: &str) -> Self {
        self.set(name, Attribute::Text(value.into()))
    }

    pub fn then(self, next: Self) -> Self {
        Self { next: Some(Box::new(next)), ..self }
    }

    /// Its launches, up to the first value that it would read back.
    pub fn launches(&self, registry: &Registry, device: &Capabilities) -> Result<Vec<Launch>> {
        let mut trace = Trace::new(device.clone(), true);
        let mut chain = Vec::new();
        for node in std::iter::successors(Some(self), |node| node.next.as_deref()) {
            chain.push((node, node.operands(&mut trace)?));
        }
        let (mut outputs, mut kept) = (Vec::new(), Vec::new());
        for (node, operands) in chain {
            let inputs: Vec<&Value> = outputs.iter().take(1).chain(&operands).collect();
            match trace.attempt(0, node.outputs, |cx| node.call(cx, registry, &inputs)) {
                Attempt::Needs(demand) => return trace.take_launches(&[demand.buffer]),
                Attempt::Finished(values) => outputs = values?,
            }
            kept.extend(outputs.iter().filter(|_| node.is_kept || node.next.is_none()).cloned());
        }
        let results: Vec<_> = kept.iter().flat_map(Value::tensors).flat_map(buffer_of).collect();
        trace.take_launches(&results)
    }

    fn operands(&self, trace: &mut Trace) -> Result<Vec<Value>> {
        let declare = |operand: &Operand| match operand {
            Operand::Device(input) => Ok(trace.input(input)?.1.into()),
            Operand::Numbers(numbers) => Ok(Tensor::from_slice([numbers.len()], numbers)?.into()),
            Operand::Weight(dtype, shape) => {
                let count = shape.iter().product();
                let zeros = vec![0; dtype.size_in_bytes(count).unwrap()];
                let data = HostData::from_bytes(*dtype, count, zeros.into())?;
                Ok(constant(shape[..].into(), data.into_weight())?.into())
            }
            Operand::Omitted => Ok(Value::None),
        };
        self.inputs.iter().map(declare).collect()
    }

    fn call(&self, cx: &mut Context, registry: &Registry, inputs: &[&Value]) -> Result<Vec<Value>> {
        let opset = if self.domain == "ai.onnx.ml" { 3 } else { 27 };
        let kernels = registry.resolve(self.domain, self.operator, opset);
        let kernel = kernels.iter().find(|it| it.refused_type(inputs).is_none()).unwrap();
        let given = |name: &&str| self.attributes.iter().find(|(own, _)| own == name);
        let attributes = match kernel.prepare {
            Some(prepare) => vec![Some(prepare(&self.attributes)?)],
            None => kernel.attributes.iter().map(|name| Some(given(name)?.1.clone())).collect(),
        };
        match (kernel.call)(cx, inputs, &attributes)? {
            Outcome::Values(values) => Ok(values.into_vec()),
            Outcome::Call(_) => panic!("{} has a subgraph", self.operator),
        }
    }
}
