//! A model that is ready to run.

use std::ops::Range;
use std::time::Duration;

use opweave::check::Check;
use opweave::{Outputs, RunOptions, StepReport, Value};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyDict;

use crate::config::Config;
use crate::device::Device;
use crate::error::{Fail, call_runtime, invalid_argument};
use crate::fork::Unforked;
use crate::interrupt::Watch;
use crate::kernel::Kernel;
use crate::model::Model;
use crate::value::{value_from_python, value_to_python};

#[pyclass(frozen, module = "opweave._native")]
pub struct Session(Unforked<opweave::Session>);

#[pymethods]
impl Session {
    #[new]
    fn build(
        py: Python<'_>,
        model: &Model,
        device: &Device,
        optimize: bool,
        config: &Config,
        kernels: Vec<PyRef<'_, Kernel>>,
    ) -> PyResult<Self> {
        let builder = config.0.session_builder().device(device.0.get()?.clone()).optimize(optimize);
        let builder = kernels.iter().fold(builder, |builder, kernel| builder.kernel(kernel.0));
        let session = call_runtime(py, || builder.build(model.0.clone()))?;
        Ok(Self(Unforked::new(session)))
    }

    /// The model, with any outputs that the session has added.
    fn model(&self) -> PyResult<Model> {
        Ok(Model(self.0.get()?.model().clone()))
    }

    /// Returns the named outputs in order, or all of them if there are no names.
    fn run<'py>(
        &self,
        py: Python<'py>,
        inputs: &Bound<'py, PyDict>,
        outputs: Vec<String>,
        keep_on_device: Vec<String>,
        run_options: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (session, inputs) = (self.0.get()?, named_values(inputs)?);
        let run = |options: &RunOptions| session.run_with(borrowed(&inputs), options);
        to_python(py, watched(py, outputs, keep_on_device, run_options, run)?)
    }

    /// Like `run`, and also returns the seconds that it took, and the name, start and end of each
    /// phase, and of each node's wait for the GPU.
    fn measure<'py>(
        &self,
        py: Python<'py>,
        inputs: &Bound<'py, PyDict>,
        outputs: Vec<String>,
        keep_on_device: Vec<String>,
        run_options: Option<Py<PyAny>>,
    ) -> PyResult<Measured<'py>> {
        let (session, inputs) = (self.0.get()?, named_values(inputs)?);
        let run = |options: &RunOptions| session.measure(borrowed(&inputs), options);
        let (outputs, report) = watched(py, outputs, keep_on_device, run_options, run)?;
        let phases = report.phases().map(|(phase, time)| stretch(phase.as_str(), time)).collect();
        let waits = report.waits().map(|(node, time)| stretch(node, time)).collect();
        let host_work = report.host_work().map(|(node, time)| stretch(node, time)).collect();
        Ok((to_python(py, outputs)?, report.duration().as_secs_f64(), [phases, waits, host_work]))
    }

    /// Takes the name and the values of each size.
    fn warm_up(
        &self,
        py: Python<'_>,
        example: &Bound<'_, PyDict>,
        sizes: Vec<(String, Vec<usize>)>,
        outputs: Vec<String>,
    ) -> PyResult<()> {
        let (session, example) = (self.0.get()?, named_values(example)?);
        let warm_up = |options: &RunOptions| session.warm_up(borrowed(&example), sizes, options);
        watched(py, outputs, Vec::new(), None, warm_up)
    }

    /// Runs the model with a timer around each dispatch.
    fn time_dispatches(
        &self,
        py: Python<'_>,
        inputs: &Bound<'_, PyDict>,
    ) -> PyResult<Vec<Dispatch>> {
        let (session, inputs) = (self.0.get()?, named_values(inputs)?);
        let steps = call_runtime(py, || session.profile(borrowed(&inputs)))?;
        let describe = |step: &StepReport| {
            let stretch = stretch(step.name(), step.gpu_time()?);
            Some((step.nodes().to_vec(), step.operators().to_vec(), stretch))
        };
        Ok(steps.iter().filter_map(describe).collect())
    }

    /// Gives the report as JSON, as its summary and with every node; and the inputs that were made up.
    fn check(
        &self,
        py: Python<'_>,
        inputs: &Bound<'_, PyDict>,
        reference: &Bound<'_, PyAny>,
        tolerance: Option<f64>,
    ) -> PyResult<(String, String, String, Vec<String>)> {
        let (session, inputs) = (self.0.get()?, named_values(inputs)?);
        let given = borrowed(&inputs).map(|(name, value)| (name.to_owned(), value)).collect();
        let (completed, made_up) = opweave_cli::complete_inputs(session.model(), given)
            .map_err(|error| invalid_argument(format_args!("{error:#}")))?;
        let watch = Watch::start(py, None)?;
        let check = Check::new().reference(crate::check::reference(reference)?).cancel_when({
            let watch = watch.clone();
            move || watch.is_interrupted()
        });
        let check = tolerance.into_iter().fold(check, Check::tolerance);
        let report = call_runtime(py, || check.run(session, completed));
        let report = watch.finish(py).and(report)?;
        let json = serde_json::to_string(&report).map_err(|it| Fail::new_err(it.to_string()))?;
        Ok((json, report.to_string(), format!("{report:#}"), made_up))
    }

    fn release_memory(&self, py: Python<'_>) -> PyResult<()> {
        let session = self.0.get()?;
        py.detach(|| session.release_memory());
        Ok(())
    }
}

type Measured<'py> = (Vec<Bound<'py, PyAny>>, f64, [Vec<Stretch>; 3]);
/// A name, a start and an end.
type Stretch = (String, f64, f64);
/// Its nodes, their operators, and its shader with its start and end.
type Dispatch = (Vec<String>, Vec<String>, Stretch);

fn stretch(name: &str, time: Range<Duration>) -> Stretch {
    (name.into(), time.start.as_secs_f64(), time.end.as_secs_f64())
}

/// Calls `run` without the GIL, with options that let the interpreter end it.
fn watched<T: Send>(
    py: Python<'_>,
    outputs: Vec<String>,
    keep_on_device: Vec<String>,
    run_options: Option<Py<PyAny>>,
    run: impl FnOnce(&RunOptions) -> opweave::Result<T> + Send,
) -> PyResult<T> {
    let watch = Watch::start(py, run_options)?;
    let mut options = RunOptions::new().cancel_when({
        let watch = watch.clone();
        move || watch.is_interrupted()
    });
    if !outputs.is_empty() {
        options = options.outputs(outputs);
    }
    let options = keep_on_device.into_iter().fold(options, RunOptions::keep_on_device);
    let result = call_runtime(py, || run(&options));
    watch.finish(py)?;
    result
}

fn to_python(py: Python<'_>, outputs: Outputs) -> PyResult<Vec<Bound<'_, PyAny>>> {
    outputs.into_iter().map(|(_, value)| value_to_python(py, value)).collect()
}

fn named_values(inputs: &Bound<'_, PyDict>) -> PyResult<Vec<(PyBackedStr, Value)>> {
    inputs.iter().map(|(name, value)| Ok((name.extract()?, value_from_python(&value)?))).collect()
}

/// The inputs outlive the run, so that their Python objects are released with the GIL held.
fn borrowed(inputs: &[(PyBackedStr, Value)]) -> impl Iterator<Item = (&str, Value)> {
    inputs.iter().map(|(name, value)| (&**name, value.clone()))
}
