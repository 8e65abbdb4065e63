//! Finds the calls and the launches that differ only in their storage, as a model's layers do.

use std::hash::Hash;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Draft;
use super::form::Form;
use super::journal::Entry;
use crate::compile::{Binding, Launch};
use crate::ir::Source;

pub(super) type Forms = IndexSet<Form, FxBuildHasher>;

/// Twins have the same class, which is the position of the first of them.
pub(super) struct Twins {
    /// For each value, its place among the forms.
    pub forms: Vec<usize>,
    /// The class of each entry.
    pub entries: Vec<usize>,
    /// The class of each launch.
    pub launches: Vec<usize>,
    /// The entry that recorded each step.
    pub authors: Vec<usize>,
}

impl Twins {
    pub fn find(draft: &Draft, known: &mut Forms) -> Option<Self> {
        let (values, entries) = (&draft.journal.values, &draft.journal.entries);
        let number = |value| Some(known.insert_full(Form::of(value, &draft.buffers)?).0);
        let forms: Vec<_> = values.iter().map(number).collect::<Option<_>>()?;

        let authors = entries.iter().enumerate();
        let authors =
            authors.flat_map(|(index, entry)| entry.call.steps.clone().map(move |_| index));
        let mut twins = Self {
            entries: classify(entries, |entry| entry_key(draft, &forms, entry)),
            launches: Vec::new(),
            authors: authors.collect(),
            forms,
        };
        // Otherwise some step was recorded by no call of the journal.
        (twins.authors.len() == draft.steps.len()).then_some(())?;
        twins.launches = classify(&draft.launches, |launch| twins.launch_key(draft, launch));
        Some(twins)
    }

    /// Its shader, the class of each step, and which steps feed which.
    fn launch_key<'a>(
        &self,
        draft: &Draft,
        launch: &'a Launch,
    ) -> Option<impl Hash + Eq + use<'a>> {
        let is_computed = |binding: &Binding| binding.computed_data().is_some();
        let writer = |source: &Source| {
            let writes = |&step: &usize| {
                draft.steps[step].outputs().any(|output| *source == Source::Device(output))
            };
            launch.steps.iter().position(writes)
        };
        let describe = |&step: &usize| {
            let author = self.authors[step];
            let place = step - draft.journal.entries[author].call.steps.start;
            let leaves = draft.steps[step].formulas().flat_map(|formula| &formula.leaves);
            let writers: Vec<_> = leaves.map(|leaf| writer(&leaf.source)).collect();
            (self.entries[author], place, writers)
        };
        let steps: Vec<_> = launch.steps.iter().map(describe).collect();
        (!launch.bindings.iter().any(is_computed)).then_some((&launch.shader, steps))
    }
}

/// Its function, the forms of its inputs and outputs, and which of those share storage.
fn entry_key(draft: &Draft, forms: &[usize], entry: &Entry) -> Option<impl Hash + Eq + use<>> {
    let inputs = entry.inputs.iter().map(|note| note.0 as usize);
    let values: SmallVec<[usize; 8]> = inputs.chain(entry.outputs.clone()).collect();
    let source = |value: usize| draft.journal.values[value].tensors().first().map(|x| &x.source);
    let describe = |&value: &usize| {
        (forms[value], values.iter().position(|&other| source(other) == source(value)))
    };
    let call = &entry.call;
    let counts = [entry.inputs.len(), call.steps.len(), call.buffers.len(), call.checks.len()];
    let kind = entry.kind.filter(|_| !call.has_looked)?;
    Some((kind, counts, values.iter().map(describe).collect::<Vec<_>>()))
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
