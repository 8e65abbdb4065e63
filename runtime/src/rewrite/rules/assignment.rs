//! Recognises an assignment along one axis, as in `x[:, :, i] = v` or `x[:, 2:5] = v`.
//!
//! PyTorch spells out the coordinates of every element that is assigned: a Range for each axis
//! that is taken whole, broadcast with the indices, and stacked for a ScatterND.

use opweave_kernels::registry::Attribute;

use crate::graph::{Node, ValueId};
use crate::rewrite::facts::{Size, place};
use crate::rewrite::pattern::Upstream;
use crate::rewrite::replacement::Replacement;

/// The Range of a fixed size has become a constant, which is read if it is no longer than this.
const MAX_CONSTANT_RANGE: usize = 1 << 12;

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let &[Some(data), Some(tuples), Some(updates)] = &node.inputs[..] else { return None };
    let replaces = |reduction: &Attribute| *reduction == Attribute::Text("none".into());
    if !node.is("ScatterND") || !node.attribute("reduction").is_none_or(replaces) {
        return None;
    }
    let (sizes, coordinates) = (graph.facts.shape(data)?, unstacked(graph, tuples)?);
    let grid = graph.facts.shape(*coordinates.first()?)?;
    let spans_grid = |&coordinate: &ValueId| graph.facts.shape(coordinate) == Some(grid);
    if grid.len() != coordinates.len() || !coordinates.iter().all(spans_grid) {
        return None;
    }

    let along = |(axis, &coordinate)| indices_along(graph, coordinate, grid, axis);
    let indices: Vec<_> = coordinates.iter().enumerate().map(along).collect::<Option<_>>()?;
    let is_whole = |axis: usize| sizes.get(axis) == grid.get(axis) && counts(graph, indices[axis]);
    let mut selected = (0..grid.len()).filter(|&axis| !is_whole(axis));
    let axis = selected.next().unwrap_or(0);
    let inputs = [data, indices[axis], updates].map(Some);
    (selected.next().is_none() && grid.len() <= sizes.len()).then(|| {
        Replacement::fused("ScatterAlong", &inputs, [("axis", Attribute::Int(axis as i64))])
    })
}

/// The tensors that `tuples` has side by side on a new last axis.
fn unstacked(graph: &Upstream, tuples: ValueId) -> Option<Vec<ValueId>> {
    let (concat, rank) = (graph.made_by(tuples, "Concat")?, graph.facts.shape(tuples)?.len());
    let is_last = |axis: i64| place(axis, rank).is_some_and(|axis| axis + 1 == rank);
    let unsqueezed = |part: &Option<ValueId>| {
        let unsqueeze = graph.made_by((*part)?, "Unsqueeze")?;
        let axes = graph.facts.list(unsqueeze, "axes", 1)?;
        unsqueeze.input(0).filter(|_| matches!(axes[..], [axis] if is_last(axis)))
    };
    is_last(concat.integer("axis")?).then(|| concat.inputs.iter().map(unsqueezed).collect())?
}

/// What `coordinate` is broadcast from, if that extends along `axis` of the `grid` and no other.
fn indices_along(
    graph: &Upstream,
    coordinate: ValueId,
    grid: &[Size],
    axis: usize,
) -> Option<ValueId> {
    const ONE: Size = Size::Fixed(1);

    let indices = graph.operands(coordinate, "Expand").map_or(coordinate, |[narrow, _]| narrow);
    let own = graph.facts.shape(indices)?.iter().rev().chain(std::iter::repeat(&ONE));
    let wanted = grid.iter().enumerate().map(|(at, size)| if at == axis { size } else { &ONE });
    wanted.rev().zip(own).all(|(wanted, own)| wanted == own).then_some(indices)
}

/// Whether its elements are 0, 1, 2 and so on.
fn counts(graph: &Upstream, value: ValueId) -> bool {
    if let Some(numbers) = graph.numbers(value, MAX_CONSTANT_RANGE) {
        return numbers.iter().zip(0..).all(|(number, place)| number.to_i64() == place);
    }
    let flat = graph.operands(value, "Reshape").map_or(value, |[flat, _]| flat);
    graph.made_by(flat, "Range").is_some_and(|range| {
        let number = |position| graph.scalar(range.input(position)?);
        number(0) == Some(0.0) && number(2) == Some(1.0)
    })
}
