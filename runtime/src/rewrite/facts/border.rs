//! The shapes of Conv and Pad, which keep a size if their borders cancel.

use opweave_kernels::registry::Attribute;

use super::query::{Query, Sizes};
use super::size::Size;

pub(super) fn conv(query: &Query) -> Option<Sizes> {
    let ([batch, _, input @ ..], [filters, _, kernel @ ..]) = (query.sizes(0)?, query.sizes(1)?)
    else {
        return None;
    };
    let is_explicit = match query.node.attribute("auto_pad") {
        Some(Attribute::Text(mode)) => mode == "NOTSET",
        other => other.is_none(),
    };
    let number = |name, at: usize, default| match query.node.attribute(name) {
        Some(Attribute::Ints(numbers)) => numbers.get(at).copied(),
        other => other.is_none().then_some(default),
    };
    let output = |(axis, size): (usize, &Size)| {
        let reach = (kernel.get(axis)?.fixed()? - 1).checked_mul(number("dilations", axis, 1)?)?;
        let pads = number("pads", axis, 0)?.checked_add(number("pads", input.len() + axis, 0)?)?;
        let is_dense = is_explicit && number("strides", axis, 1)? == 1;
        grown(size, pads.checked_sub(reach)?).filter(|_| is_dense)
    };
    let outer = [batch, filters].map(|size| Some(size.clone()));
    Some(outer.into_iter().chain(input.iter().enumerate().map(output)).collect())
}

pub(super) fn pad(query: &Query) -> Option<Sizes> {
    let sizes = query.sizes(0)?;
    let pads = query.list("pads", 1).filter(|_| query.node.input(3).is_none());
    let padded = |(axis, size): (usize, &Size)| {
        let pads = pads.as_ref()?;
        grown(size, pads.get(axis)?.checked_add(*pads.get(sizes.len() + axis)?)?)
    };
    Some(sizes.iter().enumerate().map(padded).collect())
}

fn grown(size: &Size, growth: i64) -> Option<Size> {
    match size.fixed() {
        Some(size) => size.checked_add(growth).map(Size::Fixed),
        None => (growth == 0).then(|| size.clone()),
    }
}
