//! `opweave run`

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use opweave::{DataType, RunOptions, SessionBuilder, Tensor, Value};
use serde::Serialize;

use crate::answer::ranking::{self, Ranker, Ranking};
use crate::answer::values::Values;
use crate::answer::{csv, joining};
use crate::files::folder::Update;
use crate::files::sources::Sources;
use crate::files::{names, npy};
use crate::inputs::Given;
use crate::numbers::numbers;
use crate::summary::{Summary, named_tensors};
use crate::{Options, load, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The .onnx file
    model: PathBuf,
    /// Give this value instead of the model's outputs: one of those, or any inner one. Repeatable
    #[arg(long = "output", value_name = "NAME")]
    outputs: Vec<String>,
    /// Write each output to DIR/NAME.npy. Without it, the first elements are printed
    #[arg(short, long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    ranking: ranking::Options,
    /// Print the outputs as CSV, with a row for each item of their first axis
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    given: Given,
}

pub fn execute(args: &Args, options: &Options) -> Result<()> {
    ensure!(!(args.csv && options.json), "choose one of --csv and --json");
    let model = load::model(&args.model)?;
    let mut sources = Sources::of_model(&args.model, &model);
    let given = args.given.read_runs(&model, &mut sources)?;
    let ranker = Ranker::new(&args.ranking, &mut sources)?;
    let builder = load::builder(load::device(options)?, options);
    let session = load::build(args.outputs.iter().fold(builder, SessionBuilder::output), model)?;
    let mut chosen = RunOptions::new();
    if !args.outputs.is_empty() {
        chosen = chosen.outputs(&args.outputs);
    }
    let runs = given.inputs.into_iter().map(|inputs| session.run_with(inputs, &chosen));
    let runs: Vec<_> = terminal::with_spinner("running", || runs.collect::<Result<_, _>>())?;
    let values = joining::join(&runs)?;
    let values: Vec<_> = values.iter().map(|(name, value)| (*name, value)).collect();

    let mut tensors = Vec::new();
    for &(name, value) in &values {
        let held = named_tensors(name, value);
        if held.is_empty() {
            terminal::notice(format_args!("output {name:?} holds no tensor"));
        }
        tensors.extend(held);
    }
    let rankings = ranker.map(|ranker| ranker.rank(&values)).transpose()?;
    let table = args.csv.then(|| match &rankings {
        Some(rankings) => csv::of_rankings(rankings),
        None => csv::of_outputs(&values, &given.gaps),
    });
    let table = table.transpose()?;
    let contents = match &args.output_dir {
        Some(folder) => save(&values, folder, &sources)?,
        None => tensors.iter().map(|(_, tensor)| preview(tensor)).collect::<Result<_>>()?,
    };
    if let Some(table) = table {
        return terminal::print_data(&table);
    }

    let shows_values = options.json && args.output_dir.is_none();
    let mut outputs = Vec::new();
    for ((name, tensor), contents) in tensors.iter().zip(contents) {
        let top = rankings.iter().flatten().find(|ranking| ranking.name == *name);
        let values = (shows_values && top.is_none()).then(|| Values::of(tensor)).transpose()?;
        outputs.push(Output { tensor: Summary::new(name, tensor), contents, values, top });
    }
    terminal::report(&Report { outputs }, options.json)
}

/// Gives the file of each tensor, in the order of `values`.
fn save(values: &[(&str, &Value)], folder: &Path, sources: &Sources) -> Result<Vec<Contents>> {
    let mut update = Update::begin(folder, sources)?;
    let stems = names::distinct_stems(values, update.scratch()?.path())?;
    let mut files = Vec::new();
    for (stem, (_, value)) in stems.iter().zip(values) {
        for (name, tensor) in named_tensors(stem, value) {
            let path = update.write(format!("{name}.npy"), |file| npy::write(tensor, file))?;
            files.push(Contents::File(path.display().to_string()));
        }
    }
    for (stem, (_, value)) in stems.iter().zip(values) {
        remove_leftovers(&mut update, stem, value)?;
    }
    update.commit()?;

    for (name, tensor) in values.iter().flat_map(|(name, value)| named_tensors(name, value)) {
        let (dtype, stored) = (tensor.dtype(), npy::stored_type(tensor.dtype()));
        if stored != dtype {
            terminal::notice(format_args!(
                "wrote {name:?} as {stored}, since NumPy has no {dtype}"
            ));
        }
    }
    Ok(files)
}

/// Removes the files that would pass for a part of `value`: the rest of a longer sequence, and
/// what an optional once held.
fn remove_leftovers(update: &mut Update, stem: &str, value: &Value) -> Result<()> {
    let mut index = match value {
        Value::Sequence(tensors) => tensors.len(),
        Value::None => {
            update.remove_outdated(&format!("{stem}.npy"))?;
            0
        }
        _ => return Ok(()),
    };
    while update.remove_outdated(&format!("{stem}.{index}.npy"))? {
        index += 1;
    }
    Ok(())
}

fn preview(tensor: &Tensor) -> Result<Contents> {
    const SHOWN: usize = 6;
    let elements: Box<dyn Iterator<Item = String>> = match tensor.dtype() {
        DataType::String => Box::new(tensor.as_strings()?.iter().map(|text| format!("{text:?}"))),
        _ => Box::new(numbers(tensor)?.map(|number| number.to_string())),
    };
    let mut shown: Vec<String> = elements.take(SHOWN + 1).collect();
    if let Some(rest) = shown.get_mut(SHOWN) {
        *rest = "...".to_owned();
    }
    Ok(Contents::Preview(format!("[{}]", shown.join(", "))))
}

#[derive(Serialize)]
struct Report<'a> {
    outputs: Vec<Output<'a>>,
}

#[derive(Serialize)]
struct Output<'a> {
    #[serde(flatten)]
    tensor: Summary,
    #[serde(flatten)]
    contents: Contents,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Values<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top: Option<&'a Ranking>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Contents {
    File(String),
    Preview(String),
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rows = self.outputs.iter().map(|Output { tensor, contents, .. }| {
            let (Contents::File(text) | Contents::Preview(text)) = contents;
            [tensor.name.clone(), tensor.to_string(), text.clone()]
        });
        terminal::table(f, rows)?;
        let rankings: Vec<_> = self.outputs.iter().filter_map(|output| output.top).collect();
        for ranking in &rankings {
            writeln!(f)?;
            if rankings.len() > 1 {
                writeln!(f, "{}:", terminal::one_line(&ranking.name))?;
            }
            write!(f, "{ranking}")?;
        }
        Ok(())
    }
}
