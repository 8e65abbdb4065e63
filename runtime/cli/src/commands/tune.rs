//! `opweave tune`

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use opweave::{Profile, TuneReport};
use serde::Serialize;

use crate::files::sources::Sources;
use crate::inputs::{Given, MadeUp};
use crate::summary::{Summary, named_tensors};
use crate::terminal::{self, with_spinner};
use crate::{Options, load};

#[derive(clap::Args)]
pub struct Args {
    /// The .onnx file. Without one, only the GPU is measured
    model: Option<PathBuf>,
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    made_up: MadeUp,
}

pub fn execute(args: &Args, options: &Options) -> Result<()> {
    let read = |path: &PathBuf| {
        let model = load::model(path)?;
        let mut sources = Sources::of_model(path, &model);
        let given = args.given.read(&model, &mut sources)?;
        let completed = args.made_up.complete(&model, given, &mut sources)?;
        anyhow::Ok((model, completed))
    };
    let work = args.model.as_ref().map(read).transpose()?;

    let device = load::device(options)?;
    let start = Instant::now();
    let profile = with_spinner("measuring the GPU", || Profile::measure(&device))?;
    let mut report = Report {
        device: device.adapter().name().to_owned(),
        tier: device.tier().to_string(),
        profile: Speeds::new(&profile, start.elapsed()),
        model: None,
    };
    if let Some((model, completed)) = work {
        let (builder, inputs) = (load::builder(device, options), &completed.inputs);
        let tuned = with_spinner("timing candidates", || builder.tune(model, inputs.clone()));
        let tuned = tuned.map_err(|error| completed.blame(error))?;
        let tensors = inputs.iter().flat_map(|(name, value)| named_tensors(name, value));
        let inputs = tensors.map(|(name, tensor)| Summary::new(&name, tensor)).collect();
        report.model = Some(Gain::new(inputs, &tuned));
    }
    terminal::report(&report, options.json)
}

#[derive(Serialize)]
struct Report {
    device: String,
    tier: String,
    profile: Speeds,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<Gain>,
}

#[derive(Serialize)]
struct Speeds {
    compute_units: usize,
    gflops: f64,
    matrix_gflops: Option<f64>,
    gigabytes_per_second: f64,
    dispatch_us: f64,
    measuring_ms: f64,
}

impl Speeds {
    fn new(profile: &Profile, measuring: Duration) -> Self {
        Self {
            compute_units: profile.compute_units(),
            gflops: profile.operations_per_second() / 1e9,
            matrix_gflops: profile.matrix_operations_per_second().map(|rate| rate / 1e9),
            gigabytes_per_second: profile.bytes_per_second() / 1e9,
            dispatch_us: profile.dispatch_time().as_secs_f64() * 1e6,
            measuring_ms: measuring.as_secs_f64() * 1e3,
        }
    }
}

#[derive(Serialize)]
struct Gain {
    inputs: Vec<Summary>,
    shapes: usize,
    candidates: usize,
    improved: usize,
    before_ms: f64,
    after_ms: f64,
}

impl Gain {
    fn new(inputs: Vec<Summary>, tuned: &TuneReport) -> Self {
        Self {
            inputs,
            shapes: tuned.shapes(),
            candidates: tuned.candidates(),
            improved: tuned.improved(),
            before_ms: tuned.before().as_secs_f64() * 1e3,
            after_ms: tuned.after().as_secs_f64() * 1e3,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let profile = &self.profile;
        let mut rows = vec![
            ("device", format!("{}, {} tier", self.device, self.tier)),
            ("compute units", profile.compute_units.to_string()),
            ("float32", format!("{:.1} GFLOP/s", profile.gflops)),
        ];
        rows.extend(profile.matrix_gflops.map(|rate| ("matrices", format!("{rate:.1} GFLOP/s"))));
        rows.extend([
            ("memory", format!("{:.1} GB/s", profile.gigabytes_per_second)),
            ("dispatch", format!("{:.1} µs", profile.dispatch_us)),
            ("measured in", format!("{:.0} ms", profile.measuring_ms)),
        ]);
        if let Some(Gain { inputs, shapes, candidates, improved, before_ms, after_ms }) =
            &self.model
        {
            rows.extend(inputs.iter().map(|input| ("input", format!("{}: {input}", input.name))));
            rows.extend([
                ("candidates", candidates.to_string()),
                ("shapes improved", format!("{improved} of {shapes}")),
                ("before", format!("{before_ms:.3} ms")),
                ("after", format!("{after_ms:.3} ms")),
            ]);
        }
        terminal::table(f, rows.into_iter().map(|(label, value)| [label.to_owned(), value]))
    }
}
