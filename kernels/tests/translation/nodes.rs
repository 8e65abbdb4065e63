//! Nodes that between them render every branch of every template.

use opweave_kernels::DataType::{self, Float16, Float32, Float64, Int8, Int32, Int64, Uint8};
use opweave_kernels::registry::Attribute;
use opweave_kernels::trace::Input;
use opweave_kernels::{Appending, Headroom};

use crate::node::{Node, Operand, node};

const LONG: usize = 300_001;

/// Those whose shaders depend on an adapter's features or limits.
pub fn tuned() -> Vec<Node> {
    [Float32, Float16]
        .into_iter()
        .flat_map(|it| [products(it), attention(it), cached_attention(it)])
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
        node("Conv", dtype, &[&[1, 3, 99, 99], &[16, 3, 3, 3]]),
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
    let long_mask = attend([64, 2048, 2048, 32]).input(dtype, &[2048, 2048]);
    [&masked[..], &zeroing, &filled, &[capped, unmasked, long_mask]].concat()
}

/// With sinks, a window and a cache of codes.
fn cached_attention(dtype: DataType) -> Vec<Node> {
    let attend = |[heads, queries, past, size]: [usize; 4]| {
        let (new, cache) = ([1, queries, heads * size], [1, heads, past, size]);
        let node = (node("GroupQueryAttention", dtype, &[&new[..]; 3]))
            .input(Int8, &cache)
            .input(Int8, &cache)
            .input(Int32, &[1])
            .numbers(&[(past + queries) as i64]);
        let node = (0..4).fold(node, |node, _| node.with(Operand::Omitted));
        let node = (node.input(dtype, &[heads]).input(Float32, &[1]).input(Float32, &[1]))
            .int("num_heads", heads as i64)
            .int("kv_num_heads", heads as i64)
            .int("local_window_size", 40)
            .int("kv_cache_bit_width", 8)
            .text("k_quant_type", "PER_TENSOR")
            .text("v_quant_type", "PER_TENSOR");
        Node { domain: "com.microsoft", outputs: 3, ..node }
    };
    [[2, 1, 300, 64], [2, 35, 9, 64], [64, 1024, 9, 32]].map(attend).into()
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
        Node { domain: "com.microsoft", ..packed.text("update_rule", "linear") },
        Node { domain: "com.microsoft", outputs: 3, ..step },
        node("Concat", Float32, &[&[4096, 64], &[4096, 8]]).int("axis", 1),
        Node { is_kept: true, ..product.then(left_half.then(flatten)) },
        bytes([19, 13, 71]),
        bytes([512, 512, 64]),
        bytes([2048, 2048, 64]),
        node("DynamicQuantizeLinear", Float32, &[&[999]]),
        node("Conv", Float32, &[&[1, 8, 13, 13], &[8, 1, 3, 3]]).int("group", 8),
        node("MaxPool", Float32, &[&[1, 3, 13]]).ints("kernel_shape", &[3]),
        node("MaxPool", Float32, &[&[1, 8, 13]]).ints("kernel_shape", &[3]),
        node("ReduceSum", Float32, &[&[67, 999]]).numbers(&[0]),
        node("ReduceMax", Int64, &[&[67, 999]]).numbers(&[1]),
        node("CumSum", Float32, &[&[LONG]]).numbers(&[0]),
        node("TopK", Float32, &[&[999]]).numbers(&[300]),
        node("TopK", Float32, &[&[9999]]).numbers(&[30]),
        node("Gather", Int8, &[&[99, 7]]).input(Int32, &[99]),
        scatter(Float32),
        scatter(Float32).text("reduction", "add"),
        suppress.clone().int("center_point_box", 1),
        suppress,
        Node { outputs: 3, ..linear.clone().text("update_rule", "linear") },
        linear.with(Operand::Omitted).input(Float32, token).input(Float32, &[1, 9, 2]),
        node("Concat", Float32, &[])
            .with(Operand::Device(cache))
            .input(Float32, &[1, 8])
            .int("axis", 0),
    ]
}

/// Trees and support vector machines.
pub fn classical() -> Vec<Node> {
    let stump = |dtype, rows: usize, aggregate: &str, targets: i64| {
        let modes = ["BRANCH_LEQ", "LEAF", "LEAF"].map(String::from);
        node("TreeEnsembleRegressor", dtype, &[&[rows, 1]])
            .set("nodes_modes", Attribute::Texts(modes.into()))
            .ints("nodes_treeids", &[0; 3])
            .ints("nodes_nodeids", &[0, 1, 2])
            .ints("nodes_featureids", &[0; 3])
            .floats("nodes_values", &[0.5; 3])
            .ints("nodes_truenodeids", &[1, 0, 0])
            .ints("nodes_falsenodeids", &[2, 0, 0])
            .ints("target_treeids", &[0; 2])
            .ints("target_nodeids", &[1, 2])
            .ints("target_ids", &[0, targets - 1])
            .floats("target_weights", &[1.0, 2.0])
            .int("n_targets", targets)
            .text("aggregate_function", aggregate)
    };
    let calibrated = node("SVMClassifier", Float32, &[&[9, 1]])
        .ints("classlabels_ints", &[0, 1, 2])
        .ints("vectors_per_class", &[1; 3])
        .floats("support_vectors", &[1.0; 3])
        .floats("coefficients", &[1.0; 6])
        .floats("rho", &[0.0; 3])
        .floats("prob_a", &[1.0; 3])
        .floats("prob_b", &[0.0; 3]);
    let nodes = [
        stump(Float32, 9, "MIN", 1),
        stump(Float32, 1 << 22, "MAX", 2),
        stump(Float64, 9, "SUM", 1),
        Node { outputs: 2, ..calibrated },
    ];
    nodes.map(|node| Node { domain: "ai.onnx.ml", ..node }).into()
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
