//! Kernels that are declared while the program runs, as those of other languages are.

use std::collections::BTreeSet;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::{Mutex, PoisonError};

use super::{Arity, Attribute, Attributes, Declaration, IntoOutputs, Kernel, Outcome, Parameter};
use crate::ir::Template;
use crate::record::{Context, Tensor, Value};
use crate::types::{DataType, Result, bail, ensure, error};

/// What `#[kernel]` says of a function, for a kernel whose
/// signature is known only while the program runs. [`Kernel::builder`] starts it.
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelBuilder {
    domain: &'static str,
    op: &'static str,
    since: u32,
    until: Option<u32>,
    is_pure: bool,
    types: Vec<DataType>,
    inputs: Vec<Parameter>,
    attributes: Vec<&'static str>,
    required: Vec<usize>,
}

type Function =
    dyn Fn(&mut Context, &[Option<Tensor>], &Attributes) -> Result<Vec<Tensor>> + Send + Sync;

/// What takes the place of the functions in a built kernel's declaration.
pub(super) struct Closure {
    /// The positions of the attributes that a node must have.
    required: Vec<usize>,
    function: Box<Function>,
}

impl Kernel {
    /// Starts the kernel of the operator `op` in `domain`, from the opset version `since` on.
    pub fn builder(domain: &str, op: &str, since: u32) -> KernelBuilder {
        let (until, types, inputs, attributes, required) = Default::default();
        let (domain, op) = (intern(domain), intern(op));
        KernelBuilder {
            domain,
            op,
            since,
            until,
            is_pure: true,
            types,
            inputs,
            attributes,
            required,
        }
    }
}

impl KernelBuilder {
    /// The last opset version.
    pub fn until(self, version: u32) -> Self {
        Self { until: Some(version), ..self }
    }

    /// Whether equal inputs give equal outputs, as by default.
    pub fn pure(self, is_pure: bool) -> Self {
        Self { is_pure, ..self }
    }

    /// Lets the first input have the type or the group `name`, such as `floats`, `f16` or `float16`.
    /// Without any, it may have every type.
    pub fn accept(mut self, name: &str) -> Result<Self> {
        use DataType::*;
        let types: &[DataType] = match name {
            "numbers" => return self.accept("floats")?.accept("integers"),
            "integers" => return self.accept("signed")?.accept("unsigned"),
            "floats" => &[Float16, Bfloat16, Float32, Float64],
            "signed" => &[Int8, Int16, Int32, Int64],
            "unsigned" => &[Uint8, Uint16, Uint32, Uint64],
            _ => &[single_type(name)?],
        };
        self.types.extend(types);
        Ok(self)
    }

    /// Declares the next input.
    pub fn input(mut self, name: &str, arity: Arity) -> Self {
        self.inputs.push(Parameter { name: intern(name), arity, host: false });
        self
    }

    /// Declares the next attribute.
    pub fn attribute(mut self, name: &str, is_required: bool) -> Self {
        self.required.extend(is_required.then_some(self.attributes.len()));
        self.attributes.push(intern(name));
        self
    }

    /// The kernel that calls `function` with the node's inputs, and its attributes as declared.
    /// Those that the node leaves out are `None`.
    ///
    /// What it returns is held against the types and shapes that the model declares. Like a
    /// function, the kernel lives as long as the process.
    pub fn build(
        self,
        function: impl Fn(&mut Context, &[Option<Tensor>], &[Option<Attribute>]) -> Result<Vec<Tensor>>
        + Send
        + Sync
        + 'static,
    ) -> Result<Kernel> {
        let Self { domain, op, since, until, is_pure, types, inputs, attributes, required } = self;
        let last = until.unwrap_or(u32::MAX);
        ensure!(since > 0, InvalidInput, "opset versions start at 1");
        ensure!(since <= last, InvalidInput, "the versions end at {last}, before {since}");
        let declaration = Declaration {
            // A model may leave the standard domain's name empty.
            domain: if domain.is_empty() { "ai.onnx" } else { domain },
            op,
            since,
            until,
            note: "",
            is_pure,
            function: op,
            types: types.leak(),
            inputs: inputs.leak(),
            attributes: attributes.leak(),
            prepare: None,
            check_attributes: |_| Ok(()),
            call: |_, _, _| bail!("the kernel is a closure"),
        };
        let closure = Closure { required, function: Box::new(function) };
        Ok(Kernel {
            declaration: Box::leak(Box::new(declaration)),
            closure: Some(Box::leak(Box::new(closure))),
        })
    }
}

/// A type by its own name, or by the short one of `#[kernel]`.
fn single_type(name: &str) -> Result<DataType> {
    let (kind, width) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
    let kind = match kind {
        "f" => "float",
        "bf" => "bfloat",
        "i" => "int",
        "u" => "uint",
        other => other,
    };
    [kind, width].concat().parse().map_err(|_| {
        let groups = "numbers, floats, integers, signed and unsigned";
        error!(InvalidInput, "{name:?} is neither a type, such as f32, nor one of {groups}")
    })
}

impl Closure {
    pub fn check_attributes(&self, names: &[&str], attributes: &Attributes) -> Result<()> {
        let read =
            |&at: &usize| super::attribute::<&Attribute>(attributes, at, names[at]).map(drop);
        self.required.iter().try_for_each(read)
    }

    pub fn call(
        &self,
        cx: &mut Context,
        parameters: &[Parameter],
        inputs: &[&Value],
        attributes: &Attributes,
    ) -> Result<Outcome> {
        // A variadic input is the last, and may take no value at all.
        let single = parameters.iter().filter(|it| it.arity != Arity::Variadic).count();
        let mut tensors = Vec::new();
        for position in 0..inputs.len().max(single) {
            let Some(parameter) = parameters.get(position).or(parameters.get(single)) else {
                break;
            };
            tensors.push(super::input(cx, inputs, position, parameter.name)?);
        }
        (self.function)(cx, &tensors, attributes).map(IntoOutputs::into_outputs)
    }
}

// As for a function, what a panic leaves of its state is its author's concern.
impl RefUnwindSafe for Closure {}

impl fmt::Debug for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Closure")
    }
}

/// `text` for as long as the process lives, as a [`Dispatch`](crate::Dispatch) wants its names.
/// Equal texts are stored once.
pub fn intern(text: &str) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    texts.get(text).copied().unwrap_or_else(|| {
        let text = String::from(text).leak();
        texts.insert(text);
        text
    })
}

/// Like [`intern`], for a template whose text is known only while the program runs.
pub fn intern_template(name: &str, source: &str) -> &'static Template {
    static TEMPLATES: Mutex<Vec<&Template>> = Mutex::new(Vec::new());
    let mut templates = TEMPLATES.lock().unwrap_or_else(PoisonError::into_inner);
    let known = templates.iter().find(|known| (known.name(), known.source) == (name, source));
    known.copied().unwrap_or_else(|| {
        let template = Box::leak(Box::new(Template::new(intern(name), intern(source))));
        templates.push(template);
        template
    })
}
