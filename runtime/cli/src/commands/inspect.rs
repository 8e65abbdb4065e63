//! `opweave inspect`

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ArgGroup;
use opweave::{Dim, Model, StepReport, UnsupportedOperator, ValueInfo};
use serde::Serialize;

use crate::files::folder::Update;
use crate::files::sources::Sources;
use crate::files::{self, names};
use crate::host_nodes::HostNode;
use crate::inputs::{Given, MadeUp};
use crate::terminal::one_line;
use crate::{Options, load, terminal};

/// Ends each shader's file, and so tells it from a file that is the user's own.
const SIGNATURE: &str =
    "// Written by `opweave inspect`, which removes it when the plan changes.\n";

#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("planning").args(["plan", "wgsl"]).multiple(true),
    group = ArgGroup::new("values").args(["inputs", "shapes"]).multiple(true).requires("planning"),
)]
pub struct Args {
    /// The .onnx file
    model: PathBuf,
    /// Also list the steps that the GPU would run. Needs a GPU
    #[arg(long)]
    plan: bool,
    /// Also write each step's shader into DIR. Needs a GPU
    #[arg(long, value_name = "DIR")]
    wgsl: Option<PathBuf>,
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    made_up: MadeUp,
}

pub fn execute(args: &Args, options: &Options) -> Result<()> {
    let model = load::model(&args.model)?;
    let mut report = Report::new(&model);
    if args.plan || args.wgsl.is_some() {
        let mut sources = Sources::of_model(&args.model, &model);
        let given = args.given.read(&model, &mut sources)?;
        let session = load::session(model, load::device(options)?, options)?;
        let completed = args.made_up.complete(session.model(), given, &mut sources)?;
        let explain = || session.explain_and_measure(completed.inputs.clone());
        let (steps, planning) =
            terminal::with_spinner("planning", explain).map_err(|error| completed.blame(error))?;
        completed.announce();
        report.plan = args.plan.then(|| steps.iter().map(ToString::to_string).collect());
        report.host_nodes = args.plan.then(|| HostNode::all_in(&planning));
        report.shaders =
            args.wgsl.as_deref().map(|folder| save(&steps, folder, &sources)).transpose()?;
    }
    terminal::report(&report, options.json)?;
    for Operator { name, advice, .. } in &report.unsupported_operators {
        if let Some(advice) = advice {
            terminal::notice(format_args!("{name}: {advice}"));
        }
    }
    Ok(())
}

/// A step's number, padded so that the files sort as the steps run.
fn number(index: usize, steps: usize) -> String {
    format!("{index:0width$}", width = steps.to_string().len())
}

fn save(steps: &[StepReport], folder: &Path, sources: &Sources) -> Result<Vec<String>> {
    let mut update = Update::begin(folder, sources)?;
    let mut paths = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let stem = names::file_stem(&format!("{}-{}", number(index, steps.len()), step.name()));
        let wgsl = step.wgsl()?;
        let path = update
            .write(format!("{stem}.wgsl"), |file| Ok(write!(file, "{wgsl}\n{SIGNATURE}")?))?;
        paths.push(path.display().to_string());
    }
    for path in files::list(folder)?.iter().filter(|path| is_saved_shader(path)) {
        update.remove_outdated(&files::name(path))?;
    }
    update.commit()?;
    Ok(paths)
}

/// A shader that the user has renamed no longer starts with its step's number.
fn is_saved_shader(path: &Path) -> bool {
    let name = files::name(path);
    name.split_once('-').is_some_and(|(number, _)| number.parse::<usize>().is_ok())
        && files::has_extension(path, "wgsl")
        && fs::read_to_string(path).is_ok_and(|wgsl| wgsl.ends_with(SIGNATURE))
}

#[derive(Serialize)]
struct Report {
    producer: String,
    ir_version: i64,
    opsets: BTreeMap<String, u32>,
    nodes: usize,
    inputs: Vec<Declaration>,
    overridable_inputs: Vec<Declaration>,
    outputs: Vec<Declaration>,
    unsupported_operators: Vec<Operator>,
    refused_nodes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host_nodes: Option<Vec<HostNode>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shaders: Option<Vec<String>>,
}

