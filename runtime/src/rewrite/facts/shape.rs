//! The shape of a node's output, for the operators that transformers are made of.

use opweave_kernels::registry::Attribute;

use super::{Facts, MAX_LENGTH, Size, place, span};
use crate::graph::{Node, ValueId};

/// A shape whose rank is known.
type Sizes = Vec<Option<Size>>;

/// The shape of the output at `position`.
pub(super) fn infer(facts: &Facts, node: &Node, position: usize) -> Option<Sizes> {
    let of = |position| facts.shape(node.input(position)?).map(known);
    let axis = |rank| place(node.integer("axis").unwrap_or(0), rank);
    match node.operator.name.as_str() {
        "Cast" | "CastLike" | "Abs" | "Neg" | "Not" | "Sqrt" | "Reciprocal" | "IsNaN" => of(0),
        "Sin" | "Cos" | "Erf" | "Tanh" | "Sigmoid" | "Relu" | "Gelu" | "Softmax" => of(0),
        "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => of(0),
        "Trilu" | "ScatterND" => of(0),
        "Add" | "Sub" | "Mul" | "Div" | "Pow" | "And" | "Or" | "Equal" | "Less" | "Greater"
        | "LessOrEqual" | "GreaterOrEqual" => Some(broadcast(&of(0)?, &of(1)?)),
        "Where" => Some(broadcast(&broadcast(&of(0)?, &of(1)?), &of(2)?)),
        "Expand" => Some(broadcast(&of(0)?, &listed(facts, node.input(1)?)?)),
        "ConstantOfShape" => listed(facts, node.input(0)?),
        "GatherElements" => of(1),
        "Tile" => {
            let times = |(size, count): (Option<Size>, Option<Size>)| match count?.fixed()? {
                1 => size,
                count => size?.fixed()?.checked_mul(count).map(Size::Fixed),
            };
            Some(of(0)?.into_iter().zip(listed(facts, node.input(1)?)?).map(times).collect())
        }
        "Range" => Some(vec![None]),
        "Flatten" => Some(vec![None; 2]),
        "Shape" => {
            let (start, end) = (node.integer("start"), node.integer("end"));
            let span = span(start.unwrap_or(0), end.unwrap_or(i64::MAX), of(0)?.len() as i64);
            Some(vec![Some(Size::Fixed(span.end - span.start))])
        }
        "Gather" => {
            let mut sizes = of(0)?;
            let axis = axis(sizes.len())?;
            sizes.splice(axis..=axis, of(1)?);
            Some(sizes)
        }
        "Split" => {
            let mut sizes = of(0)?;
            let axis = axis(sizes.len())?;
            sizes[axis] =
                split_length(facts, node, sizes[axis].as_ref(), position).map(Size::Fixed);
            Some(sizes)
        }
        "Transpose" => {
            let (sizes, Attribute::Ints(order)) = (of(0)?, node.attribute("perm")?) else {
                return None;
            };
            order.iter().map(|&axis| Some(sizes[place(axis, sizes.len())?].clone())).collect()
        }
        "Gemm" => {
            let side = |position, flag, axis: usize| {
                let is_transposed = node.integer(flag).is_some_and(|flag| flag != 0);
                of(position)?.get(axis ^ usize::from(is_transposed))?.clone()
            };
            Some(vec![side(0, "transA", 0), side(1, "transB", 1)])
        }
        "MatMul" => product(&of(0)?, &of(1)?),
        "Concat" => concat(node, (0..node.inputs.len()).map(of).collect::<Option<_>>()?),
        "Reshape" => reshape(facts, node),
        "Slice" => slice(facts, node, of(0)?),
        "Squeeze" | "Unsqueeze" | "ReduceMean" => change_axes(facts, node, of(0)?),
        _ => None,
    }
}

fn known(sizes: &[Size]) -> Sizes {
    sizes.iter().cloned().map(Some).collect()
}

/// The shape that the vector `value` holds.
fn listed(facts: &Facts, value: ValueId) -> Option<Sizes> {
    let &[Size::Fixed(rank)] = facts.shape(value)? else { return None };
    let unknown = || (rank <= MAX_LENGTH as i64).then(|| vec![None; rank as usize]);
    facts.elements(value).map(known).or_else(unknown)
}

fn broadcast(a: &[Option<Size>], b: &[Option<Size>]) -> Sizes {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let (front, back) = long.split_at(long.len() - short.len());
    let shared = back.iter().zip(short).map(|(a, b)| a.as_ref()?.broadcast(b.as_ref()?));
    front.iter().cloned().chain(shared).collect()
}

fn product(a: &[Option<Size>], b: &[Option<Size>]) -> Option<Sizes> {
    let ([a_batch @ .., rows, _], [b_batch @ .., _, columns]) = (a, b) else { return None };
    Some([broadcast(a_batch, b_batch), vec![rows.clone(), columns.clone()]].concat())
}

