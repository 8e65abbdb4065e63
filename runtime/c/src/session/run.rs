//! `Run` and `RunAsync`.

use std::ffi::c_void;
use std::sync::{Arc, LazyLock};

use opweave::ort::{self, Destination};
use ort_sys::{OrtErrorCode, OrtValue};
use rayon_core::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use super::loaded::{Runner, Session};
use crate::boundary::{Buffer, IntoC, Names, Result, RunCallback, Status, guard, require};
use crate::options::RunOptions;
use crate::value::{Value, Values};

/// A session has no more workspaces, so further threads would only wait.
const ASYNC_THREADS: usize = 4;

static ASYNC_POOL: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> = LazyLock::new(|| {
    let threads = ThreadPoolBuilder::new().num_threads(ASYNC_THREADS).stack_size(8 << 20);
    threads.thread_name(|number| format!("opweave-run-{number}")).build()
});

impl Runner {
    /// The outputs called `names`, of which those in `on_device` stay there.
    pub fn run(
        &self,
        options: Option<&RunOptions>,
        inputs: &[(impl AsRef<str>, &Value)],
        names: &[&str],
        on_device: &[&str],
    ) -> Result<Vec<Value>> {
        let device = self.session.device();
        let config = options.map(RunOptions::config).transpose()?.unwrap_or_default();
        let mut request = opweave::RunOptions::new().outputs(names.iter().copied());
        request = on_device.iter().copied().fold(request, opweave::RunOptions::keep_on_device);
        if let Some(options) = options {
            request = request.cancel_when(options.cancellation());
        }
        let mut feed = Vec::with_capacity(inputs.len());
        for (name, value) in inputs {
            let blame = |status: Status| status.within(format_args!("input {:?}", name.as_ref()));
            feed.push((name, value.read(device).map_err(blame)?));
        }

        let outputs = self.session.run_with(feed, &request)?;
        if config.releases_memory() {
            self.session.release_memory();
        }
        outputs.into_iter().map(|(_, value)| Value::from_run(value, device, &self.memory)).collect()
    }
}

/// The arguments of a run. It names values by `Name`, which is owned if the run is asynchronous.
struct Call<Name> {
    inputs: Vec<(Name, Value)>,
    outputs: Vec<(Name, Destination<Value>)>,
    /// The caller's array of outputs, where null asks for a new value.
    slots: Buffer<*mut OrtValue>,
}

impl<'a, Name: AsRef<str> + From<&'a str>> Call<Name> {
    fn new(
        (input_names, inputs, input_count): (Names, Values, usize),
        (output_names, slots, output_count): (Names, Buffer<*mut OrtValue>, usize),
    ) -> Result<Self> {
        require!(output_count > 0, "no output is asked for");
        let names = |names: Names, len| Ok::<_, Status>(names.each::<&str>(len)?.into_iter());
        let values = inputs.each::<&Value>(input_count)?.into_iter().cloned();
        let given = slots.given().each::<Option<&Value>>(output_count)?.into_iter();
        let destinations =
            given.map(|it| it.cloned().map_or(Destination::Host, Destination::Value));
        Ok(Self {
            inputs: names(input_names, input_count)?.map(Name::from).zip(values).collect(),
            outputs: names(output_names, output_count)?.map(Name::from).zip(destinations).collect(),
            slots,
        })
    }

    fn make(&self, runner: &Runner, options: Option<&RunOptions>) -> Result<()> {
        let inputs: Vec<_> = self.inputs.iter().map(|(name, value)| (name, value)).collect();
        let destinations = self.outputs.iter().map(|(name, to)| (name.as_ref(), to));
        let outputs = ort::deliver(destinations, |names, on_device| {
            runner.run(options, &inputs, names, on_device)
        })?;

        let len = outputs.len();
        let mut slots = self.slots.given().slice(len)?.to_vec();
        for (slot, output) in slots.iter_mut().zip(outputs).filter(|(slot, _)| slot.is_null()) {
            *slot = Box::new(output).into_c()?;
        }
        self.slots.write(len, &slots)
    }
}

#[expect(clippy::too_many_arguments, reason = "the signature is ONNX Runtime's")]
pub fn run(
    session: &Session,
    options: Option<&RunOptions>,
    input_names: Names,
    inputs: Values,
    input_count: usize,
    output_names: Names,
    output_count: usize,
    outputs: Buffer<*mut OrtValue>,
) -> Result<()> {
    let inputs = (input_names, inputs, input_count);
    Call::<&str>::new(inputs, (output_names, outputs, output_count))?.make(&session.runner, options)
}

/// A call that another thread makes, and whom it tells.
struct Job {
    call: Call<String>,
    callback: RunCallback,
    user_data: *mut c_void,
}

// SAFETY: the caller leaves its array of outputs and its data alone until the callback.
unsafe impl Send for Job {}

impl Job {
    fn finish(self, runner: Arc<Runner>, options: Option<&RunOptions>) {
        let status: ort_sys::OrtStatusPtr =
            guard("RunAsync", || self.call.make(&runner, options).into_c());
        let (slots, len) = (self.call.slots.as_ptr(), self.call.outputs.len());
        let len = if status.0.is_null() { len } else { 0 };
        // After the callback, the program may free what the inputs borrow, or exit.
        drop((self.call, runner));
        // SAFETY: these are the arguments that it expects, and it takes over the status.
        unsafe { (self.callback)(self.user_data, slots, len, status) };
    }
}

#[expect(clippy::too_many_arguments, reason = "the signature is ONNX Runtime's")]
pub fn run_async(
    session: &Session,
    options: Option<&RunOptions>,
    input_names: Names,
    inputs: Values,
    input_count: usize,
    output_names: Names,
    output_count: usize,
    outputs: Buffer<*mut OrtValue>,
    callback: RunCallback,
    user_data: *mut c_void,
) -> Result<()> {
    let inputs = (input_names, inputs, input_count);
    let call = Call::new(inputs, (output_names, outputs, output_count))?;
    let pool = ASYNC_POOL.as_ref().map_err(|cause| Status::new(OrtErrorCode::ORT_FAIL, cause))?;
    let (job, runner, options) =
        (Job { call, callback, user_data }, session.runner.clone(), options.cloned());
    pool.spawn_fifo(move || job.finish(runner, options.as_ref()));
    Ok(())
}
