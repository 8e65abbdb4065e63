//! How a node finds its kernel, and what `#[kernel]` declares about it.

use rustc_hash::FxHashMap;

use crate::generated::registry::KERNELS;
pub use crate::record::{
    Arity, Attribute, Attributes, Declaration, Flow, FromAttribute, FromHost, FromInput, Host,
    IntoOutputs, Kernel, Outcome, Parameter, Subgraph, SubgraphCall, attribute, attribute_or,
    declaration, declare, input, variadic,
};

/// The kernels that a session can use.
#[derive(Clone, Debug)]
pub struct Registry {
    /// By operator name. An author's kernels come first, and so win over built-in ones.
    added: FxHashMap<&'static str, Vec<Kernel>>,
    builtin: FxHashMap<&'static str, Vec<Kernel>>,
}

impl Registry {
    /// The built-in kernels, and `added` in preference to them.
    pub fn new(added: &[Kernel]) -> Self {
        let by_name = |kernels: &[Kernel]| {
            let mut table = FxHashMap::<_, Vec<_>>::default();
            for &kernel in kernels {
                table.entry(declaration(kernel).op).or_default().push(kernel);
            }
            table
        };
        Self { added: by_name(added), builtin: by_name(KERNELS) }
    }

    /// The kernels for an operator at an opset version, an author's first. Several differ in the
    /// types they take.
    pub fn resolve(&self, domain: &str, op: &str, opset: u32) -> Vec<&'static Declaration> {
        let kernels = self.added(domain, op, opset).chain(self.builtin(domain, op, opset));
        kernels.map(declaration).collect()
    }

    /// Those of [`resolve`](Self::resolve) that an author added.
    pub fn added(&self, domain: &str, op: &str, opset: u32) -> impl Iterator<Item = Kernel> {
        in_force(self.added.get(op).map_or(&[], Vec::as_slice), domain, opset)
    }

    /// Those of [`resolve`](Self::resolve) that are built in.
    pub fn builtin(&self, domain: &str, op: &str, opset: u32) -> impl Iterator<Item = Kernel> {
        in_force(self.builtin.get(op).map_or(&[], Vec::as_slice), domain, opset)
    }
}

/// The `versions` of one operator that serve `opset` of `domain`.
fn in_force(versions: &[Kernel], domain: &str, opset: u32) -> impl Iterator<Item = Kernel> {
    let has_begun = move |&kernel: &Kernel| {
        let kernel = declaration(kernel);
        kernel.domain == domain && kernel.since <= opset
    };
    let begun = versions.iter().copied().filter(has_begun);
    let latest = begun.clone().map(|kernel| declaration(kernel).since).max();
    begun.filter(move |&kernel| match declaration(kernel).until {
        Some(until) => opset <= until,
        None => Some(declaration(kernel).since) == latest,
    })
}
