//! Makes a model's random numbers repeatable.

use std::hash::BuildHasher;

use opweave_kernels::registry::{Attribute, Registry};
use rustc_hash::FxBuildHasher;

use crate::graph::{Bound, Module};

/// Gives a seed of its own to each node that takes one and has none.
pub(super) fn sow(module: &mut Module, seed: u64) {
    let registry = Registry::new(&[]);
    let nodes = module.graphs.iter_mut().flat_map(|graph| &mut graph.nodes);
    for (position, node) in nodes.enumerate() {
        let is_random = Bound::new(node, &registry).is_ok_and(|kernel| !kernel.is_pure());
        if !is_random || node.attribute("seed").is_some() {
            continue;
        }
        let bits = FxBuildHasher.hash_one((seed, position as u64));
        // Operators differ in its type. Without its two highest bits, a float is finite.
        let float = Attribute::Float(f32::from_bits(bits as u32 >> 2));
        for candidate in [float, Attribute::Int(bits.cast_signed())] {
            node.attributes.push(("seed".into(), candidate));
            if Bound::new(node, &registry).is_ok() {
                break;
            }
            node.attributes.pop();
        }
    }
}
