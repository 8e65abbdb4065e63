//! Einstein summation, as views, sums and matrix products.
//!
//! Every operand is first viewed with one axis for each label of the equation, the output's labels
//! first. It has size 1 along those that it lacks.

use crate::primitives::{Reduction, matmul, reduce};
use crate::record::prelude::*;
use crate::types::PerAxis;

#[kernel(domain = "ai.onnx", since = 12, types = [numbers])]
fn einsum(cx: &mut Context, inputs: &[Tensor], #[attr] equation: &str) -> Result<Tensor> {
    let within = |error: crate::types::Error| error.within(format_args!("equation {equation:?}"));
    let parsed = Equation::parse(equation, inputs).map_err(within)?;
    let mut operands = parsed.align(cx, inputs).map_err(within)?;

    let Some(mut product) = operands.pop() else { bail!("there is no input") };
    while let Some(next) = parsed.cheapest_partner(&product, &operands) {
        let partner = operands.remove(next);
        product = contract(cx, &product, &partner, &parsed.needed_by(&operands))?;
    }
    let unneeded: PerAxis<bool> = parsed.needed_by(&[]).iter().map(|needed| !needed).collect();
    let result = sum(cx, &product, &unneeded)?;
    cx.reshape(&result, &result.shape()[..parsed.output_rank])
}

/// What an axis is called.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// One that an ellipsis stands for, by its place from the end, which is -1.
    Unnamed(isize),
    Letter(char),
}

struct Equation {
    /// Each label once, those of the output first.
    labels: Vec<Label>,
    output_rank: usize,
    /// The labels of each input's axes.
    terms: Vec<Vec<Label>>,
}

impl Equation {
    fn parse(text: &str, inputs: &[Tensor]) -> Result<Self> {
        let text = text.replace(' ', "");
        let (left, right) =
            text.split_once("->").map_or((&*text, None), |(left, right)| (left, Some(right)));
        let count = left.split(',').count();
        ensure!(count == inputs.len(), "{count} terms do not fit {} inputs", inputs.len());
        let mut terms = Vec::new();
        for (term, input) in left.split(',').zip(inputs) {
            let letters = term.chars().filter(char::is_ascii_alphabetic).count();
            let labels = parse_term(term, input.rank().saturating_sub(letters))?;
            ensure!(labels.len() == input.rank(), "the term {term:?} does not fit {input:?}");
            terms.push(labels);
        }

        let mut used = terms.concat();
        used.sort_unstable();
        let uses: Vec<&[Label]> = used.chunk_by(PartialEq::eq).collect();
        let is_unnamed = |uses: &[Label]| matches!(uses[0], Label::Unnamed(_));
        let mut labels = match right {
            Some(term) => parse_term(term, uses.iter().filter(|uses| is_unnamed(uses)).count())?,
            None => uses
                .iter()
                .filter(|uses| is_unnamed(uses) || uses.len() == 1)
                .map(|uses| uses[0])
                .collect(),
        };
        let output_rank = labels.len();
        for uses in &uses {
            if !labels.contains(&uses[0]) {
                labels.push(uses[0]);
            }
        }
        ensure!(labels.len() == uses.len(), "the output repeats a label, or has one of its own");
        Ok(Self { labels, output_rank, terms })
    }

    /// Views of the inputs with an axis for each label, the last input first.
    /// A label that a term repeats takes a diagonal.
    fn align(&self, cx: &mut Context, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut operands = Vec::new();
        let mut whole: Shape = self.labels.iter().map(|_| 1).collect();
        for (input, term) in inputs.iter().zip(&self.terms).rev() {
            ensure!(
                input.dtype() == inputs[0].dtype(),
                "{:?} and {input:?} have different types",
                inputs[0]
            );
            let size_of = |label| {
                term.iter().position(|own| own == label).map_or(1, |axis| input.shape()[axis])
            };
            let is_square = term.iter().map(size_of).eq(input.shape().iter().copied());
            ensure!(is_square, "the axes of {input:?} that share a label differ in size");
            let shape: Shape = self.labels.iter().map(size_of).collect();
            whole = (whole.iter().zip(shape.iter()))
                .map(|(&known, &size)| {
                    let fits = known == size || known == 1 || size == 1;
                    ensure!(fits, "a label has the sizes {size} and {known}");
                    Ok(if size == 1 { known } else { size })
                })
                .collect::<Result<_>>()?;
            let axes =
                term.iter().filter_map(|label| self.labels.iter().position(|known| known == label));
            let coordinates: Vec<_> = axes.map(|axis| Expr::coordinate(&shape, axis)).collect();
            operands.push(cx.map(input.at(&coordinates))?.broadcast_to(&shape)?);
        }
        Ok(operands)
    }

