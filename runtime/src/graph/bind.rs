//! Finds a node's kernel, and checks the node against its signature.

use opweave_kernels::registry::{Arity, Attribute, Declaration, Outcome, Registry, declaration};
use opweave_kernels::{Context, Kernel, Result, Value, bail, ensure};
use smallvec::SmallVec;

use super::node::{Node, Operator, Provider};
use super::types::ValueType;

/// A node's kernels, each with the node's attributes in the order that it declares them.
pub(crate) struct Bound(SmallVec<[Candidate; 1]>);

struct Candidate {
    kernel: Kernel,
    attributes: Attributes,
    is_authors: bool,
    /// What its outputs are held against, in order.
    declared: Vec<ValueType>,
}

type Attributes = Vec<Option<Attribute>>;

impl Bound {
    pub fn new(node: &Node, registry: &Registry) -> Result<Self> {
        Self::bind(node, registry).map_err(|error| node.blame(error))
    }

    fn bind(node: &Node, registry: &Registry) -> Result<Self> {
        let Operator { domain, name, opset, provider } = &node.operator;
        let mut kernels = SmallVec::new();
        for kernel in
            registry.added(domain, name, *opset).filter(|_| *provider != Provider::BuiltIn)
        {
            kernels.push(Candidate {
                kernel,
                attributes: arrange(node, kernel)?,
                is_authors: true,
                declared: if kernel.is_built() { node.declared.clone() } else { Vec::new() },
            });
        }
        // An author's kernel sets the schema. Built-in ones that fit serve the types it leaves out.
        let is_authored = !kernels.is_empty();
        for kernel in registry.builtin(domain, name, *opset) {
            match arrange(node, kernel) {
                Ok(attributes) => kernels.push(Candidate {
                    kernel,
                    attributes,
                    is_authors: false,
                    declared: Vec::new(),
                }),
                Err(_) if is_authored => {}
                Err(error) => return Err(error),
            }
        }
        ensure!(!kernels.is_empty(), Unsupported, "the operator is not supported");
        Ok(Self(kernels))
    }

    /// Whether equal inputs give equal outputs.
    pub fn is_pure(&self) -> bool {
        self.0.iter().all(|candidate| declaration(candidate.kernel).is_pure)
    }

    /// Calls the first kernel that takes the type of the inputs.
    pub fn call(&self, cx: &mut Context, inputs: &[&Value]) -> Result<Outcome> {
        let mut refused = None;
        for Candidate { kernel, attributes, is_authors, declared } in &self.0 {
            match declaration(*kernel).refused_type(inputs) {
                None if *is_authors => {
                    let outcome = kernel.call_guarded(cx, inputs, attributes)?;
                    return check_outputs(&outcome, declared).map(|()| outcome);
                }
                None => return kernel.call(cx, inputs, attributes),
                Some(dtype) => refused = Some(dtype.as_str()),
            }
        }
        let accepted = self.0.iter().flat_map(|candidate| declaration(candidate.kernel).types);
        let accepted: Vec<_> = accepted.map(|dtype| dtype.as_str()).collect();
        let refused = refused.unwrap_or_default();
        bail!(Unsupported, "{refused} is not supported; the types are {}", accepted.join(", "))
    }
}

fn check_outputs(outcome: &Outcome, declared: &[ValueType]) -> Result<()> {
    let Outcome::Values(values) = outcome else { return Ok(()) };
    for (position, (value, declared)) in values.iter().zip(declared).enumerate() {
        if let Value::Tensor(tensor) = value
            && let Some(fault) = declared.misfit(tensor.dtype(), tensor.shape())
        {
            bail!(
                "output {position} has the wrong {fault}: the kernel gives {tensor:?}, \
                 and the model declares {declared}"
            );
        }
    }
    Ok(())
}

fn arrange(node: &Node, function: Kernel) -> Result<Attributes> {
    let kernel = declaration(function);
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

    for (name, _) in node.attributes.iter().filter(|(name, _)| !is_inert(node, kernel, name)) {
        let known = kernel.attributes;
        ensure!(
            known.contains(&name.as_str()),
            Unsupported,
            "unknown attribute {name:?}; it has {known:?}"
        );
    }
    let attributes = match kernel.prepare {
        Some(prepare) => vec![Some(prepare(&node.attributes)?)],
        None => kernel.attributes.iter().map(|name| node.attribute(name).cloned()).collect(),
    };
    function.check_attributes(&attributes)?;
    Ok(attributes)
}

/// Whether an attribute may be passed over if `kernel` lacks it.
fn is_inert(node: &Node, kernel: &Declaration, name: &str) -> bool {
    // Tools leave the attributes of a node that they fold on the Constant that replaces it.
    let has_value = || kernel.attributes.iter().any(|name| node.attribute(name).is_some());
    // It told the first runtimes which inputs they could overwrite.
    let is_hint = name == "consumed_inputs" && node.operator.opset < 6;
    is_hint || (node.is("Constant") && has_value())
}
