//! Joins the projections of one input, such as attention's Q, K and V, into one matrix product.

use opweave_kernels::registry::Attribute;
use opweave_kernels::{DataType, HostData, Tensor, trace};
use rustc_hash::FxHashMap;

use super::pattern::{either_way, operands};
use crate::graph::{Graph, Module, Node, Operator, ValueId};

/// Of two projections, one usually feeds an activation, which would no longer fuse into it.
/// Two that meet in a gate are joined all the same.
const LEAST_JOINED: usize = 3;

/// The attributes that say how MatMulNBits stores its weights.
const BLOCK_FORMAT: [&str; 3] = ["K", "bits", "block_size"];

/// A product with a constant matrix, with the Add of a constant vector if only that reads it.
struct Projection {
    /// The positions of its nodes.
    product: usize,
    sum: Option<usize>,
    /// The position of the only node that reads its result.
    reader: Option<usize>,
    /// The matrix; or codes, scales and any zero points.
    weights: Vec<ValueId>,
    /// Whether the matrix is stored with a row for each column of the result.
    is_transposed: bool,
    bias: Option<ValueId>,
    columns: usize,
}

/// What projections must share to be joined.
#[derive(PartialEq, Eq, Hash)]
struct Kind {
    input: ValueId,
    dtype: DataType,
    /// The [`BLOCK_FORMAT`] of a quantized matrix, and whether it has zero points.
    blocks: Option<([Option<i64>; 3], bool)>,
}

/// Unlike a rule, this looks at nodes that do not depend on each other. All nodes must be in use.
pub(super) fn join(module: &mut Module, id: usize) {
    let mut graph = std::mem::take(&mut module.graphs[id]);
    let mut groups = find_groups(module, &graph);
    groups.retain(|_, group| match &group[..] {
        [gate, up] if gate.reader == up.reader => {
            gate.reader.is_some_and(|reader| graph.nodes[reader].is_fused("GatedSilu"))
        }
        _ => group.len() >= LEAST_JOINED,
    });
    let mut nodes: Vec<_> = graph.nodes.drain(..).map(Some).collect();
    for (kind, group) in groups {
        if let Some((reader, gated)) = gated_node(module, &nodes, &kind, &group) {
            group.iter().for_each(|projection| nodes[projection.product] = None);
            nodes[reader] = Some(gated);
            continue;
        }
        let Some(mut joint) = joint_node(module, &kind, &group) else { continue };
        for projection in &group {
            let product = nodes[projection.product].take();
            if let Some(last) = projection.sum.and_then(|sum| nodes[sum].take()).or(product) {
                joint.outputs.extend(last.outputs);
                joint.name = last.name;
            }
        }
        nodes[group[0].product] = Some(joint);
    }
    graph.nodes = nodes.into_iter().flatten().collect();
    module.graphs[id] = graph;
}

/// The node that does the work of two quantized projections and of the gate that they meet in,
/// with the position of that.
fn gated_node(
    module: &Module,
    nodes: &[Option<Node>],
    kind: &Kind,
    group: &[Projection],
) -> Option<(usize, Node)> {
    let ([first, second], (format, _)) = (group, kind.blocks?) else { return None };
    let has_codes = |it: &Projection| {
        module.constant(it.weights[0]).is_some_and(|codes| codes.shape().elements() > 0)
    };
    let suits = first.columns == second.columns
        && group.iter().all(|it| it.bias.is_none() && has_codes(it));
    let position = first.reader.filter(|_| suits)?;
    let (reader, product) = (nodes[position].as_ref()?, nodes[first.product].as_ref()?);
    let halves =
        if reader.inputs[0] == product.outputs[0] { [first, second] } else { [second, first] };

    let mut gated = Node::new("", Operator::fused("GatedBlockProjection"));
    (gated.name, gated.outputs) = (reader.name.clone(), reader.outputs.clone());
    let weights = halves.into_iter().flat_map(|half| half.weights.iter().copied());
    gated.inputs.extend([kind.input].into_iter().chain(weights).map(Some));
    describe_blocks(&mut gated, format, ("N", first.columns as i64));
    Some((position, gated))
}

/// Sets the attributes of the [`BLOCK_FORMAT`], and one more.
fn describe_blocks(node: &mut Node, format: [Option<i64>; 3], (name, value): (&str, i64)) {
    let all = BLOCK_FORMAT.into_iter().zip(format).chain([(name, Some(value))]);
    let given = |(name, value): (&str, Option<_>)| Some((name.into(), Attribute::Int(value?)));
    node.attributes.extend(all.filter_map(given));
}

