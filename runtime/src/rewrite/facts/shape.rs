//! The shape of a node's output, where the sizes of its inputs may be unknowns.

use opweave_kernels::registry::Attribute;

use super::known::MAX_LENGTH;
use super::query::{Query, Sizes};
use super::size::{Size, place, span};

pub(super) fn same(query: &Query) -> Option<Sizes> {
    query.shape(0)
}

pub(super) fn same_rank(query: &Query) -> Option<Sizes> {
    Some(vec![None; query.sizes(0)?.len()])
}

pub(super) fn broadcast_all(query: &Query) -> Option<Sizes> {
    let mut inputs = 0..query.node.inputs.len();
    inputs.try_fold(Vec::new(), |all, input| Some(broadcast(&all, &query.shape(input)?)))
}

pub(super) fn expand(query: &Query) -> Option<Sizes> {
    Some(broadcast(&query.shape(0)?, &listed(query, 1)?))
}

pub(super) fn filled(query: &Query) -> Option<Sizes> {
    listed(query, 0)
}

pub(super) fn tile(query: &Query) -> Option<Sizes> {
    let times = |(size, count): (Option<Size>, Option<Size>)| match count?.fixed()? {
        1 => size,
        count => size?.fixed()?.checked_mul(count).map(Size::Fixed),
    };
    Some(query.shape(0)?.into_iter().zip(listed(query, 1)?).map(times).collect())
}

pub(super) fn shape(query: &Query) -> Option<Sizes> {
    let (start, end) = (query.node.integer("start"), query.node.integer("end"));
    let span = span(start.unwrap_or(0), end.unwrap_or(i64::MAX), query.sizes(0)?.len() as i64);
    Some(vec![Some(Size::Fixed(span.end - span.start))])
}

pub(super) fn gather(query: &Query) -> Option<Sizes> {
    let mut sizes = query.shape(0)?;
    let axis = place(query.node.integer("axis").unwrap_or(0), sizes.len())?;
    sizes.splice(axis..=axis, query.shape(1)?);
    Some(sizes)
}

pub(super) fn gather_nd(query: &Query) -> Option<Sizes> {
    let (data, mut sizes) = (query.shape(0)?, query.shape(1)?);
    let indexed = sizes.pop()??.fixed()?.checked_add(query.node.integer("batch_dims").unwrap_or(0));
    sizes.extend_from_slice(data.get(usize::try_from(indexed?).ok()?..)?);
    Some(sizes)
}

pub(super) fn non_zero(query: &Query) -> Option<Sizes> {
    Some(vec![query.sizes(0).map(|sizes| Size::Fixed(sizes.len() as i64)), None])
}

pub(super) fn range(query: &Query) -> Option<Sizes> {
    let length = match [0, 1, 2].map(|input| query.elements(input)) {
        [Some([Size::Fixed(0)]), Some([limit]), Some([Size::Fixed(1)])] => Some(limit.clone()),
        _ => None,
    };
    Some(vec![length])
}

pub(super) fn transpose(query: &Query) -> Option<Sizes> {
    let (sizes, Attribute::Ints(order)) = (query.shape(0)?, query.node.attribute("perm")?) else {
        return None;
    };
    order.iter().map(|&axis| Some(sizes[place(axis, sizes.len())?].clone())).collect()
}

pub(super) fn gemm(query: &Query) -> Option<Sizes> {
    let side = |input, flag, axis: usize| {
        let is_transposed = query.node.integer(flag).is_some_and(|flag| flag != 0);
        query.sizes(input)?.get(axis ^ usize::from(is_transposed)).cloned()
    };
    Some(vec![side(0, "transA", 0), side(1, "transB", 1)])
}

pub(super) fn mat_mul(query: &Query) -> Option<Sizes> {
    let (a, b) = (query.shape(0)?, query.shape(1)?);
    let ([a_batch @ .., rows, _], [b_batch @ .., _, columns]) = (&a[..], &b[..]) else {
        return None;
    };
    Some([broadcast(a_batch, b_batch), vec![rows.clone(), columns.clone()]].concat())
}

/// The kernel takes an empty operand of any shape, as exporters write those. So the sizes of an
/// operand that may be empty say nothing, unless the others have them too.
pub(super) fn concat(query: &Query) -> Option<Sizes> {
    const EMPTY: Size = Size::Fixed(0);

    let operands = (0..query.node.inputs.len()).map(|input| query.sizes(input));
    let mut operands: Vec<_> = operands.collect::<Option<_>>()?;
    let first = *operands.first()?;
    let axis = place(query.node.integer("axis")?, first.len())?;
    if first.contains(&EMPTY) || operands.iter().any(|sizes| sizes.len() != first.len()) {
        return None;
    }
    operands.retain(|sizes| sizes[axis] != EMPTY);

    let is_filled = |sizes: &[Size]| sizes.iter().all(|size| size.fixed().is_some_and(|it| it > 0));
    let is_shared = |at: usize| operands.iter().all(|sizes| sizes[at] == first[at]);
    let mut sizes: Sizes = match operands.iter().find(|sizes| is_filled(sizes)) {
        Some(filled) => filled.iter().cloned().map(Some).collect(),
        None => (0..first.len()).map(|at| is_shared(at).then(|| first[at].clone())).collect(),
    };
    let all_count = (0..first.len()).all(|at| at == axis || is_shared(at));
    let total = operands.iter().try_fold(0_i64, |sum, sizes| sum.checked_add(sizes[axis].fixed()?));
    sizes[axis] = total.filter(|_| all_count).map(Size::Fixed);
    Some(sizes)
}

