//! What `#[kernel]` declares, and how it converts arguments and results.

mod attribute;
mod builder;
mod input;
mod output;
mod prepared;

pub(crate) use self::attribute::Off;
pub use self::attribute::{Attribute, FromAttribute, Subgraph, attribute, attribute_or};
use self::builder::Closure;
pub use self::builder::{KernelBuilder, intern, intern_template};
pub use self::input::{FromHost, FromInput, Host, input, variadic};
pub use self::output::{Flow, IntoOutputs, Outcome, SubgraphCall};
pub use self::prepared::{NodeAttributes, Prepare, Prepared, prepare};
use super::{Context, Value};
use crate::types::{DataType, Result};

/// A function marked `#[kernel]`. For a function `f` it is `f::KERNEL`.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    declaration: &'static Declaration,
    /// Of one that was [built](Self::builder).
    closure: Option<&'static Closure>,
}

/// Makes the kernel that the macro has described.
pub const fn declare(declaration: &'static Declaration) -> Kernel {
    Kernel { declaration, closure: None }
}

/// What the macro read from a kernel.
pub const fn declaration(kernel: Kernel) -> &'static Declaration {
    kernel.declaration
}

/// The runtime's side of a kernel.
#[doc(hidden)]
impl Kernel {
    /// Whether its signature was put together while the program ran, where no compiler saw it.
    pub fn is_built(self) -> bool {
        self.closure.is_some()
    }

    /// Fails if an attribute is missing or has the wrong type.
    pub fn check_attributes(self, attributes: &Attributes) -> Result<()> {
        match self.closure {
            Some(closure) => closure.check_attributes(self.declaration.attributes, attributes),
            None => (self.declaration.check_attributes)(attributes),
        }
    }

    /// Calls the function.
    pub fn call(
        self,
        cx: &mut Context,
        inputs: &[&Value],
        attributes: &Attributes,
    ) -> Result<Outcome> {
        match self.closure {
            Some(closure) => closure.call(cx, self.declaration.inputs, inputs, attributes),
            None => (self.declaration.call)(cx, inputs, attributes),
        }
    }
}

/// A node's attributes in the order that its kernel declares them.
pub type Attributes = [Option<Attribute>];

type Preparer = fn(&[(String, Attribute)]) -> Result<Attribute>;

/// A kernel's attribute and signature.
#[derive(Debug)]
pub struct Declaration {
    /// The operator's domain.
    pub domain: &'static str,
    /// The operator's name.
    pub op: &'static str,
    /// The first opset version.
    pub since: u32,
    /// The last opset version, if it is stated.
    pub until: Option<u32>,
    /// The comment in the operator table.
    pub note: &'static str,
    /// Whether equal inputs and attributes give equal outputs.
    pub is_pure: bool,
    /// The function's name.
    pub function: &'static str,
    /// The types that the first input on the device may have; empty for any.
    pub types: &'static [DataType],
    /// The inputs, in order.
    pub inputs: &'static [Parameter],
    /// The names of the attributes.
    pub attributes: &'static [&'static str],
    /// For a kernel that takes them `Prepared`, what turns the node's attributes into that one.
    pub prepare: Option<Preparer>,
    /// Fails if an attribute is missing or has the wrong type.
    pub check_attributes: fn(&Attributes) -> Result<()>,
    /// Calls the function.
    pub call: fn(&mut Context, &[&Value], &Attributes) -> Result<Outcome>,
}

/// An input of a kernel.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its name in the signature.
    pub name: &'static str,
    /// How many values it takes.
    pub arity: Arity,
    /// Whether its value is needed while planning.
    pub host: bool,
}

/// How many values a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    /// One.
    Required,
    /// One or none.
    Optional,
    /// All that remain.
    Variadic,
}

impl Declaration {
    /// The type of the input that `types` constrains, if the kernel does not take it.
    pub fn refused_type(&self, inputs: &[&Value]) -> Option<DataType> {
        let position = self.inputs.iter().position(|parameter| !parameter.host)?;
        let dtype = inputs.get(position)?.tensors().first()?.dtype();
        (!self.types.is_empty() && !self.types.contains(&dtype)).then_some(dtype)
    }
}