/// The node that does the work of `group`, as yet without outputs.
fn joint_node(module: &mut Module, kind: &Kind, group: &[Projection]) -> Option<Node> {
    let name = if kind.blocks.is_some() { "JointBlockProjection" } else { "JointProjection" };
    let mut joint = Node::new("", Operator::fused(name));
    joint.inputs.push(Some(kind.input));
    let is_biased = group.iter().any(|projection| projection.bias.is_some());
    for projection in group {
        if projection.is_transposed {
            let matrix = module.constant(projection.weights[0])?.permute(&[1, 0]).ok()?;
            joint.inputs.push(Some(module.add_constant(matrix)));
        } else {
            joint.inputs.extend(projection.weights.iter().copied().map(Some));
        }
        if is_biased {
            let zeros = || Some(module.add_constant(zeros(kind.dtype, projection.columns)?));
            joint.inputs.push(Some(projection.bias.or_else(zeros)?));
        }
    }
    if let Some((format, has_zero_points)) = kind.blocks {
        describe_blocks(&mut joint, format, ("has_zero_points", has_zero_points.into()));
        let widths = group.iter().map(|projection| projection.columns as i64).collect();
        joint.attributes.push(("widths".into(), Attribute::Ints(widths)));
    }
    Some(joint)
}

/// The projections of each kind, in the order of the graph.
fn find_groups(module: &Module, graph: &Graph) -> FxHashMap<Kind, Vec<Projection>> {
    // `None` for a value that is read more than once.
    let mut sole_readers = FxHashMap::<ValueId, Option<usize>>::default();
    sole_readers.extend(graph.outputs.iter().map(|&output| (output, None)));
    for (position, node) in graph.nodes.iter().enumerate() {
        module.for_each_use(node, &mut |value| {
            sole_readers.entry(value).and_modify(|reader| *reader = None).or_insert(Some(position));
        });
    }
    let reader = |position: usize| match graph.nodes[position].outputs[..] {
        [Some(output)] => sole_readers.get(&output).copied().flatten(),
        _ => None,
    };

    let mut groups = FxHashMap::<_, Vec<_>>::default();
    for (position, node) in graph.nodes.iter().enumerate() {
        let Some((kind, mut projection)) = product(module, node, position) else { continue };
        let added_bias = |sum: usize| {
            let node =
                Some(&graph.nodes[sum]).filter(|node| node.is("Add") && node.outputs.len() == 1)?;
            let is_bias = |&bias: &ValueId| is_vector(module, bias, projection.columns);
            Some((sum, either_way(operands(node)?).map(|[_, other]| other).find(is_bias)?))
        };
        if projection.bias.is_none() {
            (projection.sum, projection.bias) = reader(position).and_then(added_bias).unzip();
        }
        projection.reader = reader(projection.sum.unwrap_or(position));
        groups.entry(kind).or_default().push(projection);
    }
    groups
}

/// The projection that `node` is on its own.
fn product(module: &Module, node: &Node, position: usize) -> Option<(Kind, Projection)> {
    let [input, matrix] = operands(node).filter(|_| matches!(node.outputs[..], [Some(_)]))?;
    let is_quantized = node.name_in("com.microsoft") == Some("MatMulNBits");
    let is_transposed = node.is("Gemm") && node.integer("transB").unwrap_or(0) != 0;
    let (columns, typical, blocks, bias) = if is_quantized {
        let is_plain =
            node.input(4).is_none() && node.integer("weight_prepacked").unwrap_or(0) == 0;
        let columns = usize::try_from(node.integer("N")?).ok().filter(|_| is_plain)?;
        let format = BLOCK_FORMAT.map(|name| node.integer(name));
        (columns, node.input(2)?, Some((format, node.input(3).is_some())), node.input(5))
    } else {
        let is_plain = node.is("MatMul") || is_plain_gemm(node);
        let shape = module.constant(matrix).filter(|it| is_plain && it.rank() == 2)?.shape();
        (shape[usize::from(!is_transposed)], matrix, None, node.input(2))
    };
    let last_weight = if is_quantized { 3 } else { 1 };
    let weights: Vec<_> = (1..=last_weight).filter_map(|position| node.input(position)).collect();
    let dtype = module.constant(typical)?.dtype();
    let is_fast = matches!(dtype, DataType::Float32 | DataType::Float16)
        && columns > 0
        && columns % 8 == 0
        && weights.iter().all(|&weight| module.constant(weight).is_some())
        && bias.is_none_or(|bias| is_vector(module, bias, columns));
    let (product, sum, reader) = (position, None, None);
    let projection = Projection { product, sum, reader, weights, is_transposed, bias, columns };
    is_fast.then_some((Kind { input, dtype, blocks }, projection))
}

/// Whether it is a Gemm that neither scales anything nor transposes its first operand.
fn is_plain_gemm(node: &Node) -> bool {
    let is_one = |name| node.attribute(name).is_none_or(|it| *it == Attribute::Float(1.0));
    node.is("Gemm") && is_one("alpha") && is_one("beta") && node.integer("transA").unwrap_or(0) == 0
}

fn is_vector(module: &Module, value: ValueId, length: usize) -> bool {
    module.constant(value).is_some_and(|constant| constant.shape()[..] == [length])
}

/// A bias that changes nothing.
fn zeros(dtype: DataType, columns: usize) -> Option<Tensor> {
    let zero = HostData::from_bytes(dtype, 1, vec![0; dtype.size_in_bytes(1)?].into()).ok()?;
    trace::constant([].into(), zero.into_weight()).ok()?.broadcast_to(&[columns]).ok()
}
