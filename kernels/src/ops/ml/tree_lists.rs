//! Reads trees from the lists in which ONNX's attributes hold them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::branches::{Branches, Child, NodeMode, Question, Trees, Vote};
use super::forest::Forest;
use crate::record::NodeAttributes;
use crate::record::prelude::*;

/// The trees of TreeEnsembleClassifier and TreeEnsembleRegressor, whose nodes have ids. The names
/// of the attributes that hold the votes start with `prefix`.
pub(super) fn by_ids(attributes: NodeAttributes, prefix: &str, targets: usize) -> Result<Forest> {
    let trees: &[i64] = attributes.list("nodes_treeids")?;
    let count = trees.len();
    let ids = integers(attributes, "nodes_nodeids", count)?;
    let modes = sized("nodes_modes", attributes.list::<String>("nodes_modes")?, count)?;
    let mode = |name: &String| name.parse().map_err(|unknown| error!(InvalidModel, "{unknown}"));
    let modes: Vec<NodeMode> = modes.iter().map(mode).collect::<Result<_>>()?;
    let (thresholds, is_wide) = numbers(attributes, "nodes_values")?;
    let lists = NodeLists::new(attributes, sized("nodes_values", &thresholds, count)?)?;
    let name = |node: usize| format!("node {} of tree {}", ids[node], trees[node]);

    let (mut places, mut seen_trees) = (FxHashMap::default(), FxHashSet::default());
    let (mut roots, mut branch_nodes, mut leaves) = (Vec::new(), Vec::new(), 0);
    places.reserve(count);
    for node in 0..count {
        let place = if modes[node] == NodeMode::Leaf {
            leaves += 1;
            Child::Leaf(leaves as u32 - 1)
        } else {
            branch_nodes.push(node);
            Child::Branch(branch_nodes.len() as u32 - 1)
        };
        let is_new = places.insert((trees[node], ids[node]), place).is_none();
        ensure!(is_new, InvalidModel, "{} is listed twice", name(node));
        roots.extend(seen_trees.insert(trees[node]).then_some(place));
    }

    let mut branches = Branches::new(branch_nodes.len());
    for &node in &branch_nodes {
        let [yes, no] = lists.children.map(|children| {
            let (id, missing) = (children[node], "is out of range: the tree has no such node");
            let child = places.get(&(trees[node], id)).copied();
            child.ok_or_else(|| error!(InvalidModel, "the child {id} of {} {missing}", name(node)))
        });
        let pushed = branches.push(&lists.question(node, modes[node], yes?, no?));
        pushed.map_err(|error| error.within(name(node)))?;
    }

    let (weights, _) = numbers(attributes, &format!("{prefix}_weights"))?;
    let list = |name| integers(attributes, &format!("{prefix}_{name}"), weights.len());
    let (trees, ids, columns) = (list("treeids")?, list("nodeids")?, list("ids")?);
    let mut votes = Vec::with_capacity(weights.len());
    for (at, &weight) in weights.iter().enumerate() {
        let (tree, id) = (trees[at], ids[at]);
        match places.get(&(tree, id)) {
            Some(&Child::Leaf(leaf)) => votes.push(vote(leaf, columns[at], targets, weight)?),
            // Old converters gave weights to branches too.
            Some(Child::Branch(_)) => {}
            None => {
                bail!(InvalidModel, "a weight is for node {id} of tree {tree}, which is missing")
            }
        }
    }
    let trees = Trees { roots, branches: branches.finish(), leaves, votes, is_wide };
    let name = |branch| branch_nodes.get(branch).map_or("a set".into(), |&node| name(node));
    Forest::new(&trees, &trees.longest_paths(name)?, targets)
}

