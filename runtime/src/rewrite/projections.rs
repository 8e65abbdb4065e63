//! Joins the projections of one input, such as attention's Q, K and V, into one matrix product.

use opweave_kernels::{DataType, HostData, trace};
use rustc_hash::FxHashMap;

use super::pattern::{either_way, fused_operator, operands};
use crate::graph::{Graph, Module, Node, ValueId};

/// Of two projections, one usually feeds an activation, which would no longer fuse into it.
const LEAST_JOINED: usize = 3;

/// A MatMul by a constant matrix, with the Add of a constant vector if only that reads it.
struct Projection {
    /// The positions of its nodes.
    product: usize,
    sum: Option<usize>,
    weight: ValueId,
    bias: Option<ValueId>,
}

/// Unlike a rule, this looks at nodes that do not depend on each other. All nodes must be in use.
pub(super) fn join(module: &mut Module, id: usize) {
    let mut graph = std::mem::take(&mut module.graphs[id]);
    let groups = find_groups(module, &graph);
    let mut nodes: Vec<_> = graph.nodes.drain(..).map(Some).collect();
    for (input, group) in groups.into_iter().filter(|(_, group)| group.len() >= LEAST_JOINED) {
        let biases: Option<Vec<_>> =
            group.iter().map(|it| it.bias.or_else(|| zeros(module, it.weight))).collect();
        let Some(biases) = biases else { continue };
        let mut joint = Node::new("", fused_operator("JointProjection"));
        joint.inputs.push(Some(input));
        for (projection, bias) in group.iter().zip(biases) {
            joint.inputs.extend([Some(projection.weight), Some(bias)]);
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

/// The projections of each input, in the order of the graph.
fn find_groups(module: &Module, graph: &Graph) -> FxHashMap<ValueId, Vec<Projection>> {
    // `None` for a value that is read more than once.
    let mut sole_readers = FxHashMap::<ValueId, Option<usize>>::default();
    sole_readers.extend(graph.outputs.iter().map(|&output| (output, None)));
    for (position, node) in graph.nodes.iter().enumerate() {
        module.for_each_use(node, &mut |value| {
            sole_readers.entry(value).and_modify(|reader| *reader = None).or_insert(Some(position));
        });
    }

    let projection = |(product, node): (usize, &Node)| {
        let [input, weight] = operands(node).filter(|_| node.is("MatMul"))?;
        let [Some(output)] = node.outputs[..] else { return None };
        let matrix = module.constant(weight).filter(|matrix| matrix.rank() == 2)?;
        let is_fast = matches!(matrix.dtype(), DataType::Float32 | DataType::Float16)
            && matrix.shape()[1] % 8 == 0;
        let biased = sole_readers.get(&output).copied().flatten().and_then(|sum| {
            let node =
                Some(&graph.nodes[sum]).filter(|node| node.is("Add") && node.outputs.len() == 1)?;
            let is_bias = |&bias: &ValueId| {
                module.constant(bias).is_some_and(|it| it.shape()[..] == matrix.shape()[1..])
            };
            Some((sum, either_way(operands(node)?).map(|[_, other]| other).find(is_bias)?))
        });
        let (sum, bias) = biased.unzip();
        is_fast.then_some((input, Projection { product, sum, weight, bias }))
    };
    let mut groups = FxHashMap::<_, Vec<_>>::default();
    for (input, projection) in graph.nodes.iter().enumerate().filter_map(projection) {
        groups.entry(input).or_default().push(projection);
    }
    groups
}

/// A bias that changes nothing.
fn zeros(module: &mut Module, weight: ValueId) -> Option<ValueId> {
    let matrix = module.constant(weight)?;
    let (dtype, columns) = (matrix.dtype(), matrix.shape()[1]);
    let zero = HostData::from_bytes(dtype, 1, vec![0; dtype.size_in_bytes(1)?].into()).ok()?;
    let zeros =
        trace::constant([].into(), zero.into_weight()).ok()?.broadcast_to(&[columns]).ok()?;
    Some(module.add_constant(zeros))
}
