//! Brings the calls of a draft up to date with new inputs.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::form::{Form, can_replace};
use super::journal::Note;
use super::twins::{Forms, Twins};
use super::{Draft, Kernels};
use crate::ir::{BufferSpec, Step};
use crate::record::{Context, Value};
use crate::tracing::{self, Footprint, Input};

/// Every method gives `None` if the new trace would have another structure than the draft.
pub(super) struct Calls<'a, 'k> {
    draft: &'a Draft,
    twins: &'a Twins,
    known: &'a mut Forms,
    kernels: &'a mut Kernels<'k>,
    /// It holds the draft's buffers and checks, which are overwritten as they change.
    pub cx: Context,
    /// The present form of each value.
    forms: Vec<usize>,
    /// For each entry whose inputs have changed, the twin that was called in its stead, or itself.
    leaders: Vec<Option<usize>>,
    /// Recorded anew, by their positions in the draft.
    steps: FxHashMap<usize, Step>,
}

impl<'a, 'k> Calls<'a, 'k> {
    pub fn update(
        draft: &'a Draft,
        twins: &'a Twins,
        known: &'a mut Forms,
        kernels: &'a mut Kernels<'k>,
        inputs: &[Input],
    ) -> Option<Self> {
        let mut cx = tracing::context(draft.capabilities.clone());
        cx.buffers = draft.buffers.clone().into();
        cx.checks = draft.checks.clone().into();
        cx.mirrors = draft.mirrors.clone();
        let (forms, steps) = (twins.forms.clone(), FxHashMap::default());
        let leaders = vec![None; draft.journal.entries.len()];
        let mut calls = Self { draft, twins, known, kernels, cx, forms, leaders, steps };
        calls.declare(inputs)?;
        calls.propagate()?;
        Some(calls)
    }

    /// The entry whose results stand for those of the one that recorded `step`, if it has changed.
    pub fn leader_of(&self, step: usize) -> Option<usize> {
        self.leaders[self.twins.authors[step]]
    }

    /// The step as it is now.
    pub fn take_step(&mut self, step: usize) -> Option<Step> {
        if self.leader_of(step).is_none() {
            return Some(self.draft.steps[step].clone());
        }
        if !self.steps.contains_key(&step) {
            self.call(self.twins.authors[step])?;
        }
        self.steps.remove(&step)
    }

    /// The value as it is now.
    pub fn value(&self, note: Note) -> Option<Value> {
        self.known[self.forms[note.0 as usize]].replace(self.draft.journal.value(note))
    }

    fn declare(&mut self, inputs: &[Input]) -> Option<()> {
        let notes = &self.draft.journal.inputs;
        (notes.len() == inputs.len()).then_some(())?;
        self.cx.buffers.seek(Context::FIRST_INPUT);
        for (input, note) in inputs.iter().zip(notes) {
            let (buffer, tensor) = input.declare(&mut self.cx).ok()?;
            // Kernels would read an earlier run's values as if there were as many as now.
            let mirror = self.cx.mirrors.get(&buffer);
            if mirror.is_some_and(|data| data.elements() != tensor.shape().elements()) {
                return None;
            }
            self.set(note.0 as usize, &tensor.into())?;
        }
        Some(())
    }

    fn propagate(&mut self) -> Option<()> {
        let mut called = FxHashMap::<(usize, SmallVec<[usize; 12]>), usize>::default();
        for (index, entry) in self.draft.journal.entries.iter().enumerate() {
            let inputs = entry.inputs.iter().map(|note| note.0 as usize);
            if inputs.clone().all(|value| self.forms[value] == self.twins.forms[value]) {
                continue;
            }
            let key = (self.twins.entries[index], inputs.map(|value| self.forms[value]).collect());
            let leader = called.get(&key).copied();
            self.leaders[index] = Some(leader.unwrap_or(index));
            if let Some(leader) = leader {
                self.follow(index, leader);
                continue;
            }
            // What a call has made of data that no form shows says nothing about its twins.
            if !self.call(index)?.has_looked {
                called.insert(key, index);
            }
        }
        Some(())
    }

    /// Calls the kernel of an entry, whose buffers and checks get their old numbers.
    fn call(&mut self, index: usize) -> Option<Footprint> {
        let entry = &self.draft.journal.entries[index];
        let inputs = entry.inputs.iter().map(|&note| self.value(note));
        let inputs: SmallVec<[Value; 4]> = inputs.collect::<Option<_>>()?;
        let inputs: SmallVec<[&Value; 6]> = inputs.iter().collect();

        let (cx, old) = (&mut self.cx, &entry.call);
        (cx.node, cx.round, cx.output_count) = (old.node, old.round, old.output_count);
        cx.buffers.seek(old.buffers.start);
        cx.checks.seek(old.checks.start);
        let (outputs, new) = Footprint::observe(cx, |cx| (self.kernels)(index, cx, &inputs));
        let outputs = outputs.filter(|outputs| outputs.len() == entry.outputs.len())?;

        let is_alike = (&new.buffers, &new.checks) == (&old.buffers, &old.checks)
            && new.steps.len() == old.steps.len()
            && cx.demand.is_none()
            && (old.buffers.clone())
                .all(|buffer| cx.buffers[buffer].appending == self.draft.buffers[buffer].appending);
        is_alike.then_some(())?;
        for (position, step) in old.steps.clone().zip(cx.steps.drain(..)) {
            step.outputs().eq(self.draft.steps[position].outputs()).then_some(())?;
            self.steps.insert(position, step);
        }
        for (value, output) in entry.outputs.clone().zip(&outputs) {
            self.set(value, output)?;
        }
        Some(new)
    }

    /// Gives an entry the results of a twin with the same inputs.
    fn follow(&mut self, index: usize, leader: usize) {
        let [own, led] = [index, leader].map(|index| &self.draft.journal.entries[index]);
        self.forms.copy_within(led.outputs.clone(), own.outputs.start);
        let buffers = self.cx.buffers.all_mut();
        for (own, led) in own.call.buffers.clone().zip(led.call.buffers.clone()) {
            buffers[own] = BufferSpec { appending: buffers[own].appending, ..buffers[led] };
        }
        let checks = self.cx.checks.all_mut();
        for (own, led) in own.call.checks.clone().zip(led.call.checks.clone()) {
            checks[own].failure = checks[led].failure.clone();
        }
    }

    fn set(&mut self, index: usize, value: &Value) -> Option<()> {
        can_replace(value, &self.draft.journal.values[index]).then_some(())?;
        self.forms[index] = self.known.insert_full(Form::of(value, &self.cx.buffers)?).0;
        Some(())
    }
}