fn concat(node: &Node, mut operands: Vec<Sizes>) -> Option<Sizes> {
    let (rank, empty) = (operands.first()?.len(), Some(Size::Fixed(0)));
    let axis = place(node.integer("axis")?, rank)?;
    // Exporters write an empty operand with any shape, so its other sizes say nothing.
    let is_odd =
        |sizes: &Sizes| sizes.len() != rank || (sizes.contains(&empty) && sizes[axis] != empty);
    if operands[0].contains(&empty) || operands.iter().any(is_odd) {
        return None;
    }
    operands.retain(|sizes| sizes[axis] != empty);
    let mut sizes = operands.iter().fold(Vec::new(), |all, sizes| broadcast(&all, sizes));
    let add = |total: i64, sizes: &Sizes| total.checked_add(sizes[axis].as_ref()?.fixed()?);
    sizes[axis] = operands.iter().try_fold(0, add).map(Size::Fixed);
    Some(sizes)
}

fn reshape(facts: &Facts, node: &Node) -> Option<Sizes> {
    let input = facts.shape(node.input(0)?);
    let zero_copies = node.integer("allowzero").unwrap_or(0) == 0;
    let mut sizes = listed(facts, node.input(1)?)?;
    for (axis, size) in sizes.iter_mut().enumerate().filter(|_| zero_copies) {
        let own = input.and_then(|input| input.get(axis));
        *size = match size.take() {
            Some(Size::Fixed(0)) => own.cloned(),
            // If it turns out to be 0, the input's size is taken instead.
            Some(size @ Size::Varying(_)) => {
                own.filter(|own| own.vanishes_with(&size)).map(|_| size)
            }
            size => size,
        };
    }
    if let Some(free) = sizes.iter().position(|size| *size == Some(Size::Fixed(-1))) {
        sizes[free] = Some(Size::Fixed(1));
        sizes[free] = input.and_then(|input| quotient(input, &sizes)).map(Size::Fixed);
    }
    Some(sizes)
}

/// The elements of one shape over those of another, if their unknowns cancel.
fn quotient(dividend: &[Size], divisor: &[Option<Size>]) -> Option<i64> {
    let (mut above, mut below) = (dividend.to_vec(), Vec::new());
    for size in divisor {
        let size = size.as_ref()?;
        match above.iter().position(|own| own == size) {
            Some(position) => drop(above.swap_remove(position)),
            None => below.push(size.clone()),
        }
    }
    let count = |sizes: &[Size]| {
        sizes.iter().try_fold(1_i64, |count, size| count.checked_mul(size.fixed()?))
    };
    count(&above)?.checked_div(count(&below)?)
}

fn slice(facts: &Facts, node: &Node, mut sizes: Sizes) -> Option<Sizes> {
    let (starts, ends) = (facts.list(node, "starts", 1), facts.list(node, "ends", 2));
    let axes = match node.attribute("axes").is_some() || node.input(3).is_some() {
        true => facts.list(node, "axes", 3)?,
        false => (0..starts.as_ref()?.len() as i64).collect(),
    };
    let steps = match node.input(4) {
        Some(_) => facts.list(node, "steps", 4),
        None => Some(vec![1; axes.len()]),
    };
    for (at, &axis) in axes.iter().enumerate() {
        let axis = place(axis, sizes.len())?;
        let bounds = [&starts, &ends, &steps].map(|list| list.as_ref()?.get(at).copied());
        sizes[axis] = match (sizes[axis].take(), bounds) {
            (size, [Some(0), Some(i64::MAX), Some(1)]) => size,
            (Some(Size::Fixed(size)), [Some(start), Some(end), Some(step @ 1..)]) => {
                let span = span(start, end, size);
                Some(Size::Fixed(((span.end - span.start) as u64).div_ceil(step as u64) as i64))
            }
            _ => None,
        };
    }
    Some(sizes)
}

fn split_length(facts: &Facts, node: &Node, whole: Option<&Size>, position: usize) -> Option<i64> {
    if node.attribute("split").is_some() || node.input(1).is_some() {
        return facts.list(node, "split", 1)?.get(position).copied();
    }
    let (whole, parts) = (whole?.fixed()?, node.outputs.len() as i64);
    (whole % parts == 0).then_some(whole / parts)
}

/// For the operators that add, remove or reduce the axes that they list.
fn change_axes(facts: &Facts, node: &Node, mut sizes: Sizes) -> Option<Sizes> {
    if node.is("Squeeze") && sizes == [Some(Size::Fixed(1))] {
        return Some(Vec::new());
    }
    let axes = facts.list(node, "axes", 1).filter(|axes| (1..=MAX_LENGTH).contains(&axes.len()))?;
    let rank = sizes.len() + if node.is("Unsqueeze") { axes.len() } else { 0 };
    let mut axes: Vec<_> = axes.iter().map(|&axis| place(axis, rank)).collect::<Option<_>>()?;
    axes.sort_unstable();
    if axes.windows(2).any(|pair| pair[0] == pair[1]) {
        return None;
    }
    if node.is("Unsqueeze") {
        axes.iter().for_each(|&axis| sizes.insert(axis, Some(Size::Fixed(1))));
    } else if node.is("ReduceMean") && node.integer("keepdims") != Some(0) {
        axes.iter().for_each(|&axis| sizes[axis] = Some(Size::Fixed(1)));
    } else {
        axes.iter().rev().for_each(|&axis| drop(sizes.remove(axis)));
    }
    Some(sizes)
}
