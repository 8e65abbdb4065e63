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
    added: FxHashMap<&'static str, Vec<&'static Declaration>>,
    builtin: FxHashMap<&'static str, Vec<&'static Declaration>>,
}

impl Registry {
    /// The built-in kernels, and `added` in preference to them.
    pub fn new(added: &[Kernel]) -> Self {
        let by_name = |kernels: &[Kernel]| {
            let mut table = FxHashMap::<_, Vec<_>>::default();
            for kernel in kernels.iter().copied().map(declaration) {
                table.entry(kernel.op).or_default().push(kernel);
            }
            table
        };
        Self { added: by_name(added), builtin: by_name(KERNELS) }
    }

    /// Whether `kernel` is an author's.
    pub fn is_added(&self, kernel: &Declaration) -> bool {
        self.added.get(kernel.op).is_some_and(|all| all.iter().any(|&it| std::ptr::eq(it, kernel)))
    }

    /// The kernels for an operator at an opset version. Several differ in the types they take.
    pub fn resolve(&self, domain: &str, op: &str, opset: u32) -> Vec<&'static Declaration> {
        let mut found = Vec::new();
        for versions in [&self.added, &self.builtin].into_iter().filter_map(|table| table.get(op)) {
            let begun =
                versions.iter().filter(|kernel| kernel.domain == domain && kernel.since <= opset);
            let latest = begun.clone().map(|kernel| kernel.since).max();
            found.extend(begun.filter(|kernel| match kernel.until {
                Some(until) => opset <= until,
                None => Some(kernel.since) == latest,
            }));
        }
        found
    }
}
