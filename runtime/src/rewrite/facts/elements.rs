//! Follows sizes through the arithmetic that exporters do on shapes.

use super::{Facts, Size, place, span};
use crate::graph::{Node, ValueId};

/// The elements of `output`, given that it is a scalar or a vector.
pub(super) fn infer(facts: &Facts, node: &Node, output: ValueId) -> Option<Vec<Size>> {
    let of = |position| facts.elements(node.input(position)?);
    let between = |sizes: &[Size], start, end| {
        let span = span(start, end, sizes.len() as i64);
        sizes[span.start as usize..span.end as usize].to_vec()
    };
    let pairs = || {
        let (a, b) = (of(0)?, of(1)?);
        (a.len() == b.len()).then(|| a.iter().zip(b))
    };
    match node.operator.name.as_str() {
        "Shape" => {
            let (start, end) = (node.integer("start"), node.integer("end"));
            Some(between(facts.shape(node.input(0)?)?, start.unwrap_or(0), end.unwrap_or(i64::MAX)))
        }
        "Reshape" | "Squeeze" | "Unsqueeze" => Some(of(0)?.to_vec()),
        "Abs" => Some(of(0).filter(|sizes| !sizes.iter().any(Size::is_negative))?.to_vec()),
        "Concat" => Some((0..node.inputs.len()).map(of).collect::<Option<Vec<_>>>()?.concat()),
        "Gather" => {
            let sizes = of(0)?;
            let pick = |index: &Size| Some(sizes[place(index.fixed()?, sizes.len())?].clone());
            of(1)?.iter().map(pick).collect()
        }
        "Slice" if node.input(4).is_none() || of(4)? == [Size::Fixed(1)] => {
            let ([start], [end]) = (of(1)?, of(2)?) else { return None };
            Some(between(of(0)?, start.fixed()?, end.fixed()?))
        }
        "Add" | "Mul" => {
            let result = |(place, (a, b)): (usize, (&Size, &Size))| {
                (!a.is_negative() && !b.is_negative()).then(|| Size::unknown(output, place))
            };
            pairs()?.enumerate().map(result).collect()
        }
        "Equal" => pairs()?.map(|(a, b)| Some(Size::Fixed(are_equal(a, b)?.into()))).collect(),
        "Where" => {
            let (conditions, then, otherwise) = (of(0)?, of(1)?, of(2)?);
            let choose = |(condition, (a, b)): (&Size, (&Size, &Size))| {
                Some(if condition.fixed()? != 0 { a } else { b }.clone())
            };
            let is_even = [then, otherwise].iter().all(|side| side.len() == conditions.len());
            is_even
                .then(|| conditions.iter().zip(then.iter().zip(otherwise)).map(choose).collect())?
        }
        _ => None,
    }
}

fn are_equal(a: &Size, b: &Size) -> Option<bool> {
    let is_decided =
        a == b || a.is_negative() || b.is_negative() || a.fixed().and(b.fixed()).is_some();
    is_decided.then_some(a == b)
}
