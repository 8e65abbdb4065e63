//! `opweave check`

use std::path::PathBuf;

use anyhow::{Result, bail};
use opweave::check::{Check, Reference};

use crate::files::sources::Sources;
use crate::inputs::{Given, MadeUp};
use crate::{Options, load, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The .onnx file
    model: PathBuf,
    /// What to compare with: the model in float32, the unoptimized model, or the tier baseline or native
    #[arg(long, value_name = "NAME", default_value = "float32")]
    reference: Reference,
    /// The error above which a float strays [default: 1e-3 for float32, 1e-2 for float16]
    #[arg(long, value_name = "ERROR")]
    tolerance: Option<f64>,
    /// List every node, and not only those at which the error grows
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    made_up: MadeUp,
}

pub fn execute(args: &Args, options: &Options) -> Result<()> {
    let model = load::model(&args.model)?;
    let mut sources = Sources::of_model(&args.model, &model);
    let given = args.given.read(&model, &mut sources)?;
    let completed = args.made_up.complete(&model, given, &mut sources)?;
    completed.announce();
    let session = load::session(model, load::device(options)?, options)?;

    let check = Check::new().reference(args.reference.clone());
    let check = args.tolerance.into_iter().fold(check, Check::tolerance);
    let report =
        terminal::with_spinner("checking", || check.run(&session, completed.inputs.clone()));
    let report = report.map_err(|error| completed.blame(error))?;
    match (options.json, args.all) {
        (true, _) => terminal::report(&report, true)?,
        (false, true) => terminal::print(format_args!("{report:#}\n"))?,
        (false, false) => terminal::print(format_args!("{report}\n"))?,
    }
    match report.finding.map(|finding| finding.node) {
        Some(Some(node)) => bail!("the check found a fault at the node {node:?}"),
        Some(None) => bail!("the check found a fault"),
        None => Ok(()),
    }
}
