//! Finds a node's kernel, and checks the node against its signature.

use opweave_kernels::registry::{Arity, Attribute, Declaration, Outcome, Registry};
use opweave_kernels::{Context, Result, Value, bail, ensure};
use smallvec::SmallVec;

use super::node::Node;

/// A node's kernels, each with the node's attributes in the order that it declares them.
pub(crate) struct Bound(SmallVec<[Candidate; 1]>);

struct Candidate {
    kernel: &'static Declaration,
    attributes: Attributes,
    is_authors: bool,
}

type Attributes = Vec<Option<Attribute>>;

impl Bound {
    pub fn new(node: &Node, registry: &Registry) -> Result<Self> {
        let operator = &node.operator;
        let kernels = registry.resolve(&operator.domain, &operator.name, operator.opset);
        ensure!(!kernels.is_empty(), Unsupported, "{node}: the operator is not supported");
        let bind = |kernel| {
            let is_authors = registry.is_added(kernel);
            Ok(Candidate { kernel, attributes: arrange(node, kernel)?, is_authors })
        };
        kernels
            .into_iter()
            .map(bind)
            .collect::<Result<_>>()
            .map(Self)
            .map_err(|error| error.within(node))
    }

    /// Calls the first kernel that takes the type of the inputs.
    pub fn call(&self, cx: &mut Context, inputs: &[&Value]) -> Result<Outcome> {
        let mut refused = None;
        for Candidate { kernel, attributes, is_authors } in &self.0 {
            match kernel.refused_type(inputs) {
                None if *is_authors => return kernel.call_guarded(cx, inputs, attributes),
                None => return (kernel.call)(cx, inputs, attributes),
                Some(dtype) => refused = Some(dtype.as_str()),
            }
        }
        let accepted = self.0.iter().flat_map(|candidate| candidate.kernel.types);
        let accepted: Vec<_> = accepted.map(|dtype| dtype.as_str()).collect();
        let refused = refused.unwrap_or_default();
        bail!(Unsupported, "{refused} is not supported; the types are {}", accepted.join(", "))
    }
}

fn arrange(node: &Node, kernel: &Declaration) -> Result<Attributes> {
    for (position, parameter) in kernel.inputs.iter().enumerate() {
        let is_met = parameter.arity != Arity::Required || node.input(position).is_some();
        ensure!(is_met, InvalidModel, "input {position} ({}) is missing", parameter.name);
    }
    let given = node.inputs.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let is_variadic = kernel.inputs.iter().any(|parameter| parameter.arity == Arity::Variadic);
    let most = kernel.inputs.len();
    ensure!(
        is_variadic || given <= most,
        InvalidModel,
        "expected at most {most} inputs, found {given}"
    );

    for (name, _) in &node.attributes {
        let known = kernel.attributes;
        ensure!(
            known.contains(&name.as_str()),
            Unsupported,
            "unknown attribute {name:?}; it has {known:?}"
        );
    }
    let attributes: Vec<_> =
        kernel.attributes.iter().map(|name| node.attribute(name).cloned()).collect();
    (kernel.check_attributes)(&attributes)?;
    Ok(attributes)
}
