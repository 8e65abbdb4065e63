//! Brings the calls of a transcript up to date with new inputs.

use std::sync::Arc;

use opweave_kernels::registry::{Flow, Outcome, SubgraphCall};
use opweave_kernels::trace::{Attempt, Footprint, Replay, Step};
use opweave_kernels::{Context, Result, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::classes::Classes;
use super::form::{Form, Forms};
use super::journal::{Entry, Exit, Task, Transcript};
use super::news::News;
use super::obstacle::{Obstacle, require};
use crate::plan::chain::can_replace;
use crate::plan::output::settle;
use crate::plan::program::Program;

pub(super) struct Calls<'a> {
    program: &'a Program,
    news: &'a News<'a>,
    pub transcript: &'a Transcript,
    pub classes: &'a Classes,
    pub replay: Replay,
    forms: Forms<'a>,
    /// For each value, the place of its present form.
    of_values: Vec<usize>,
    /// The values that have been made anew and that no form describes, by their positions.
    unique: FxHashMap<usize, Value>,
    /// Likewise the flows.
    flows: FxHashMap<usize, Arc<dyn Flow>>,
    /// For each entry whose inputs have changed, the one of its class that was called in its stead,
    /// or itself.
    leaders: Vec<Option<usize>>,
    /// Recorded anew, by their positions in the transcript.
    steps: FxHashMap<usize, Step>,
}

impl<'a> Calls<'a> {
    pub fn update(
        program: &'a Program,
        news: &'a News<'a>,
        transcript: &'a Transcript,
        classes: &'a Classes,
    ) -> Result<Self, Obstacle> {
        let mut calls = Self {
            program,
            news,
            transcript,
            classes,
            replay: Replay::new(&transcript.snapshot),
            forms: Forms::extending(&classes.forms),
            of_values: classes.of_values.clone(),
            unique: FxHashMap::default(),
            flows: FxHashMap::default(),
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
        match self.forms.get(self.of_values[position]) {
            Form::Unique { is_revised: true, .. } => self.unique[&position].clone(),
            form => form.replace(&self.transcript.journal.values[position]),
        }
    }

    /// Likewise for a flow.
    pub fn flow(&self, position: usize) -> Arc<dyn Flow> {
        self.flows.get(&position).unwrap_or(&self.transcript.journal.flows[position]).clone()
    }

    fn declare_inputs(&mut self) -> Result<(), Obstacle> {
        let (query, positions) = (self.news.query, &self.transcript.journal.inputs);
        let given = query.signature.declare(|input| Ok(self.replay.input(input)?.1));
        let given = given.map_err(|_| Obstacle::Limit)?;
        for (buffer, data) in self.news.readable() {
            self.replay.remember(*buffer, data.clone());
        }
        let Some(checkpoint) = query.resumption.map(|resumption| &resumption.checkpoint) else {
            let mut inputs = positions.iter().zip(given.iter().flatten());
            return inputs.try_for_each(|(&at, value)| self.set(at, value, Obstacle::EmptyInput));
        };
        checkpoint.carried.iter().for_each(|buffer| self.replay.carry(buffer.clone()));
        self.flows.extend(checkpoint.state.flows.iter().cloned().enumerate());
        let mut inputs = positions.iter().zip(&checkpoint.state.values);
        inputs.try_for_each(|(&at, value)| self.set(at, value, Obstacle::NothingNear))
    }

    fn has_changed(&self, entry: &Entry) -> bool {
        let Footprint { round, has_read_data, .. } = entry.footprint;
        entry.inputs.iter().any(|&value| self.of_values[value] != self.classes.of_values[value])
            || (has_read_data && self.news.has_other_data)
            || entry.flow.is_some_and(|flow| self.flows.contains_key(&flow))
            || (self.news.round(round) != round && entry.depends_on_round(self.program))
    }

    fn propagate(&mut self) -> Result<(), Obstacle> {
        let (entries, classes) = (&self.transcript.journal.entries, self.classes);
        let mut called = FxHashMap::<(usize, SmallVec<[usize; 12]>), usize>::default();
        for (index, entry) in entries.iter().enumerate() {
            if !self.has_changed(entry) {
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
        self.news.query.interrupt.check().map_err(|_| Obstacle::Cancelled)?;
        let Transcript { journal, snapshot, .. } = self.transcript;
        let (entry, program) = (&journal.entries[index], self.program);
        let (old, node) = (&entry.footprint, entry.footprint.node);
        let inputs: SmallVec<[Value; 4]> = entry.inputs.iter().map(|&it| self.value(it)).collect();
        let flow = entry.flow.map(|flow| self.flow(flow));
        let kernel = |cx: &mut Context| repeat(entry.task, flow.as_deref(), program, cx, &inputs);
        let (attempt, new) = self.replay.call(old, self.news.round(old.round), kernel);
        require(!self.replay.is_for_one_run(), Obstacle::DependsOnData)?;
        let outputs = self.conclude(attempt, entry)?;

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

    /// The outputs of an attempt, if it has ended as `entry` did.
    fn conclude(
        &mut self,
        attempt: Attempt<Outcome>,
        entry: &Entry,
    ) -> Result<SmallVec<[Value; 1]>, Obstacle> {
        let node = entry.footprint.node;
        match (attempt, entry.exit) {
            (Attempt::Finished(Ok(Outcome::Values(values))), Exit::Returns) => Ok(values),
            (Attempt::Finished(Ok(Outcome::Call(call))), Exit::Enters { block, flow }) => {
                let SubgraphCall { graph, arguments, is_skipped, then } = *call;
                require(graph.id == block && !is_skipped, Obstacle::Branch(node))?;
                self.flows.insert(flow, then.into());
                Ok(arguments.into())
            }
            (Attempt::Needs(new), Exit::Waits(old)) if new.is_like(&old) => Ok(SmallVec::new()),
            (Attempt::Finished(Ok(_)), _) => Err(Obstacle::Branch(node)),
            (Attempt::Finished(Err(_)) | Attempt::Needs(_), _) => Err(Obstacle::Failure(node)),
        }
    }

    fn set(&mut self, position: usize, value: &Value, misfit: Obstacle) -> Result<(), Obstacle> {
        require(can_replace(value, &self.transcript.journal.values[position]), misfit)?;
        let form = Form::of(value, self.replay.buffers()).unwrap_or_else(|| {
            self.unique.insert(position, value.clone());
            Form::Unique { position, is_revised: true }
        });
        self.of_values[position] = self.forms.insert(form);
        Ok(())
    }
}

/// Does a task again. It has a `flow` if it resumes one.
fn repeat(
    task: Task,
    flow: Option<&dyn Flow>,
    program: &Program,
    cx: &mut Context,
    inputs: &[Value],
) -> Result<Outcome> {
    let limits = &program.limits;
    let outcome = cx.charging(&mut limits.allowance(), |cx| match task {
        Task::Call(call) => {
            program.calls[call].kernel.call(cx, &inputs.iter().collect::<SmallVec<[_; 6]>>())
        }
        Task::Resume => flow.expect("the recorder has noted the flow").resume(cx, inputs),
        Task::Settle(wanted) => {
            Ok(Outcome::Values(smallvec![settle(cx, &inputs[0], wanted.on_device, limits)?]))
        }
    })?;
    if let Outcome::Values(values) = &outcome {
        values.iter().flat_map(Value::tensors).try_for_each(|x| limits.check_rank(x.shape()))?;
    }
    Ok(outcome)
}
