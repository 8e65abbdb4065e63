//! Calls a kernel's Python function.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use opweave::kernel::{Attribute, Context, DataType, Result, Shape, Tensor, bail, ensure};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::recipe::Recipe;
use crate::error::raised;
use crate::host_tensor::{host_tensor_from_python, host_tensor_to_python};

pub struct Function {
    callable: Py<PyAny>,
    /// A run that reads a value back is traced anew each time, and must not call Python for that.
    /// The most recently used is first.
    recipes: Mutex<VecDeque<(Call, Arc<Recipe>)>>,
}

/// All that the function is told when it records.
#[derive(PartialEq)]
struct Call {
    inputs: Vec<Option<(DataType, Shape)>>,
    attributes: Vec<Option<Attribute>>,
}

/// An attribute that needs no context any more.
enum Argument<'a> {
    Plain(Option<&'a Attribute>),
    Tensor(opweave::Tensor),
}

impl Function {
    const MAX_RECIPES: usize = 512;

    pub fn new(callable: Py<PyAny>) -> Self {
        Self { callable, recipes: Mutex::default() }
    }

    /// For a function of arrays.
    pub fn compute(
        &self,
        cx: &mut Context,
        inputs: &[Option<Tensor>],
        attributes: &[Option<Attribute>],
    ) -> Result<Vec<Tensor>> {
        cx.call_in_every_run();
        let inputs = inputs.iter().map(|it| it.as_ref().map(|it| read(cx, it)).transpose());
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let attributes = arguments(cx, attributes)?;
        let results = Python::attach(|py| {
            let convert = |it: Option<_>| it.map(|it| host_tensor_to_python(py, it)).transpose();
            let inputs = inputs.into_iter().map(convert).collect::<PyResult<Vec<_>>>()?;
            let results = self.callable.bind(py).call1((inputs, to_python(py, attributes)?))?;
            // They are copied while the GIL still keeps other threads from writing to them.
            let copy = |result: PyResult<_>| Ok(copied(&host_tensor_from_python(&result?)?));
            results.try_iter()?.map(copy).collect::<PyResult<Result<Vec<_>>>>()
        });
        counted(cx, results.map_err(raised)??)
    }

    /// For a function of expressions.
    pub fn record(
        &self,
        cx: &mut Context,
        inputs: &[Option<Tensor>],
        attributes: &[Option<Attribute>],
    ) -> Result<Vec<Tensor>> {
        let form = |it: &Option<Tensor>| it.as_ref().map(|it| (it.dtype(), it.shape().clone()));
        let call =
            Call { inputs: inputs.iter().map(form).collect(), attributes: attributes.into() };
        let recipe = match self.recall(&call) {
            Some(recipe) => recipe,
            None => self.ask(cx, &call)?,
        };
        let mut recipes = self.recipes();
        recipes.retain(|(known, _)| *known != call);
        recipes.truncate(Self::MAX_RECIPES - 1);
        recipes.push_front((call, recipe.clone()));
        drop(recipes);
        let results = recipe.follow(cx, inputs)?;
        counted(cx, results)
    }

    fn recall(&self, call: &Call) -> Option<Arc<Recipe>> {
        self.recipes().iter().find(|(known, _)| known == call).map(|(_, recipe)| recipe.clone())
    }

    fn ask(&self, cx: &mut Context, call: &Call) -> Result<Arc<Recipe>> {
        let form = |(dtype, shape): &(DataType, Shape)| (dtype.number(), shape.to_vec());
        let inputs: Vec<_> = call.inputs.iter().map(|it| it.as_ref().map(form)).collect();
        let attributes = arguments(cx, &call.attributes)?;
        let recipe = Python::attach(|py| {
            Recipe::read(&self.callable.bind(py).call1((inputs, to_python(py, attributes)?))?)
        });
        recipe.map(Arc::new).map_err(raised)
    }

    fn recipes(&self) -> MutexGuard<'_, VecDeque<(Call, Arc<Recipe>)>> {
        self.recipes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn counted(cx: &Context, results: Vec<Tensor>) -> Result<Vec<Tensor>> {
    let (given, needed) = (results.len(), cx.output_count());
    ensure!(given >= needed, "the node has {needed} outputs, but the function gives {given}");
    Ok(results)
}

fn read(cx: &mut Context, tensor: &Tensor) -> Result<opweave::Tensor> {
    let shape = &tensor.shape()[..];
    match tensor.dtype() {
        DataType::String => opweave::Tensor::from_strings(shape, cx.strings(tensor)?),
        dtype => opweave::Tensor::from_bytes(dtype, shape, cx.bytes(tensor)?),
    }
}

fn copied(tensor: &opweave::Tensor) -> Result<Tensor> {
    match tensor.dtype() {
        DataType::String => Tensor::from_strings(tensor.shape(), tensor.as_strings()?.to_vec()),
        dtype => Tensor::from_bytes(dtype, tensor.shape(), tensor.as_bytes()?.to_vec()),
    }
}

fn arguments<'a>(cx: &mut Context, all: &'a [Option<Attribute>]) -> Result<Vec<Argument<'a>>> {
    use Attribute::{Float, Floats, Int, Ints, Text, Texts};
    let argument = |attribute: &'a Option<Attribute>| match attribute {
        Some(Attribute::Tensor(tensor)) => read(cx, tensor).map(Argument::Tensor),
        None | Some(Float(_) | Int(_) | Text(_) | Floats(_) | Ints(_) | Texts(_)) => {
            Ok(Argument::Plain(attribute.as_ref()))
        }
        Some(_) => bail!(Unsupported, "an attribute is a graph, a type, or text that is not UTF-8"),
    };
    all.iter().map(argument).collect()
}

fn to_python<'py>(py: Python<'py>, all: Vec<Argument>) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let convert = |argument| match argument {
        Argument::Tensor(tensor) => host_tensor_to_python(py, tensor).map(Bound::into_any),
        Argument::Plain(Some(Attribute::Float(value))) => value.into_bound_py_any(py),
        Argument::Plain(Some(Attribute::Int(value))) => value.into_bound_py_any(py),
        Argument::Plain(Some(Attribute::Text(value))) => value.into_bound_py_any(py),
        Argument::Plain(Some(Attribute::Floats(values))) => values.into_bound_py_any(py),
        Argument::Plain(Some(Attribute::Ints(values))) => values.into_bound_py_any(py),
        Argument::Plain(Some(Attribute::Texts(values))) => values.into_bound_py_any(py),
        Argument::Plain(_) => Ok(py.None().into_bound(py)),
    };
    all.into_iter().map(convert).collect()
}