    /// Marks the labels that the output or one of `operands` has.
    fn needed_by<'a>(
        &self,
        operands: impl IntoIterator<Item = &'a Tensor> + Clone,
    ) -> PerAxis<bool> {
        let is_used = |axis: usize| operands.clone().into_iter().any(|x| x.shape()[axis] != 1);
        (0..self.labels.len()).map(|axis| axis < self.output_rank || is_used(axis)).collect()
    }

    /// Which of `operands` gives the smallest result when it is contracted with `product`.
    fn cheapest_partner(&self, product: &Tensor, operands: &[Tensor]) -> Option<usize> {
        (0..operands.len()).rev().min_by_key(|&at| {
            let needed = self.needed_by(operands[..at].iter().chain(&operands[at + 1..]));
            let size = |axis: usize| product.shape()[axis].max(operands[at].shape()[axis]);
            (0..needed.len()).filter(|&axis| needed[axis]).map(size).collect::<Shape>().elements()
        })
    }
}

/// The labels of a term whose ellipsis, if it has one, stands for `unnamed` axes.
fn parse_term(term: &str, unnamed: usize) -> Result<Vec<Label>> {
    let (before, unnamed, after) =
        term.split_once("...").map_or((term, 0, ""), |(before, after)| (before, unnamed, after));
    let is_valid = before.chars().chain(after.chars()).all(|letter| letter.is_ascii_alphabetic());
    ensure!(is_valid, "the term {term:?} is not made of letters and at most one ellipsis");
    let ellipsis = (-(unnamed as isize)..0).map(Label::Unnamed);
    Ok(before
        .chars()
        .map(Label::Letter)
        .chain(ellipsis)
        .chain(after.chars().map(Label::Letter))
        .collect())
}

/// The product of two operands, summed over the labels that are not `needed` later.
fn contract(cx: &mut Context, a: &Tensor, b: &Tensor, needed: &[bool]) -> Result<Tensor> {
    let rank = needed.len();
    let lacking = |x: &Tensor| -> PerAxis<bool> {
        (0..rank).map(|axis| !needed[axis] && x.shape()[axis] == 1).collect()
    };
    let (a, b) = (sum(cx, a, &lacking(b))?, sum(cx, b, &lacking(a))?);

    let [mut batch, mut rows, mut depth, mut columns] = <[PerAxis<usize>; 4]>::default();
    for (axis, &is_needed) in needed.iter().enumerate() {
        match (a.shape()[axis], b.shape()[axis]) {
            (1, 1) => batch.push(axis),
            (_, 1) => rows.push(axis),
            (1, _) => columns.push(axis),
            _ if is_needed => batch.push(axis),
            _ => depth.push(axis),
        }
    }
    if depth.is_empty() {
        return cx.map(a.expr() * b);
    }

    let size = |x: &Tensor, axes: &[usize]| axes.iter().map(|&axis| x.shape()[axis]).product();
    let order = Shape::join([&batch, &rows, &depth, &columns]);
    let mut matrices = |x: &Tensor, rows: &[usize], columns: &[usize]| {
        cx.reshape(&x.permute(&order)?, [size(x, &batch), size(x, rows), size(x, columns)])
    };
    let (left, right) = (matrices(&a, &rows, &depth)?, matrices(&b, &depth, &columns)?);
    let product = matmul(cx, &left, &right)?;

    let kept_size = |&axis: &usize| match a.shape()[axis] {
        _ if depth.contains(&axis) => 1,
        1 => b.shape()[axis],
        size => size,
    };
    let mut back: PerAxis<usize> = (0..rank).collect();
    back.sort_by_key(|&place| order[place]);
    cx.reshape(&product, order.iter().map(kept_size).collect::<Shape>())?.permute(&back)
}

/// Sums the `marked` axes to size 1.
fn sum(cx: &mut Context, x: &Tensor, marked: &[bool]) -> Result<Tensor> {
    if x.shape().iter().zip(marked).all(|(&size, &gone)| size == 1 || !gone) {
        return Ok(x.clone());
    }
    let sums = reduce(cx, x, marked, Reduction::Sum)?;
    cx.map(sums.expr().narrowed(x.dtype()))
}
