//! The operators of a model that no kernel runs.

use std::fmt;

use opweave_kernels::registry::Registry;
use opweave_kernels::{Result, ensure};
use rustc_hash::FxHashMap;

use super::advice;
use crate::graph::{Module, Operator};

/// An operator that a model uses, and that has no kernel at the model's opset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnsupportedOperator {
    operator: Operator,
    node_count: usize,
}

impl UnsupportedOperator {
    /// Its domain.
    pub fn domain(&self) -> &str {
        &self.operator.domain
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.operator.name
    }

    /// The version at which the model imports the domain.
    pub fn opset(&self) -> u32 {
        self.operator.opset
    }

    /// How many nodes use it.
    pub fn node_count(&self) -> usize {
        self.node_count
    }

    /// Why it is left out and how to get a model that runs, where that is known.
    pub fn advice(&self) -> Option<&str> {
        advice::about(self.domain(), self.name())
    }
}

impl fmt::Display for UnsupportedOperator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (domain, name) = (self.domain().escape_debug(), self.name().escape_debug());
        let plural = if self.node_count == 1 { "" } else { "s" };
        write!(f, "{domain} {name} (opset {}, {} node{plural})", self.opset(), self.node_count)
    }
}

/// Those that `registry` lacks, sorted by domain and name.
pub(super) fn list(module: &Module, registry: &Registry) -> Vec<UnsupportedOperator> {
    let mut counts = FxHashMap::<&Operator, usize>::default();
    module.nodes().for_each(|node| *counts.entry(&node.operator).or_default() += 1);
    let mut missing: Vec<_> = counts
        .into_iter()
        .filter(|(used, _)| registry.resolve(&used.domain, &used.name, used.opset).is_empty())
        .collect();
    missing.sort_by_key(|&(used, _)| (&used.domain, &used.name, used.opset));
    let describe = |(operator, node_count): (&Operator, _)| UnsupportedOperator {
        operator: operator.clone(),
        node_count,
    };
    missing.into_iter().map(describe).collect()
}

/// Fails with all that `registry` lacks.
pub(super) fn refuse(module: &Module, registry: &Registry) -> Result<()> {
    let missing = list(module, registry);
    let names: Vec<_> = missing.iter().map(ToString::to_string).collect();
    let mut clauses = vec![names.join(", ")];
    for advice in missing.iter().filter_map(UnsupportedOperator::advice) {
        if !clauses.iter().any(|clause| clause == advice) {
            clauses.push(advice.into());
        }
    }
    let plural = if missing.len() == 1 { "" } else { "s" };
    ensure!(
        missing.is_empty(),
        Unsupported,
        "unsupported operator{plural}: {}",
        clauses.join("; ")
    );
    Ok(())
}
