//! Brings the calls of a transcript up to date with new inputs.

use opweave_kernels::Value;
use opweave_kernels::trace::{Attempt, Footprint, Replay, Step};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::classes::Classes;
use super::form::{Form, Forms, can_replace};
use super::journal::Transcript;
use super::obstacle::{Obstacle, require};
use crate::plan::program::Program;
use crate::plan::query::Query;

pub(super) struct Calls<'a> {
    program: &'a Program,
    query: Query<'a>,
    pub transcript: &'a Transcript,
    pub classes: &'a Classes,
    pub replay: Replay,
    forms: Forms<'a>,
    /// For each value, the place of its present form.
    of_values: Vec<usize>,
    /// For each entry whose inputs have changed, the one of its class that was called in its stead,
    /// or itself.
    leaders: Vec<Option<usize>>,
    /// Recorded anew, by their positions in the transcript.
    steps: FxHashMap<usize, Step>,
}

impl<'a> Calls<'a> {
    pub fn update(
        program: &'a Program,
        query: Query<'a>,
        transcript: &'a Transcript,
        classes: &'a Classes,
    ) -> Result<Self, Obstacle> {
        let mut calls = Self {
            program,
            query,
            transcript,
            classes,
            replay: Replay::new(&transcript.snapshot),
            forms: Forms::extending(&classes.forms),
            of_values: classes.of_values.clone(),
            leaders: vec![None; transcript.journal.entries.len()],
            steps: FxHashMap::default(),
        };
        calls.declare_inputs()?;
        calls.propagate()?;
        Ok(calls)
    }

    /// The entry whose results stand for those of the one that recorded `step`, if it has changed.
    pub fn leader_of(&self, step: usize) -> Option<usize> {
        self.leaders[self.classes.authors[step]]
    }

    /// The step as it is now.
    pub fn take_step(&mut self, step: usize) -> Result<Step, Obstacle> {
        if self.leader_of(step).is_none() {
            return Ok(self.transcript.snapshot.steps()[step].clone());
        }
        let author = self.classes.authors[step];
        if !self.steps.contains_key(&step) {
            self.call(author)?;
        }
        let node = self.transcript.journal.entries[author].footprint.node;
        self.steps.remove(&step).ok_or(Obstacle::Steps(node))
    }

    /// The value at this position of the journal, as it is now.
    pub fn value(&self, position: usize) -> Value {
        self.forms.get(self.of_values[position]).replace(&self.transcript.journal.values[position])
    }

    fn declare_inputs(&mut self) -> Result<(), Obstacle> {
        let Transcript { journal, snapshot, .. } = self.transcript;
        for (input, &position) in self.query.signature.tensors.iter().zip(&journal.inputs) {
            let (buffer, tensor) = self.replay.input(input).map_err(|_| Obstacle::Limit)?;
            // Kernels would read an earlier run's values as if there were as many as now.
            let elements = tensor.shape().elements();
            let is_as_read = snapshot.supplied(buffer).is_none_or(|it| it.elements() == elements);
            require(is_as_read, Obstacle::ReadInput)?;
            self.set(position, &tensor.into(), Obstacle::EmptyInput)?;
        }
        Ok(())
    }

    fn propagate(&mut self) -> Result<(), Obstacle> {
        let (entries, classes) = (&self.transcript.journal.entries, self.classes);
        let mut called = FxHashMap::<(usize, SmallVec<[usize; 12]>), usize>::default();
        for (index, entry) in entries.iter().enumerate() {
            if entry.inputs.iter().all(|&value| self.of_values[value] == classes.of_values[value]) {
                continue;
            }
            let forms = entry.inputs.iter().map(|&value| self.of_values[value]).collect();
            let key = (classes.of_entries[index], forms);
            let leader = called.get(&key).copied();
            self.leaders[index] = Some(leader.unwrap_or(index));
            if let Some(leader) = leader.map(|leader| &entries[leader]) {
                self.of_values.copy_within(leader.outputs.clone(), entry.outputs.start);
                self.replay.imitate(&entry.footprint, &leader.footprint);
            } else if !self.call(index)?.has_read_data {
                // What a call has made of data that no form shows says nothing about its class.
                called.insert(key, index);
            }
        }
        Ok(())
    }

    /// Calls the kernel of an entry, whose buffers and checks get their old numbers.
    fn call(&mut self, index: usize) -> Result<Footprint, Obstacle> {
        self.query.interrupt.check().map_err(|_| Obstacle::Cancelled)?;
        let Transcript { journal, snapshot, .. } = self.transcript;
        let (entry, program) = (&journal.entries[index], self.program);
        let (old, node) = (&entry.footprint, entry.footprint.node);
        let inputs: SmallVec<[Value; 4]> = entry.inputs.iter().map(|&it| self.value(it)).collect();
        let inputs: SmallVec<[&Value; 6]> = inputs.iter().collect();
        let (attempt, new) = self.replay.call(old, |cx| entry.task.repeat(program, cx, &inputs));
        let outputs = match attempt {
            Attempt::Finished(Ok(outputs)) => outputs.ok_or(Obstacle::Branch(node))?,
            Attempt::Finished(Err(_)) | Attempt::Needs(_) => return Err(Obstacle::Failure(node)),
        };

        let (now, before) = (self.replay.buffers(), snapshot.buffers());
        let is_alike = (&new.buffers, &new.checks) == (&old.buffers, &old.checks)
            && (new.steps.len(), outputs.len()) == (old.steps.len(), entry.outputs.len())
            && old.buffers.clone().all(|buffer| now[buffer].appending == before[buffer].appending);
        require(is_alike, Obstacle::Steps(node))?;
        for (position, step) in old.steps.clone().zip(self.replay.take_steps()) {
            require(
                step.outputs().eq(snapshot.steps()[position].outputs()),
                Obstacle::Steps(node),
            )?;
            self.steps.insert(position, step);
        }
        for (position, output) in entry.outputs.clone().zip(&outputs) {
            self.set(position, output, Obstacle::Storage(node))?;
        }
        Ok(new)
    }

    fn set(&mut self, position: usize, value: &Value, misfit: Obstacle) -> Result<(), Obstacle> {
        require(can_replace(value, &self.transcript.journal.values[position]), misfit)?;
        self.of_values[position] = self.forms.insert(Form::of(value, self.replay.buffers())?);
        Ok(())
    }
}
