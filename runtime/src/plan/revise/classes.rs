//! Finds the calls and the launches that differ only in their storage, as a model's layers do.

use std::hash::Hash;
use std::sync::Arc;

use opweave_kernels::trace::{self, Binding, Launch};
use opweave_kernels::{BufferId, Source, Value};
use rustc_hash::FxHashMap;

use super::form::{Form, FormSet};
use super::journal::{Entry, Transcript};
use crate::plan::program::Program;

/// A class is known by the position of its first member.
pub(super) struct Classes {
    /// The distinct forms of the values.
    pub forms: FormSet,
    /// For each value, its place among those.
    pub of_values: Vec<usize>,
    pub of_entries: Vec<usize>,
    pub of_launches: Vec<usize>,
    /// The entry that recorded each step.
    pub authors: Vec<usize>,
}

impl Classes {
    pub fn find(transcript: &Transcript, program: &Program) -> Self {
        let Transcript { journal, snapshot, launches } = transcript;
        let mut forms = FormSet::default();
        let number = |(position, value)| {
            let form = Form::of(value, snapshot.buffers());
            forms.insert_full(form.unwrap_or(Form::Unique { position, is_revised: false })).0
        };
        let of_values: Vec<_> = journal.values.iter().enumerate().map(number).collect();

        let entries = journal.entries.iter().enumerate();
        let authors =
            entries.flat_map(|(index, it)| it.footprint.steps.clone().map(move |_| index));
        let key = |entry| entry_key(entry, &journal.values, &of_values, program);
        let mut classes = Self {
            of_entries: classify(&journal.entries, key),
            of_launches: Vec::new(),
            authors: authors.collect(),
            forms,
            of_values,
        };
        debug_assert_eq!(classes.authors.len(), snapshot.steps().len());
        classes.of_launches = classify(launches, |launch| classes.launch_key(transcript, launch));
        classes
    }

    /// Its shader, the class of each step, and which steps feed which.
    fn launch_key<'a>(
        &self,
        transcript: &Transcript,
        launch: &'a Launch,
    ) -> Option<impl Hash + Eq + use<'a>> {
        let steps = transcript.snapshot.steps();
        let is_computed = |binding: &Binding| binding.computed_data().is_some();
        let writer = |source: &Source| {
            let writes =
                |&step: &usize| steps[step].outputs().any(|it| *source == Source::Device(it));
            launch.steps.iter().position(writes)
        };
        let describe = |&step: &usize| {
            let author = self.authors[step];
            let place = step - transcript.journal.entries[author].footprint.steps.start;
            let writers: Vec<_> = steps[step].sources().map(writer).collect();
            (self.of_entries[author], place, writers)
        };
        let steps: Vec<_> = launch.steps.iter().map(describe).collect();
        (!launch.bindings.iter().any(is_computed)).then_some((&launch.shader, steps))
    }
}

/// Its function, the forms of its inputs and outputs, and which of those share storage.
fn entry_key(
    entry: &Entry,
    values: &[Value],
    forms: &[usize],
    program: &Program,
) -> Option<impl Hash + Eq + use<>> {
    let Entry { inputs, outputs, footprint: left, .. } = entry;
    let kind = entry.kind(program).filter(|_| !left.has_read_data)?;
    let counts = [inputs.len(), left.steps.len(), left.buffers.len(), left.checks.len()];
    let mut firsts = FxHashMap::default();
    let describe = |(position, value): (usize, usize)| {
        (forms[value], *firsts.entry(Identity::of(&values[value])).or_insert(position))
    };
    let operands = inputs.iter().copied().chain(outputs.clone());
    Some((kind, counts, operands.enumerate().map(describe).collect::<Vec<_>>()))
}

/// Equal for the values that are views of one storage.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    None,
    Index,
    Buffer(BufferId),
    Address(usize),
}

impl Identity {
    fn of(value: &Value) -> Self {
        match value.tensors().first().map(trace::source_of) {
            None => Self::None,
            Some(Source::Index) => Self::Index,
            Some(Source::Device(buffer)) => Self::Buffer(*buffer),
            Some(Source::Host(data)) => Self::Address(Arc::as_ptr(data).addr()),
            Some(Source::Packed(packed)) => Self::Address(Arc::as_ptr(packed).addr()),
        }
    }
}

/// For each item, the position of the first with the same key. One without a key is alone.
fn classify<'a, T, K: Hash + Eq>(items: &'a [T], key: impl Fn(&'a T) -> Option<K>) -> Vec<usize> {
    let mut firsts = FxHashMap::default();
    let class = |(position, item)| match key(item) {
        Some(key) => *firsts.entry(key).or_insert(position),
        None => position,
    };
    items.iter().enumerate().map(class).collect()
}
