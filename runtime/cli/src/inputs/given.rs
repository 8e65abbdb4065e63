//! The inputs that the user gives.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use opweave::{Model, Value, ValueInfo};
use serde_json::Value as Json;

use super::argument::{Argument, Content, origin};
use super::declared::{Inputs, Runs, find, missing, names, only};
use super::reading::Reading;
use super::{masks, nested, picture, sound, tabular};
use crate::files::format::Format;
use crate::files::npz::Archive;
use crate::files::preprocessor::Preprocessor;
use crate::files::sources::Sources;
use crate::files::{json, npy};
use crate::terminal;
use crate::words::list;

#[derive(clap::Args)]
pub struct Given {
    /// An input: an image, a WAV, CSV, TSV, JSON, .npy, .npz or .pb file, - for standard input, or
    /// a value such as 16000 or 1,2,3. NAME= may be left out where only one input can be meant,
    /// and for a file whose columns, keys or arrays are named after the inputs
    #[arg(short, long = "input", value_name = "NAME=FILE", allow_hyphen_values = true)]
    inputs: Vec<String>,
    #[command(flatten)]
    images: picture::Options,
    #[command(flatten)]
    sound: sound::Options,
    #[command(flatten)]
    tables: tabular::Options,
}

impl Given {
    /// Reads each input, fits it to the model with a notice, and adds its files to `sources`.
    /// Of a table for a model that takes one row at a time, this is the first row.
    pub fn read(&self, model: &Model, sources: &mut Sources) -> Result<Inputs> {
        Ok(self.read_runs(model, sources)?.inputs.swap_remove(0))
    }

    /// Like [`read`](Self::read), but with the inputs of a run for each such row.
    pub fn read_runs(&self, model: &Model, sources: &mut Sources) -> Result<Runs> {
        self.tables.named_inputs().try_for_each(|name| find(model, name).map(drop))?;
        let load = |argument| Argument::load(model, argument, sources);
        let arguments = self.inputs.iter().map(String::as_str).map(load);
        let mut arguments: Vec<_> = arguments.collect::<Result<_>>()?;
        // What an argument without a name is for, and the rate of a sound, depend on the others.
        arguments.sort_by_key(|argument| {
            (matches!(argument.content, Content::File(Format::Wav, _)), argument.input.is_none())
        });

        let mut reader = Reader {
            given: self,
            model,
            sources,
            inputs: Vec::new(),
            later_rows: Vec::new(),
            gaps: Vec::new(),
            masks: Vec::new(),
        };
        for argument in arguments {
            let place = match argument.input {
                Some(input) => format!("input {:?}: {}", input.name(), argument.origin()),
                None => argument.origin().to_owned(),
            };
            reader.read(argument).context(place)?;
        }
        let Reader { mut inputs, later_rows, gaps, masks, .. } = reader;
        for (name, shape) in masks {
            masks::add(model, &mut inputs, name, &shape)?;
        }

        let mut seen = HashSet::new();
        for (name, _) in &inputs {
            ensure!(seen.insert(name), "input {name:?} is given twice");
        }
        let with_others = |mut row: Inputs| {
            let is_other = |(name, _): &&(String, Value)| row.iter().all(|(own, _)| own != name);
            row.extend(Inputs::from_iter(inputs.iter().filter(is_other).cloned()));
            row
        };
        let rows = [Inputs::new()].into_iter().chain(later_rows);
        Ok(Runs { inputs: rows.map(with_others).collect(), gaps })
    }
}

