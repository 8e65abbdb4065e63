//! What a Python function has asked for, as data that needs no interpreter.

use opweave::kernel::{Context, Expr, Result, Shape, Tensor, intern, intern_template};
use pyo3::prelude::*;

use super::terms::{self, Term, pick};

pub struct Recipe {
    terms: Vec<Term>,
    work: Work,
}

/// A number is the position of a term.
enum Work {
    Maps(Vec<usize>),
    Dispatch(Box<Dispatch>),
}

/// The fields of `opweave.Dispatch`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Dispatch {
    name: String,
    wgsl: String,
    inputs: Vec<(String, usize)>,
    /// Each name, shape and type, and the term that they were taken from.
    outputs: Vec<(String, Vec<usize>, i64, Option<usize>)>,
    floats: Vec<(String, f32)>,
    integers: Vec<(String, i32)>,
    sizes: Vec<(String, Size)>,
    constants: Vec<(String, Constant)>,
    threads: usize,
    workgroups: Option<usize>,
}

#[derive(FromPyObject)]
enum Size {
    #[pyo3(annotation = "int")]
    One(u32),
    #[pyo3(annotation = "Sequence[int]")]
    Shape(Vec<usize>),
}

#[derive(FromPyObject)]
enum Constant {
    #[pyo3(annotation = "bool")]
    Flag(bool),
    #[pyo3(annotation = "int")]
    Count(usize),
    #[pyo3(annotation = "str")]
    Text(String),
}

impl Recipe {
    pub fn read(fields: &Bound<'_, PyAny>) -> PyResult<Self> {
        let work = match fields.contains("results")? {
            true => Work::Maps(fields.get_item("results")?.extract()?),
            false => Work::Dispatch(Box::new(fields.extract()?)),
        };
        Ok(Self { terms: fields.get_item("terms")?.extract()?, work })
    }

    /// Records the work on `inputs`, and gives its results.
    pub fn follow(&self, cx: &mut Context, inputs: &[Option<Tensor>]) -> Result<Vec<Tensor>> {
        let terms = terms::build(&self.terms, inputs)?;
        match &self.work {
            Work::Maps(places) => places.iter().map(|&at| cx.map(pick(&terms, at)?)).collect(),
            Work::Dispatch(dispatch) => dispatch.record(cx, &terms),
        }
    }
}

impl Dispatch {
    fn record(&self, cx: &mut Context, terms: &[Expr]) -> Result<Vec<Tensor>> {
        let mut dispatch = cx.dispatch(intern_template(&self.name, &self.wgsl));
        for (name, place) in &self.inputs {
            dispatch = dispatch.input(intern(name), pick(terms, *place)?);
        }
        for (name, sizes, number, model) in &self.outputs {
            // The shape of a term also tells which of its sizes vary from run to run.
            let shape = match model {
                Some(place) => pick(terms, *place)?.shape().clone(),
                None => Shape::from(&sizes[..]),
            };
            dispatch = dispatch.output(intern(name), shape, terms::data_type(*number)?);
        }
        for (name, value) in &self.floats {
            dispatch = dispatch.uniform(intern(name), *value);
        }
        for (name, value) in &self.integers {
            dispatch = dispatch.uniform(intern(name), *value);
        }
        for (name, size) in &self.sizes {
            dispatch = match size {
                Size::One(size) => dispatch.uniform(intern(name), *size),
                Size::Shape(sizes) => dispatch.shape(intern(name), sizes),
            };
        }
        for (name, constant) in &self.constants {
            dispatch = match constant {
                Constant::Flag(flag) => dispatch.constant(intern(name), *flag),
                Constant::Count(count) => dispatch.constant(intern(name), *count),
                Constant::Text(text) => dispatch.constant(intern(name), intern(text)),
            };
        }
        match self.workgroups {
            Some(count) => dispatch.workgroups(count),
            None => dispatch.threads(self.threads),
        }
        .run_all()
    }
}