impl Report {
    fn new(model: &Model) -> Self {
        let metadata = model.metadata();
        let producer = format!("{} {}", metadata.producer_name(), metadata.producer_version());
        let declare = |values: &[ValueInfo]| values.iter().map(Declaration::new).collect();
        Self {
            producer: producer.trim().to_owned(),
            ir_version: metadata.ir_version(),
            opsets: model.opsets().map(|(domain, version)| (domain.to_owned(), version)).collect(),
            nodes: model.node_count(),
            inputs: declare(model.inputs()),
            overridable_inputs: declare(model.overridable_inputs()),
            outputs: declare(model.outputs()),
            unsupported_operators: model
                .unsupported_operators()
                .iter()
                .map(Operator::new)
                .collect(),
            refused_nodes: model.refused_nodes().iter().map(ToString::to_string).collect(),
            plan: None,
            host_nodes: None,
            shaders: None,
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.producer.is_empty() {
            writeln!(f, "producer: {}", one_line(&self.producer))?;
        }
        writeln!(f, "IR version: {}", self.ir_version)?;
        writeln!(f, "nodes: {}", self.nodes)?;
        let opsets = self.opsets.iter().map(|(domain, version)| format!("{domain} {version}"));
        section(f, "opsets", opsets)?;
        section(f, "inputs", &self.inputs)?;
        if !self.overridable_inputs.is_empty() {
            section(f, "inputs with a default", &self.overridable_inputs)?;
        }
        section(f, "outputs", &self.outputs)?;
        section(f, "unsupported operators", self.unsupported_operators.iter().map(|op| &op.line))?;
        if !self.refused_nodes.is_empty() {
            section(f, "refused nodes", &self.refused_nodes)?;
        }
        if let Some(steps) = &self.plan {
            let line = |(index, step)| format!("{}  {step}", number(index, steps.len()));
            section(f, "plan", steps.iter().enumerate().map(line))?;
        }
        if let Some(nodes) = self.host_nodes.as_ref().filter(|nodes| !nodes.is_empty()) {
            section(f, "nodes on the host", nodes)?;
        }
        if let Some(paths) = &self.shaders {
            section(f, "shaders", paths)?;
        }
        Ok(())
    }
}

fn section(
    f: &mut fmt::Formatter,
    title: &str,
    lines: impl IntoIterator<Item = impl Display>,
) -> fmt::Result {
    let mut lines = lines.into_iter().peekable();
    writeln!(f, "{title}:{}", if lines.peek().is_none() { " none" } else { "" })?;
    lines.try_for_each(|line| writeln!(f, "  {}", one_line(line)))
}

#[derive(Serialize)]
struct Declaration {
    name: String,
    #[serde(rename = "type")]
    value_type: String,
    dtype: Option<String>,
    shape: Option<Vec<serde_json::Value>>,
}

impl Declaration {
    fn new(value: &ValueInfo) -> Self {
        let dim = |dim: &Dim| match dim {
            Dim::Fixed(size) => (*size).into(),
            Dim::Named(name) => name.as_str().into(),
            _ => serde_json::Value::Null,
        };
        Self {
            name: value.name().to_owned(),
            value_type: value.value_type().to_string(),
            dtype: value.dtype().map(|dtype| dtype.to_string()),
            shape: value.shape().map(|dims| dims.iter().map(dim).collect()),
        }
    }
}

impl Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.value_type)
    }
}

#[derive(Serialize)]
struct Operator {
    domain: String,
    name: String,
    opset: u32,
    nodes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<String>,
    #[serde(skip)]
    line: String,
}

impl Operator {
    fn new(operator: &UnsupportedOperator) -> Self {
        Self {
            domain: operator.domain().to_owned(),
            name: operator.name().to_owned(),
            opset: operator.opset(),
            nodes: operator.node_count(),
            advice: operator.advice().map(str::to_owned),
            line: operator.to_string(),
        }
    }
}