struct Reader<'a> {
    given: &'a Given,
    model: &'a Model,
    sources: &'a mut Sources,
    inputs: Inputs,
    /// What replaces a table's values among `inputs` in each further run.
    later_rows: Vec<Inputs>,
    /// Those of the first table.
    gaps: Vec<usize>,
    /// The name and shape of the mask that would go with each image and sound.
    masks: Vec<(&'static str, Vec<usize>)>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, Argument { input: named, text, content }: Argument<'a>) -> Result<()> {
        let model = self.model;
        let the_input = || named.map_or_else(|| only(model, model.inputs(), text), Ok);
        let (format, bytes) = match content {
            Content::Literal(json) => return self.read_json(&json, named, text),
            Content::File(format, bytes) => (format, bytes),
        };
        match format {
            Format::Npy => self.add(the_input()?, Reading::plain(npy::read(&bytes)?)),
            Format::Npz => self.read_archive(Archive::open(bytes)?, named),
            Format::Protobuf => {
                let input = the_input()?;
                self.add(input, Reading::plain(Value::from_onnx(&bytes, input.value_type())?))
            }
            Format::Json => self.read_json(&json::parse(&bytes)?, named, text),
            Format::Table => self.read_table(&bytes, named, text),
            Format::Image(format) => {
                let input = self.medium(named, masks::OF_IMAGE, text)?;
                let config = match Preprocessor::find(self.sources) {
                    Err(_) if self.given.images.are_complete() => None,
                    found => found.context("give --scaling and --fit to go without this file")?,
                };
                let (reading, [height, width]) =
                    picture::read(&bytes, format, input, config.as_ref(), &self.given.images)?;
                self.masks.push((masks::OF_IMAGE, vec![1, height, width]));
                self.add(input, reading)
            }
            Format::Wav => {
                let input = self.medium(named, masks::OF_SOUND, text)?;
                let config = Preprocessor::find(self.sources)?;
                let (reading, length) =
                    sound::read(&bytes, input, config.as_ref(), &self.inputs, &self.given.sound)?;
                self.masks.push((masks::OF_SOUND, vec![1, length]));
                self.add(input, reading)
            }
        }
    }

    fn add(&mut self, input: &ValueInfo, reading: Reading) -> Result<()> {
        self.inputs.push(reading.finish(input)?);
        Ok(())
    }

    /// The input for an image or a sound: the only one that is left, apart from its mask.
    fn medium(
        &self,
        named: Option<&'a ValueInfo>,
        mask: &str,
        text: &str,
    ) -> Result<&'a ValueInfo> {
        let left = missing(self.model, &self.inputs).into_iter().filter(|it| it.name() != mask);
        match (named, self.model.inputs()) {
            (Some(input), _) | (None, [input]) => Ok(input),
            (None, _) => only(self.model, left, text),
        }
    }

    fn read_table(&mut self, bytes: &[u8], named: Option<&'a ValueInfo>, text: &str) -> Result<()> {
        let wanted = named.map_or_else(|| missing(self.model, &self.inputs), |input| vec![input]);
        let Runs { inputs: mut runs, gaps } =
            tabular::read(bytes, origin(text), &wanted, &self.given.tables)?;
        if self.gaps.is_empty() {
            self.gaps = gaps;
        }
        self.inputs.extend(runs.remove(0));
        if self.later_rows.is_empty() {
            self.later_rows = runs;
        } else if !runs.is_empty() {
            let [own, other] = [&runs, &self.later_rows].map(|later| later.len() + 1);
            ensure!(own == other, "it has {own} rows, and another table has {other}");
            self.later_rows.iter_mut().zip(runs).for_each(|(row, more)| row.extend(more));
        }
        Ok(())
    }

    fn read_archive(&mut self, mut archive: Archive, named: Option<&'a ValueInfo>) -> Result<()> {
        let names = archive.names();
        let arrays = match (named, names, self.model.inputs()) {
            (Some(input), [_], _) => vec![(0, input)],
            // `numpy.savez(file, x)` calls its array `arr_0`.
            (None, [name], [input]) if find(self.model, name).is_err() => vec![(0, input)],
            _ => self.by_name(names, "array", named)?,
        };
        for (index, input) in arrays {
            self.add(input, Reading::plain(archive.read(index)?))
                .with_context(|| format!("array {:?}", archive.names()[index]))?;
        }
        Ok(())
    }

    fn read_json(&mut self, json: &Json, named: Option<&'a ValueInfo>, text: &str) -> Result<()> {
        let input = named.map_or_else(|| only(self.model, self.model.inputs(), text), Ok);
        let keys = match &input {
            Ok(input) if nested::takes_objects(input.value_type()) => None,
            _ => nested::keys(json),
        };
        let Some(keys) = keys else {
            let input = input?;
            return self.add(input, nested::read(json, input.value_type())?);
        };
        for (index, input) in self.by_name(&keys, "key", named)? {
            nested::field(json, keys[index])
                .and_then(|field| nested::read(&field, input.value_type()))
                .and_then(|reading| self.add(input, reading))
                .with_context(|| format!("key {:?}", keys[index]))?;
        }
        Ok(())
    }

    /// The parts of a file that are named after inputs, or after the one that the argument names.
    fn by_name(
        &self,
        parts: &[impl AsRef<str>],
        noun: &str,
        named: Option<&'a ValueInfo>,
    ) -> Result<Vec<(usize, &'a ValueInfo)>> {
        let (mut found, mut spare) = (Vec::new(), Vec::new());
        for (index, name) in parts.iter().map(AsRef::as_ref).enumerate() {
            match find(self.model, name) {
                Ok(input) if named.is_none_or(|named| named == input) => found.push((index, input)),
                _ => spare.push(name),
            }
        }
        let wanted = named.map_or_else(|| names(self.model), |input| vec![input.name()]);
        ensure!(
            !found.is_empty(),
            "no {noun} is named after an input: the model takes {}, and the file holds {}",
            list(wanted),
            list(&spare),
        );
        if named.is_none() && !spare.is_empty() {
            terminal::notice(format_args!("ignored each {noun} that is no input: {}", list(spare)));
        }
        Ok(found)
    }
}
