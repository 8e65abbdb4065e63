//! Moves the normalization of a single row into the matrix-vector product that reads it.
//!
//! Every workgroup of the product then normalizes the row for itself, which takes less time than
//! waiting for a dispatch. A language model has two such rows in each layer, for every token.

use super::Pages;
use super::fused::Fused;
use crate::ir::{BufferId, Invocation, Port, Prologue, Role, Source};

/// `is_read_once` tells the buffers that one streamed input alone reads, whole and in order.
/// `bindings` is the most that a shader may have.
pub(super) fn merge(
    mut dispatches: Vec<Fused>,
    is_read_once: impl Fn(BufferId) -> bool,
    pages: Pages,
    bindings: usize,
) -> Vec<Fused> {
    dispatches.dedup_by(|product, earlier| {
        let fits = || {
            let ports = earlier.invocation.ports.iter().chain(&product.invocation.ports);
            // The row between the two needs no binding, which leaves one for the status.
            let read: usize = ports.map(|port| pages.of_operands(&port.formula)).sum();
            let written = product.invocation.outputs().map(|(buffer, _)| pages.of_buffer(buffer));
            read + written.sum::<usize>() <= bindings
        };
        let reader = reading_port(&product.invocation, &earlier.invocation, &is_read_once);
        let Some(reader) = reader.filter(|_| fits()) else { return false };
        absorb(product, earlier, reader);
        // Of the two places, it is the earlier that stays.
        std::mem::swap(product, earlier);
        true
    });
    dispatches
}

/// The port of `product` that takes the result of `normalization` as it is, and alone.
fn reading_port(
    product: &Invocation,
    normalization: &Invocation,
    is_read_once: impl Fn(BufferId) -> bool,
) -> Option<usize> {
    let (Prologue::Offered, Prologue::Accepted(position)) =
        (normalization.prologue, product.prologue)
    else {
        return None;
    };
    let (row, _) = normalization.outputs().next()?;
    let formula = &product.ports[position].formula;
    let ([_], [leaf]) = (&formula.instructions[..], &formula.leaves[..]) else { return None };
    (leaf.source == Source::Device(row) && is_read_once(row)).then_some(position)
}

/// The product gets the input `x`, and its `reader` becomes the normalization's epilogue.
fn absorb(product: &mut Fused, normalization: &mut Fused, reader: usize) {
    let (own, other) = (&mut product.invocation, &mut normalization.invocation);
    for port in other.ports.drain(..) {
        match port.role {
            Role::Output { .. } => {
                let name = own.ports[reader].name;
                own.ports[reader] = Port { name, role: Role::Epilogue, ..port };
            }
            _ => own.ports.push(port),
        }
    }
    own.constants.extend(other.constants.iter().filter(|(name, _)| *name == "centred"));
    own.uniforms.extend(other.uniforms.iter().filter(|(field, _)| field.0 == "epsilon"));
    own.prologue = Prologue::None;

    product.steps.extend_from_slice(&normalization.steps);
    product.steps.sort_unstable();
    product.nodes.extend_from_slice(&normalization.nodes);
    product.nodes.sort_unstable();
    product.nodes.dedup();
}
