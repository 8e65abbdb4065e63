//! Nodes that between them render every branch of every template.

use opweave_kernels::DataType::{self, Float16, Float32, Float64, Int8, Int32, Int64, Uint8};
use opweave_kernels::registry::{Attribute, Outcome, Registry};
use opweave_kernels::trace::{Attempt, Input, Launch, Trace, buffer_of, constant};
use opweave_kernels::{
    Appending, Capabilities, Context, Headroom, HostData, Result, Tensor, Value,
};

const LONG: usize = 300_001;

/// A node, with each of its inputs on the device unless it is a weight or a list of numbers.
#[derive(Clone, Debug)]
pub struct Node {
    domain: &'static str,
    operator: &'static str,
    inputs: Vec<Operand>,
    attributes: Vec<(&'static str, Attribute)>,
    outputs: usize,
    /// The node that reads its first output.
    next: Option<Box<Node>>,
    /// Whether its outputs are results even so.
    is_kept: bool,
}

#[derive(Clone, Debug)]
enum Operand {
    Device(Input),
    Numbers(Vec<i64>),
    Weight(DataType, Vec<usize>),
    Omitted,
}

fn node(operator: &'static str, dtype: DataType, shapes: &[&[usize]]) -> Node {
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
    fn with(mut self, operand: Operand) -> Self {
        self.inputs.push(operand);
        self
    }

    fn input(self, dtype: DataType, shape: &[usize]) -> Self {
        self.with(Operand::Device(Input::dense(shape.into(), dtype)))
    }

    fn weight(self, dtype: DataType, shape: &[usize]) -> Self {
        self.with(Operand::Weight(dtype, shape.to_vec()))
    }

    fn numbers(self, numbers: &[i64]) -> Self {
        self.with(Operand::Numbers(numbers.to_vec()))
    }

    fn set(mut self, name: &'static str, value: Attribute) -> Self {
        self.attributes.push((name, value));
        self
    }

    fn int(self, name: &'static str, value: i64) -> Self {
        self.set(name, Attribute::Int(value))
    }

    fn then(self, next: Self) -> Self {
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
        let kernels = registry.resolve(self.domain, self.operator, 27);
        let kernel = kernels.iter().find(|it| it.refused_type(inputs).is_none()).unwrap();
        let given = |name: &&str| self.attributes.iter().find(|(own, _)| own == name);
        let attributes: Vec<_> =
            kernel.attributes.iter().map(|name| given(name).map(|it| it.1.clone())).collect();
        match (kernel.call)(cx, inputs, &attributes)? {
            Outcome::Values(values) => Ok(values.into_vec()),
            Outcome::Call(_) => panic!("{} has a subgraph", self.operator),
        }
    }
}

/// Those whose shaders depend on an adapter's features or limits.
pub fn tuned() -> Vec<Node> {
    [Float32, Float16]
        .into_iter()
        .flat_map(|it| [products(it), attention(it)])
        .flatten()
        .chain(rows())
        .collect()
}

fn products(dtype: DataType) -> Vec<Node> {
    const SIDES: [usize; 6] = [8, 64, 256, 1024, 2048, 8192];

    let product = |[rows, columns, depth]: [usize; 3]| {
        node("MatMul", dtype, &[&[rows, depth], &[depth, columns]])
    };
    let sides = SIDES.into_iter().flat_map(|rows| SIDES.map(|columns| [rows, columns]));
    let tiles = sides.flat_map(|[rows, columns]| [40, 264, 2056].map(|it| [rows, columns, it]));
    let odd = [[37, 45, 71], [36, 44, 68], [3, 70, 520], [1, 64, 512]];
    let mut nodes: Vec<_> = tiles.chain(odd).map(product).collect();
    let blocks = Node { domain: "com.microsoft", ..node("MatMulNBits", dtype, &[&[1, 256]]) };
    let blocks = blocks.input(Uint8, &[36, 8, 16]).input(dtype, &[36, 8]);
    let blocks = blocks.int("K", 256).int("N", 36).int("block_size", 32);
    let normalized = node("LayerNormalization", dtype, &[&[1, 256], &[256]]);
    let many_rows = node("MatMulNBits", dtype, &[&[40, 256]]).inputs.into_iter();
    let mixture = node("MoE", dtype, &[&[40, 16], &[40, 4], &[4, 8, 16]]).with(Operand::Omitted);
    let recurrent = |operator, gates: usize, hidden: usize| {
        let width = gates * hidden;
        node(operator, dtype, &[&[3, 2, 5], &[1, width, 5], &[1, width, hidden]])
    };
    let gated = Node { domain: "opweave", ..node("GatedBlockProjection", dtype, &[&[1, 248]]) };
    let half = |node: Node| node.weight(Uint8, &[8, 8, 16]).weight(dtype, &[8, 8]);
    let large = Node { domain: "com.microsoft", ..node("MatMulNBits", dtype, &[]) };
    let large = large.weight(Uint8, &[1 << 16, 8, 16]).weight(dtype, &[1 << 16, 8]);
    nodes.extend([
        half(half(gated)).int("K", 248).int("N", 8).int("block_size", 32),
        node("Conv", dtype, &[&[1, 32, 258, 258], &[32, 32, 3, 3]]),
        node("Conv", dtype, &[&[1, 256, 34, 34], &[256, 256, 3, 3]]),
        Node { domain: "com.microsoft", ..mixture.input(dtype, &[4, 16, 8]) },
        blocks.clone().input(dtype, &[36, 8]),
        Node { inputs: many_rows.chain(blocks.inputs[1..].to_vec()).collect(), ..blocks.clone() },
        recurrent("LSTM", 4, 8),
        recurrent("GRU", 3, 256).int("linear_before_reset", 1),
        node("Conv", dtype, &[&[1, 8, 13, 13], &[16, 8, 3, 3]]),
        normalized.clone().then(node("MatMul", dtype, &[&[256, 64]])),
        normalized.clone().then(large.int("K", 256).int("N", 1 << 16).int("block_size", 32)),
        normalized.then(Node { inputs: blocks.inputs[1..].to_vec(), ..blocks.clone() }),
        blocks,
    ]);
    nodes
}

fn attention(dtype: DataType) -> Vec<Node> {
    let attend = |[heads, queries, keys, size]: [usize; 4]| {
        let cache = [1, heads, keys, size];
        node("Attention", dtype, &[&[1, heads, queries, size], &cache, &cache])
    };
    let sizes =
        [[2, 141, 53, 64], [2, 35, 70, 128], [64, 1024, 8, 32], [2, 1, 53, 64], [2, 3, 301, 128]];
    let masked = sizes.map(|it @ [_, queries, keys, _]| attend(it).input(dtype, &[queries, keys]));
    let zeroing = sizes.map(|sizes| {
        let node = Node { domain: "opweave", operator: "GroupedAttention", ..attend(sizes) };
        node.set("scale", Attribute::Float(0.5)).int("zeroes_nan", 1)
    });
    let quads = attend([2, 141, 52, 64]).input(dtype, &[141, 52]);
    let capped = quads.set("softcap", Attribute::Float(9.0)).int("is_causal", 1);
    let unmasked = attend([64, 1024, 8, 32]);
    let filled = sizes.map(|[heads, queries, keys, size]| {
        let shapes: [&[usize]; 3] =
            [&[heads, queries, size], &[heads, size, keys], &[heads, keys, size]];
        let node = Node { domain: "opweave", ..node("ScaledAttention", dtype, &shapes) };
        let node = (0..3).fold(node, |node, _| node.with(Operand::Omitted));
        (node.input(DataType::Bool, &[queries, keys]).input(dtype, &[]))
            .set("edits", Attribute::Texts(vec!["Fill".into()]))
            .int("axis", -1)
            .int("spans_later_axes", 0)
            .int("zeroes_nan", 0)
    });
    [&masked[..], &zeroing, &filled, &[capped, unmasked]].concat()
}

fn rows() -> Vec<Node> {
    let of_length = |length: usize| {
        let x = [5, length];
        let normalization = node("LayerNormalization", Float32, &[&x, &[length]]);
        [node("Softmax", Float32, &[&x]), node("LogSoftmax", Float32, &[&x]), normalization]
    };
    let groups = Node {
        domain: "com.microsoft",
        ..node("GroupNorm", Float32, &[&[1, 40, 40, 8], &[8], &[8]])
    };
    let groups = groups.int("groups", 2).int("activation", 0);
    [3, 22, 1000, 5001].into_iter().flat_map(of_length).chain([groups]).collect()
}

/// Those whose shaders are the same everywhere.
pub fn plain() -> Vec<Node> {
    let text = |text: &str| Attribute::Text(text.into());
    let bytes = |[rows, columns, depth]: [usize; 3]| {
        node("MatMulInteger", Uint8, &[&[rows, depth], &[depth, columns]])
    };
    let scatter =
        |dtype| node("ScatterElements", dtype, &[&[LONG]]).input(Int64, &[99]).input(dtype, &[99]);
    let suppress = node("NonMaxSuppression", Float32, &[&[1, 99, 4], &[1, 2, 99]]).numbers(&[9]);
    let token: &[usize] = &[1, 9, 16];
    let linear =
        node("LinearAttention", Float32, &[token; 3]).int("q_num_heads", 2).int("kv_num_heads", 2);
    let cache = Input {
        appending: Appending::Moves((0..1).collect()),
        ..Input::dense([9, 8].into(), Float32)
    };
    let lags = Some([0, 3].into());
    let ragged = Input {
        headroom: Some(Headroom {
            axis: 2,
            item: 8,
            length: 9,
            capacity: 16,
            is_fixed: false,
            lags,
        }),
        appending: Appending::Claimed,
        ..Input::dense([2, 1, 9, 8].into(), Float32)
    };
    let step = node("GroupQueryAttention", Float32, &[&[2_usize, 1, 8][..]; 3])
        .with(Operand::Device(ragged.clone()))
        .with(Operand::Device(ragged))
        .input(Int32, &[2])
        .numbers(&[10])
        .int("num_heads", 1)
        .int("kv_num_heads", 1);
    let packed = node("GatedDeltaNet", Float32, &[&[9_usize, 2, 8][..]; 3]).input(Int32, &[3]);
    let product = node("MatMul", Float32, &[&[4096, 8], &[8, 128]]);
    let left_half = node("Slice", Float32, &[]).numbers(&[0]).numbers(&[64]).numbers(&[1]);
    let flatten = node("Reshape", Float32, &[]).numbers(&[-1]);
    vec![
        Node { domain: "com.microsoft", ..packed.set("update_rule", text("linear")) },
        Node { domain: "com.microsoft", outputs: 3, ..step },
        node("Concat", Float32, &[&[4096, 64], &[4096, 8]]).int("axis", 1),
        Node { is_kept: true, ..product.then(left_half.then(flatten)) },
        bytes([19, 13, 71]),
        bytes([512, 512, 64]),
        bytes([2048, 2048, 64]),
        node("DynamicQuantizeLinear", Float32, &[&[999]]),
        node("Conv", Float32, &[&[1, 8, 13, 13], &[8, 1, 3, 3]]).int("group", 8),
        node("MaxPool", Float32, &[&[1, 3, 13]]).set("kernel_shape", Attribute::Ints(vec![3])),
        node("MaxPool", Float32, &[&[1, 8, 13]]).set("kernel_shape", Attribute::Ints(vec![3])),
        node("ReduceSum", Float32, &[&[67, 999]]).numbers(&[0]),
        node("ReduceMax", Int64, &[&[67, 999]]).numbers(&[1]),
        node("CumSum", Float32, &[&[LONG]]).numbers(&[0]),
        node("TopK", Float32, &[&[999]]).numbers(&[300]),
        node("TopK", Float32, &[&[9999]]).numbers(&[30]),
        node("Gather", Int8, &[&[99, 7]]).input(Int32, &[99]),
        scatter(Float32),
        scatter(Float32).set("reduction", text("add")),
        suppress.clone().int("center_point_box", 1),
        suppress,
        Node { outputs: 3, ..linear.clone().set("update_rule", text("linear")) },
        linear.with(Operand::Omitted).input(Float32, token).input(Float32, &[1, 9, 2]),
        node("Concat", Float32, &[])
            .with(Operand::Device(cache))
            .input(Float32, &[1, 8])
            .int("axis", 0),
    ]
}

/// Those in `float64`, with its conversions from and to every type.
pub fn double() -> Vec<Node> {
    let cast = |to: DataType| node("Cast", to, &[]).int("to", to.number().into());
    let types = DataType::ALL.iter().filter(|dtype| dtype.fits_gpu_buffer());
    let casts = types.map(|&dtype| cast(dtype).input(Float64, &[99]).then(cast(Float64)));
    let others = [
        node("MatMul", Float64, &[&[37, 999], &[999, 45]]),
        node("Softmax", Float64, &[&[5, 999]]),
        node("CumSum", Float64, &[&[999]]).numbers(&[0]),
        node("TopK", Float64, &[&[999]]).numbers(&[300]),
    ];
    casts.chain(others).collect()
}

/// Those that read and write every type, in tensors that small bindings hold in pages.
pub fn large() -> Vec<Node> {
    let scatter =
        node("ScatterElements", Int32, &[&[LONG]]).input(Int64, &[99]).input(Int32, &[99]);
    let types = DataType::ALL.iter().filter(|dtype| dtype.fits_gpu_buffer());
    let casts = types.map(|&dtype| {
        let cast = |to: DataType| node("Cast", dtype, &[]).int("to", to.number().into());
        cast(Float32).input(dtype, &[LONG]).then(cast(dtype))
    });
    casts.chain([scatter]).collect()
}
