//! Follows sizes through the arithmetic that exporters do on shapes.

use super::query::Query;
use super::size::{Size, place, span};

pub(super) fn same(query: &Query) -> Option<Vec<Size>> {
    Some(query.elements(0)?.to_vec())
}

pub(super) fn abs(query: &Query) -> Option<Vec<Size>> {
    same(query).filter(|sizes| !sizes.iter().any(Size::is_negative))
}

pub(super) fn shape(query: &Query) -> Option<Vec<Size>> {
    let (start, end) = (query.node.integer("start"), query.node.integer("end"));
    Some(between(query.sizes(0)?, start.unwrap_or(0), end.unwrap_or(i64::MAX)))
}

pub(super) fn concat(query: &Query) -> Option<Vec<Size>> {
    let parts = (0..query.node.inputs.len()).map(|input| query.elements(input));
    Some(parts.collect::<Option<Vec<_>>>()?.concat())
}

pub(super) fn gather(query: &Query) -> Option<Vec<Size>> {
    let sizes = query.elements(0)?;
    let pick = |index: &Size| Some(sizes[place(index.fixed()?, sizes.len())?].clone());
    query.elements(1)?.iter().map(pick).collect()
}

pub(super) fn slice(query: &Query) -> Option<Vec<Size>> {
    let takes_each = query.node.input(4).is_none() || query.elements(4)? == [Size::Fixed(1)];
    let ([start], [end]) = (query.elements(1)?, query.elements(2)?) else { return None };
    takes_each.then_some(between(query.elements(0)?, start.fixed()?, end.fixed()?))
}

/// Of a sum or a product of sizes, it is only known that it is a size.
pub(super) fn grown(query: &Query) -> Option<Vec<Size>> {
    let result = |(place, (a, b)): (usize, (&Size, &Size))| {
        (!a.is_negative() && !b.is_negative()).then(|| Size::unknown(query.output, place))
    };
    pairs(query, [0, 1])?.enumerate().map(result).collect()
}

pub(super) fn equal(query: &Query) -> Option<Vec<Size>> {
    let compare = |(a, b): (&Size, &Size)| {
        let is_decided =
            a == b || a.is_negative() || b.is_negative() || a.fixed().and(b.fixed()).is_some();
        is_decided.then(|| Size::Fixed((a == b).into()))
    };
    pairs(query, [0, 1])?.map(compare).collect()
}

pub(super) fn chosen(query: &Query) -> Option<Vec<Size>> {
    let (conditions, sides) = (query.elements(0)?, pairs(query, [1, 2])?);
    let choose = |(condition, (then, otherwise)): (&Size, (&Size, &Size))| {
        Some(if condition.fixed()? != 0 { then } else { otherwise }.clone())
    };
    (sides.len() == conditions.len()).then(|| conditions.iter().zip(sides).map(choose).collect())?
}

/// The elements of two inputs side by side, unless they broadcast.
fn pairs<'a>(
    query: &Query<'a>,
    [a, b]: [usize; 2],
) -> Option<impl ExactSizeIterator<Item = (&'a Size, &'a Size)>> {
    let (a, b) = (query.elements(a)?, query.elements(b)?);
    (a.len() == b.len()).then(|| a.iter().zip(b))
}

fn between(sizes: &[Size], start: i64, end: i64) -> Vec<Size> {
    let span = span(start, end, sizes.len() as i64);
    sizes[span.start as usize..span.end as usize].to_vec()
}