/// The trees of TreeEnsemble, whose branches and leaves are named by their positions.
pub(super) fn by_positions(attributes: NodeAttributes, targets: usize) -> Result<Forest> {
    let (thresholds, is_wide) = tensor_numbers(attributes, "nodes_splits")?;
    let (lists, count) = (NodeLists::new(attributes, &thresholds)?, thresholds.len());
    let (modes, _) = tensor_numbers(attributes, "nodes_modes")?;
    let modes = sized("nodes_modes", &modes, count)?;
    let are_leaves = [
        integers(attributes, "nodes_trueleafs", count)?,
        integers(attributes, "nodes_falseleafs", count)?,
    ];
    let (weights, _) = tensor_numbers(attributes, "leaf_weights")?;
    let leaves = weights.len();
    let child = |position: i64, is_leaf: bool| {
        let (kind, count) = if is_leaf { ("leaves", leaves) } else { ("nodes", count) };
        let fits = (0..count as i64).contains(&position);
        ensure!(fits, InvalidModel, "{position} is out of range for {count} {kind}");
        Ok(if is_leaf { Child::Leaf(position as u32) } else { Child::Branch(position as u32) })
    };

    let (members, _) = tensor_numbers(attributes, "membership_values")?;
    let mut sets = members.split_inclusive(|member| member.is_nan());
    let mut branches = Branches::new(count);
    let mut push = |node: usize| {
        let mode = NodeMode::try_from(modes[node] as i64);
        let mode = mode.map_err(|unknown| error!(InvalidModel, "{unknown}"))?;
        let [yes, no] = [0, 1].map(|side| {
            child(lists.children[side][node], are_leaves[side][node] != 0)
                .map_err(|error| error.within("a child"))
        });
        let mut question = lists.question(node, mode, yes?, no?);
        if mode == NodeMode::BranchMember {
            let missing = || error!(InvalidModel, "membership_values has no set for it");
            question.members = sets.next().ok_or_else(missing)?;
        }
        branches.push(&question)
    };
    let name = |node| if node < count { format!("node {node}") } else { "a set".into() };
    (0..count).try_for_each(|node| push(node).map_err(|error| error.within(name(node))))?;

    let roots = attributes.list::<i64>("tree_roots")?.iter().map(|&root| child(root, false));
    let roots = roots.collect::<Result<_>>().map_err(|error| error.within("a root"))?;
    let columns = integers(attributes, "leaf_targetids", leaves)?;
    let votes = (0..leaves).map(|leaf| vote(leaf as u32, columns[leaf], targets, weights[leaf]));
    let votes = votes.collect::<Result<_>>()?;
    let trees = Trees { roots, branches: branches.finish(), leaves, votes, is_wide };
    Forest::new(&trees, &trees.longest_paths(name)?, targets)
}

/// The lists with an item for each node that both forms have.
struct NodeLists<'a> {
    thresholds: &'a [f64],
    features: &'a [i64],
    /// Where the answers yes and no lead.
    children: [&'a [i64]; 2],
    /// It may end early.
    missing: &'a [i64],
}

impl<'a> NodeLists<'a> {
    fn new(attributes: NodeAttributes<'a>, thresholds: &'a [f64]) -> Result<Self> {
        let list = |name| integers(attributes, name, thresholds.len());
        Ok(Self {
            thresholds,
            features: list("nodes_featureids")?,
            children: [list("nodes_truenodeids")?, list("nodes_falsenodeids")?],
            missing: attributes.list("nodes_missing_value_tracks_true")?,
        })
    }

    fn question(&self, node: usize, mode: NodeMode, yes: Child, no: Child) -> Question<'a> {
        Question {
            mode,
            feature: self.features[node],
            threshold: self.thresholds[node],
            members: &[],
            is_missing_true: self.missing.get(node).is_some_and(|&flag| flag != 0),
            yes,
            no,
        }
    }
}

fn vote(leaf: u32, target: i64, targets: usize, weight: f64) -> Result<Vote> {
    let fits = (0..targets as i64).contains(&target);
    ensure!(fits, InvalidModel, "a leaf votes for score {target}, but there are {targets}");
    Ok(Vote { leaf, target: target as u32, weight: weight as f32 })
}

fn sized<'a, T>(name: &str, list: &'a [T], count: usize) -> Result<&'a [T]> {
    ensure!(list.len() == count, InvalidModel, "{name} has {} items, not {count}", list.len());
    Ok(list)
}

fn integers<'a>(attributes: NodeAttributes<'a>, name: &str, count: usize) -> Result<&'a [i64]> {
    sized(name, attributes.list(name)?, count)
}

/// The list `name` or the tensor `name_as_tensor`, and whether it is `float64`.
pub(super) fn numbers(attributes: NodeAttributes, name: &str) -> Result<(Vec<f64>, bool)> {
    let list: &[f32] = attributes.list(name)?;
    let tensor = tensor_numbers(attributes, &format!("{name}_as_tensor"))?;
    if list.is_empty() {
        return Ok(tensor);
    }
    ensure!(tensor.0.is_empty(), InvalidModel, "it has both {name} and {name}_as_tensor");
    Ok((list.iter().map(|&number| number.into()).collect(), false))
}

fn tensor_numbers(attributes: NodeAttributes, name: &str) -> Result<(Vec<f64>, bool)> {
    let Some(tensor) = attributes.get::<&Tensor>(name)? else { return Ok(Default::default()) };
    let is_numeric = tensor.dtype().is_float() || tensor.dtype().is_integer();
    ensure!(is_numeric, InvalidModel, "{name} is {tensor:?}, but must hold numbers");
    let numbers = tensor.unmetered_scalars()?.map(|number| number.to_f64()).collect();
    Ok((numbers, tensor.dtype() == DataType::Float64))
}