pub(super) fn reshape(query: &Query) -> Option<Sizes> {
    let input = query.sizes(0);
    let zero_copies = query.node.integer("allowzero").unwrap_or(0) == 0;
    let mut sizes = listed(query, 1)?;
    for (axis, size) in sizes.iter_mut().enumerate().filter(|_| zero_copies) {
        let own = input.and_then(|input| input.get(axis));
        *size = match size.take() {
            Some(Size::Fixed(0)) => own.cloned(),
            // If it turns out to be 0, the input's size is taken instead, or the run fails.
            Some(size @ Size::Varying(_)) => {
                let holds = input.is_some() && own.is_none_or(|own| own.vanishes_with(&size));
                holds.then_some(size)
            }
            size => size,
        };
    }
    if let Some(free) = sizes.iter().position(|size| *size == Some(Size::Fixed(-1))) {
        sizes[free] = Some(Size::Fixed(1));
        sizes[free] = input.and_then(|input| quotient(input, &sizes));
    }
    Some(sizes)
}

/// The elements of one shape over those of another, if that is a number or one of its sizes.
fn quotient(dividend: &[Size], divisor: &[Option<Size>]) -> Option<Size> {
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
    let unknown = above.iter().position(|size| size.fixed().is_none());
    let unknown = unknown.map(|position| above.swap_remove(position));
    let (above, below) = (count(&above)?, count(&below)?);
    match unknown {
        Some(unknown) => (above == below).then_some(unknown),
        None => above.checked_div(below).map(Size::Fixed),
    }
}

pub(super) fn slice(query: &Query) -> Option<Sizes> {
    let (node, mut sizes) = (query.node, query.shape(0)?);
    let (starts, ends) = (query.list("starts", 1), query.list("ends", 2));
    let axes = match node.attribute("axes").is_some() || node.input(3).is_some() {
        true => query.list("axes", 3)?,
        false => (0..starts.as_ref()?.len() as i64).collect(),
    };
    let steps = match node.input(4) {
        Some(_) => query.list("steps", 4),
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

pub(super) fn split(query: &Query) -> Option<Sizes> {
    let mut sizes = query.shape(0)?;
    let axis = place(query.node.integer("axis").unwrap_or(0), sizes.len())?;
    sizes[axis] = part_length(query, sizes[axis].as_ref()).map(Size::Fixed);
    Some(sizes)
}

fn part_length(query: &Query, whole: Option<&Size>) -> Option<i64> {
    if let Some(Attribute::Ints(lengths)) = query.node.attribute("split") {
        return lengths.get(query.position).copied();
    }
    if query.node.input(1).is_some() {
        return query.elements(1)?.get(query.position)?.fixed();
    }
    let (whole, parts) = (whole?.fixed()?, query.node.outputs.len() as i64);
    (whole % parts == 0).then_some(whole / parts)
}

pub(super) fn unsqueeze(query: &Query) -> Option<Sizes> {
    let (mut sizes, axes) = (query.shape(0)?, query.list("axes", 1)?);
    for axis in ascending(&axes, sizes.len() + axes.len())? {
        sizes.insert(axis, Some(Size::Fixed(1)));
    }
    Some(sizes)
}

pub(super) fn squeeze(query: &Query) -> Option<Sizes> {
    if query.sizes(0)? == [Size::Fixed(1)] {
        return Some(Vec::new());
    }
    without_axes(query)
}

pub(super) fn reduce(query: &Query) -> Option<Sizes> {
    if query.node.integer("keepdims") == Some(0) {
        return without_axes(query);
    }
    let mut sizes = query.shape(0)?;
    for axis in ascending(&query.list("axes", 1)?, sizes.len())? {
        sizes[axis] = Some(Size::Fixed(1));
    }
    Some(sizes)
}

fn without_axes(query: &Query) -> Option<Sizes> {
    let mut sizes = query.shape(0)?;
    for axis in ascending(&query.list("axes", 1)?, sizes.len())?.into_iter().rev() {
        sizes.remove(axis);
    }
    Some(sizes)
}

/// The places of `axes`, unless one repeats. What an empty list means depends on the operator.
fn ascending(axes: &[i64], rank: usize) -> Option<Vec<usize>> {
    let mut axes: Vec<_> = axes.iter().map(|&axis| place(axis, rank)).collect::<Option<_>>()?;
    axes.sort_unstable();
    let is_plain = (1..=MAX_LENGTH).contains(&axes.len()) && axes.is_sorted_by(|a, b| a < b);
    is_plain.then_some(axes)
}

/// The shape that the vector `input` holds.
fn listed(query: &Query, input: usize) -> Option<Sizes> {
    let &[Size::Fixed(rank)] = query.sizes(input)? else { return None };
    match query.elements(input) {
        Some(sizes) => Some(sizes.iter().cloned().map(Some).collect()),
        None => (rank <= MAX_LENGTH as i64).then(|| vec![None; rank as usize]),
    }
}

fn broadcast(a: &[Option<Size>], b: &[Option<Size>]) -> Sizes {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let (front, back) = long.split_at(long.len() - short.len());
    let shared = back.iter().zip(short).map(|(a, b)| a.as_ref()?.broadcast(b.as_ref()?));
    front.iter().cloned().chain(shared).collect()
}
