//! Kernels that are Python functions.

mod function;
mod recipe;
mod terms;

use opweave::kernel::{Arity, KernelBuilder};
use pyo3::prelude::*;

use self::function::Function;
use crate::error::exception;

#[pyclass(frozen, module = "opweave._native")]
pub struct Kernel(pub opweave::kernel::Kernel);

/// What the decorator has read.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Signature {
    domain: String,
    op: String,
    since: u32,
    until: Option<u32>,
    types: Vec<String>,
    pure: bool,
    /// Each name, whether it is optional, and whether it is variadic.
    inputs: Vec<(String, bool, bool)>,
    /// Each name, and whether it is required.
    attributes: Vec<(String, bool)>,
}

#[pymethods]
impl Kernel {
    #[new]
    fn declare(signature: Signature, function: Py<PyAny>, is_on_host: bool) -> PyResult<Self> {
        let (builder, function) =
            (signature.builder().map_err(exception)?, Function::new(function));
        let kernel = builder.build(move |cx, inputs, attributes| match is_on_host {
            true => function.compute(cx, inputs, attributes),
            false => function.record(cx, inputs, attributes),
        });
        kernel.map(Self).map_err(exception)
    }
}

impl Signature {
    fn builder(&self) -> opweave::Result<KernelBuilder> {
        let mut builder = opweave::kernel::Kernel::builder(&self.domain, &self.op, self.since);
        builder = self.until.into_iter().fold(builder.pure(self.pure), KernelBuilder::until);
        for (name, is_optional, is_variadic) in &self.inputs {
            let single = if *is_optional { Arity::Optional } else { Arity::Required };
            builder = builder.input(name, if *is_variadic { Arity::Variadic } else { single });
        }
        for (name, is_required) in &self.attributes {
            builder = builder.attribute(name, *is_required);
        }
        self.types.iter().try_fold(builder, |builder, name| builder.accept(name))
    }
}
