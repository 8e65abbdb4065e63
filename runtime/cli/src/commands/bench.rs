//! `opweave bench`

mod memory;
mod profile;
mod trace;

use std::fmt;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::HumanBytes;
use opweave::{RunOptions, RunReport, Session};
use serde::Serialize;

use self::memory::Memory;
use self::profile::{Profile, Samples};
use crate::files::sources::Sources;
use crate::inputs::{Given, Inputs, Invention, MadeUp};
use crate::summary::{Summary, named_tensors};
use crate::{Options, load, terminal};

/// Without `--runs`, the runs go on until they reach both of these.
const DEFAULT_DURATION: Duration = Duration::from_secs(2);
const DEFAULT_RUNS: u32 = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The .onnx file
    model: PathBuf,
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    made_up: MadeUp,
    /// How many runs to time [default: those that fit in 2 seconds, and at least 5]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroU32>,
    /// How many runs to leave untimed after the first
    #[arg(long, value_name = "N", default_value_t = 2)]
    warmup: u32,
    /// Also report each step's time on the GPU, and the phases of a run on the host
    #[arg(long)]
    profile: bool,
    /// Write the steps and the phases to FILE as a Chrome trace
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

pub fn execute(args: &Args, options: &Options) -> Result<()> {
    let (model, reading) = timed(|| load::model(&args.model))?;
    let mut sources = Sources::of_model(&args.model, &model);
    let given = args.given.read(&model, &mut sources)?;
    let completed = args.made_up.complete(&model, given, &mut sources)?;
    args.trace.iter().try_for_each(|path| sources.protect(path))?;
    let device = load::device(options)?;
    let (session, loading) = timed(|| load::session(model, device, options))?;
    let inputs = &completed.inputs;

    let first_run = terminal::with_spinner("warming up", || {
        let first = record_run(&session, inputs).map_err(|error| completed.blame(error))?;
        for _ in 0..args.warmup {
            time_run(&session, inputs)?;
        }
        anyhow::Ok(first)
    })?;
    let mut times = measure(&session, inputs, args.runs)?;
    times.sort();

    let device = session.device();
    let gpu_memory_bytes = device.statistics().allocated_bytes();
    let memory = Memory::after(&first_run);
    let first_run_ms = milliseconds(first_run.duration());
    let mut profile = None;
    if args.profile || args.trace.is_some() {
        let samples =
            terminal::with_spinner("profiling", || Samples::take(&session, inputs, first_run))?;
        if let Some(path) = &args.trace {
            trace::write(path, &samples)?;
        }
        profile = args.profile.then(|| Profile::new(samples));
    }

    let tensors = inputs.iter().flat_map(|(name, value)| named_tensors(name, value));
    let report = Report {
        device: device.adapter().name().to_owned(),
        tier: device.tier().to_string(),
        inputs: tensors.map(|(name, tensor)| Summary::new(&name, tensor)).collect(),
        made_up: completed.inventions,
        load_ms: milliseconds(reading + loading),
        first_run_ms,
        runs: times.len(),
        median_ms: quantile(&times, 0.5),
        min_ms: quantile(&times, 0.0),
        p90_ms: quantile(&times, 0.9),
        max_ms: quantile(&times, 1.0),
        gpu_memory_bytes,
        memory,
        profile,
    };
    terminal::report(&report, options.json)
}

/// Times at least one run.
fn measure(session: &Session, inputs: &Inputs, runs: Option<NonZeroU32>) -> Result<Vec<Duration>> {
    let bar = terminal::progress_bar("timing", 100);
    let start = Instant::now();
    let mut times = Vec::new();
    loop {
        times.push(time_run(session, inputs)?);
        let share_of = |runs: u32| times.len() as f64 / f64::from(runs);
        let done = match runs {
            Some(runs) => share_of(runs.get()),
            None => share_of(DEFAULT_RUNS).min(start.elapsed().div_duration_f64(DEFAULT_DURATION)),
        };
        if done >= 1.0 {
            return Ok(times);
        }
        bar.set_position((done * 100.0) as u64);
    }
}

fn time_run(session: &Session, inputs: &Inputs) -> Result<Duration> {
    let inputs = inputs.clone();
    let (_outputs, time) = timed(|| Ok(session.run(inputs)?))?;
    Ok(time)
}

fn record_run(session: &Session, inputs: &Inputs) -> Result<RunReport> {
    let (_outputs, report) = session.measure(inputs.clone(), &RunOptions::new())?;
    Ok(report)
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// In milliseconds, interpolated between the two nearest runs.
fn quantile(sorted: &[Duration], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    milliseconds(below + (above - below).mul_f64(position.fract()))
}

#[derive(Serialize)]
struct Report {
    device: String,
    tier: String,
    inputs: Vec<Summary>,
    made_up: Vec<Invention>,
    load_ms: f64,
    first_run_ms: f64,
    runs: usize,
    median_ms: f64,
    min_ms: f64,
    p90_ms: f64,
    max_ms: f64,
    gpu_memory_bytes: u64,
    memory: Memory,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Profile>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(profile) = &self.profile {
            writeln!(f, "{profile}")?;
        }
        let time = |milliseconds: f64| format!("{milliseconds:.3} ms");
        let mut rows = vec![("device", format!("{}, {} tier", self.device, self.tier))];
        for input in &self.inputs {
            let made_up = self.made_up.iter().find(|it| it.tensor.name == input.name);
            let values = made_up.map(|it| format!(", made up: {}", it.values)).unwrap_or_default();
            rows.push(("input", format!("{}: {input}{values}", input.name)));
        }
        rows.extend([
            ("load", time(self.load_ms)),
            ("first run", time(self.first_run_ms)),
            ("runs", self.runs.to_string()),
            ("median", time(self.median_ms)),
            ("min", time(self.min_ms)),
            ("p90", time(self.p90_ms)),
            ("max", time(self.max_ms)),
            ("GPU memory", HumanBytes(self.gpu_memory_bytes).to_string()),
        ]);
        rows.extend(self.memory.rows());
        terminal::table(f, rows.into_iter().map(|(label, value)| [label.to_owned(), value]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate() {
        let times = [1, 2, 4, 10].map(Duration::from_millis);
        assert_eq!([0.0, 0.5, 1.0].map(|share| quantile(&times, share)), [1.0, 3.0, 10.0]);
        assert_eq!(quantile(&times[..1], 0.9), 1.0);
    }
}
