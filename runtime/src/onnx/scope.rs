//! What the nodes of one graph or function body can refer to.

use opweave_kernels::registry::Attribute;
use opweave_kernels::{Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::opsets::Opsets;
use crate::graph::{Limits, ValueId};

/// The attributes that a function was called with, and its defaults for the others.
pub(super) type Arguments<'a> = FxHashMap<&'a str, &'a Attribute>;

pub(super) struct Scope<'a> {
    /// A function's omitted input has a name, but no value.
    pub names: FxHashMap<&'a str, Option<ValueId>>,
    outer: Option<&'a Scope<'a>>,
    pub opsets: &'a Opsets<'a>,
    /// Those of the enclosing function.
    pub arguments: Option<&'a Arguments<'a>>,
    /// In a function's own body, the place of its caller among the graph's inlined nodes.
    pub caller: Option<usize>,
    pub depth: usize,
}

impl<'a> Scope<'a> {
    /// What lies around the main graph.
    pub fn root(opsets: &'a Opsets) -> Self {
        let (names, outer, arguments, caller, depth) = Default::default();
        Self { names, outer, opsets, arguments, caller, depth }
    }

    /// The scope of a graph within this one.
    pub fn graph(&'a self, limits: &Limits) -> Result<Self> {
        let depth = self.depth + 1;
        limits.check_nesting(depth)?;
        Ok(Self { outer: Some(self), arguments: self.arguments, depth, ..Self::root(self.opsets) })
    }

    /// The scope of a function that is called from this one. The limit ends one that calls itself.
    pub fn function(
        &self,
        opsets: &'a Opsets,
        arguments: &'a Arguments,
        caller: usize,
        limits: &Limits,
    ) -> Result<Self> {
        let depth = self.depth + 1;
        limits.check_nesting(depth)?;
        Ok(Self { arguments: Some(arguments), caller: Some(caller), depth, ..Self::root(opsets) })
    }

    pub fn define(&mut self, name: &'a str, value: Option<ValueId>) -> Result<()> {
        let is_new = name.is_empty() || self.names.insert(name, value).is_none();
        ensure!(is_new, InvalidModel, "duplicate definition: {name:?} is produced more than once");
        Ok(())
    }

    pub fn find(&self, name: &str) -> Result<Option<ValueId>> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.outer);
        match scopes.find_map(|scope| scope.names.get(name)) {
            Some(&value) => Ok(value),
            None if name.is_empty() => Ok(None),
            None => bail!(InvalidModel, "{name:?} is no input, initializer or output of a node"),
        }
    }
}
