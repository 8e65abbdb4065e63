//! Drops unused steps, and merges maps into their neighbours.
//!
//! A value can stay in registers when one function reads all of it, in the order it was written.
//! In order of preference, a map is then computed inside the map that reads it, as the epilogue of
//! the dispatch that feeds it, or inside the streamed input that reads it.

use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Pages;
use super::Target;
use super::fused::{Fused, map_invocation};
use super::rounding::{round_observed, skip_store};
use crate::ir::{
    Action, Appending, BufferId, BufferSpec, Formula, Invocation, Port, Register, Role, Source,
    Step, Work,
};

/// Bounds a fused function, and with it the time to compile its shader.
const MAX_INSTRUCTIONS: usize = 128;

/// Who reads a buffer.
#[derive(Clone, Copy, PartialEq)]
enum Readers {
    Nobody,
    /// One function of one step, which reads it whole and in order.
    Sole {
        step: usize,
        port: usize,
    },
    Others,
}

/// What becomes of a step.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Unused,
    Dispatched,
    /// A map that is computed where it is read.
    Inlined,
    /// A map that is the epilogue of this step, which is dispatched in the map's place.
    Follows(usize),
    /// A dispatch that has moved to the place of its epilogue.
    Moved,
}

/// Tells sources apart without counting references to them.
#[derive(Clone, Copy, PartialEq)]
enum Storage {
    None,
    Device(BufferId),
    Address(usize),
}

impl Storage {
    fn of(source: &Source) -> Self {
        match source {
            Source::Index => Self::None,
            Source::Device(buffer) => Self::Device(*buffer),
            Source::Host(data) => Self::Address(Arc::as_ptr(data).addr()),
            Source::Packed(packed) => Self::Address(Arc::as_ptr(packed).addr()),
        }
    }
}

/// What a step and the maps merged into it need of a shader.
#[derive(Clone, Default)]
struct Cost {
    /// Each with its pages.
    sources: SmallVec<[(Storage, usize); 8]>,
    outputs: usize,
    output_pages: usize,
    has_checks: bool,
    instructions: usize,
}

impl Cost {
    fn add_formula(&mut self, formula: &Formula, pages: Pages) {
        for leaf in &formula.leaves {
            self.add_source((Storage::of(&leaf.source), pages.of(&leaf.source)));
        }
        self.has_checks |= formula.has_checks();
        self.instructions += formula.instructions.len();
    }

    fn add_source(&mut self, source: (Storage, usize)) {
        if source.0 != Storage::None && !self.sources.contains(&source) {
            self.sources.push(source);
        }
    }

    /// The cost of `self` and `other` in one shader, without the buffer `between` them.
    fn joined(&self, other: &Self, between: BufferId, bindings: usize) -> Option<Self> {
        let mut sum = self.clone();
        other.sources.iter().for_each(|&source| sum.add_source(source));
        let position = sum.sources.iter().position(|it| it.0 == Storage::Device(between))?;
        let (_, saved) = sum.sources.remove(position);
        sum.outputs += other.outputs - 1;
        sum.output_pages = sum.output_pages + other.output_pages - saved;
        sum.has_checks |= other.has_checks;
        sum.instructions += other.instructions;
        let read: usize = sum.sources.iter().map(|&(_, pages)| pages).sum();
        let needed = read + sum.output_pages + usize::from(sum.has_checks);
        (needed <= bindings && sum.instructions <= MAX_INSTRUCTIONS).then_some(sum)
    }
}

/// Fuses the steps of one stretch of a trace.
pub(crate) struct Fuser<'a> {
    steps: Vec<Step>,
    buffers: &'a [BufferSpec],
    pages: Pages<'a>,
    /// For each buffer that these steps write, its slot in `readers` and `writers`.
    slots: FxHashMap<BufferId, usize>,
    /// The most bindings of a fused shader: 0 keeps every step apart.
    bindings: usize,
    readers: Vec<Readers>,
    writers: Vec<Option<usize>>,
    fates: Vec<Fate>,
    costs: Vec<Cost>,
}

impl<'a> Fuser<'a> {
    pub fn new(steps: Vec<Step>, target: Target<'a>, bindings: usize) -> Self {
        let mut slots = FxHashMap::with_capacity_and_hasher(steps.len(), FxBuildHasher);
        for output in steps.iter().flat_map(Step::outputs) {
            let next = slots.len();
            slots.entry(output).or_insert(next);
        }
        let count = slots.len();
        Self {
            readers: vec![Readers::Nobody; count],
            writers: vec![None; count],
            fates: vec![Fate::Unused; steps.len()],
            costs: vec![Cost::default(); steps.len()],
            steps,
            buffers: target.buffers,
            pages: target.pages(),
            slots,
            bindings,
        }
    }

    /// The dispatches that leave `results` in memory, in order.
    pub fn fuse(mut self, results: &[BufferId]) -> Vec<Fused> {
        for &slot in results.iter().filter_map(|result| self.slots.get(result)) {
            self.readers[slot] = Readers::Others;
        }
        (0..self.steps.len()).rev().for_each(|step| self.visit(step));
        (0..self.steps.len()).for_each(|step| self.follow_producer(step));
        (0..self.steps.len()).for_each(|step| self.stream_into_reader(step));
        let dispatches = (0..self.steps.len()).filter_map(|step| self.assemble(step)).collect();
        let is_read_once = |buffer| matches!(self.readers[self.slot(buffer)], Readers::Sole { .. });
        super::prologue::merge(dispatches, is_read_once, self.pages, self.bindings)
    }

    fn slot(&self, buffer: BufferId) -> usize {
        self.slots[&buffer]
    }

    /// The table slot of a buffer that one of these steps writes.
    fn pending(&self, source: &Source) -> Option<usize> {
        match source {
            Source::Device(buffer) => self.slots.get(buffer).copied(),
            _ => None,
        }
    }

    /// Decides whether a step is needed and whether it joins the map that reads it.
    /// Every later step has been visited.
    fn visit(&mut self, step: usize) {
        let mut cost = Cost::default();
        let mut reads = SmallVec::<[(usize, Readers); 8]>::new();
        let mut fate = Fate::Dispatched;
        let mut owner = step;
        match &self.steps[step].work {
            Work::Map { formula, output } => {
                let slot = self.slot(*output);
                if self.readers[slot] == Readers::Nobody {
                    return;
                }
                if formula.dtype() != self.buffers[output.index()].dtype {
                    // Its readers want its bits as another type, which no register holds.
                    self.readers[slot] = Readers::Others;
                }
                self.writers[slot].get_or_insert(step);
                (cost.outputs, cost.output_pages) = (1, self.pages.of_buffer(*output));
                cost.add_formula(formula, self.pages);
                if let Readers::Sole { step: reader, .. } = self.readers[slot]
                    && let Work::Map { .. } = self.steps[reader].work
                    && let Some(sum) = self.costs[reader].joined(&cost, *output, self.bindings)
                {
                    (fate, owner, cost) = (Fate::Inlined, reader, sum);
                }
                reads.extend(self.reads(formula, Readers::Sole { step: owner, port: 0 }));
            }
            Work::Invoke(invocation) => {
                let is_unread = |(output, _)| self.readers[self.slot(output)] == Readers::Nobody;
                if invocation.outputs().all(is_unread) && !self.vouches_for_next(step) {
                    return;
                }
                for (output, in_place) in invocation.outputs() {
                    let slot = self.slot(output);
                    self.writers[slot].get_or_insert(step);
                    cost.outputs += 1;
                    cost.output_pages += self.pages.of_buffer(output);
                    reads.extend(in_place.then_some((slot, Readers::Others)));
                }
                for (position, port) in invocation.ports.iter().enumerate() {
                    cost.add_formula(&port.formula, self.pages);
                    let reader = match port.role {
                        Role::Input { streamed: true } => Readers::Sole { step, port: position },
                        _ => Readers::Others,
                    };
                    reads.extend(self.reads(&port.formula, reader));
                }
            }
        }
        self.fates[step] = fate;
        self.costs[owner] = cost;
        for (slot, reader) in reads {
            let readers = &mut self.readers[slot];
            let is_first = *readers == Readers::Nobody || *readers == reader;
            *readers = if is_first { reader } else { Readers::Others };
        }
    }

    /// An append tests its assumption for the next one of its node too, which may be needed alone.
    fn vouches_for_next(&self, step: usize) -> bool {
        let [own, next, ..] = &self.steps[step..] else { return false };
        own.outputs().any(|output| self.buffers[output.index()].headroom.is_some())
            && own.formulas().any(Formula::has_checks)
            && next.node == own.node
            && self.fates[step + 1] != Fate::Unused
    }

    /// The pending buffers that `formula` reads: as `reader` if whole and in order.
    fn reads(&self, formula: &Formula, reader: Readers) -> impl Iterator<Item = (usize, Readers)> {
        formula.instructions.iter().filter_map(move |instruction| {
            let (Action::Load { leaf } | Action::Gather { leaf, .. }) = instruction.action else {
                return None;
            };
            let leaf = &formula.leaves[usize::from(leaf)];
            let Source::Device(id) = leaf.source else { return None };
            let (&slot, buffer) = (self.slots.get(&id)?, &self.buffers[id.index()]);
            let in_order = matches!(instruction.action, Action::Load { .. })
                && leaf.dtype == buffer.dtype
                && leaf.access.is_identity(buffer.elements);
            Some((slot, if in_order { reader } else { Readers::Others }))
        })
    }

    fn dispatched_map_output(&self, step: usize) -> Option<BufferId> {
        match self.steps[step].work {
            Work::Map { output, .. } if self.fates[step] == Fate::Dispatched => Some(output),
            _ => None,
        }
    }

    /// Makes a map the epilogue of the last dispatch whose only output it alone reads.
    fn follow_producer(&mut self, map: usize) {
        if self.dispatched_map_output(map).is_none() {
            return;
        }
        let producers = self.costs[map].sources.iter().filter_map(|&(source, _)| {
            let Storage::Device(buffer) = source else { return None };
            let slot = self.pending(&Source::Device(buffer))?;
            let producer = self.writers[slot]?;
            let Work::Invoke(invocation) = &self.steps[producer].work else { return None };
            let (output, in_place) = invocation.outputs().next()?;
            let is_sole = self.readers[slot] == Readers::Sole { step: map, port: 0 };
            (is_sole && !in_place && self.costs[producer].outputs == 1)
                .then_some((producer, output))
        });
        if let Some((producer, between)) = producers.max()
            && let Some(sum) = self.costs[producer].joined(&self.costs[map], between, self.bindings)
        {
            self.costs[producer] = sum;
            self.fates[producer] = Fate::Moved;
            self.fates[map] = Fate::Follows(producer);
        }
    }

    fn stream_into_reader(&mut self, map: usize) {
        if let Some(output) = self.dispatched_map_output(map)
            && let Readers::Sole { step: reader, .. } = self.readers[self.slot(output)]
            && let Work::Invoke(_) = self.steps[reader].work
            && !self.steps[reader].outputs().any(|written| self.reads_memory_of(map, written))
            && let Some(sum) = self.costs[reader].joined(&self.costs[map], output, self.bindings)
        {
            self.costs[reader] = sum;
            self.fates[map] = Fate::Inlined;
        }
    }

    /// No dispatch may bind one buffer for both reading and writing.
    fn reads_memory_of(&self, map: usize, written: BufferId) -> bool {
        let Appending::Extends(input) = self.buffers[written.index()].appending else {
            return false;
        };
        self.costs[map].sources.iter().any(|&(source, _)| source == Storage::Device(input))
    }

    /// The dispatch that stands in the place of `step`.
    fn assemble(&mut self, step: usize) -> Option<Fused> {
        let main = match self.fates[step] {
            Fate::Dispatched => step,
            Fate::Follows(producer) => producer,
            Fate::Unused | Fate::Inlined | Fate::Moved => return None,
        };
        let mut steps = SmallVec::from_slice(&[main, step]);
        let mut invocation = match &mut self.steps[main].work {
            Work::Invoke(invocation) => {
                std::mem::replace(invocation, Invocation::new(invocation.template))
            }
            Work::Map { formula, output } => {
                let elements = self.buffers[output.index()].elements;
                map_invocation(std::mem::take(formula), *output, elements)
            }
        };
        for port in &mut invocation.ports {
            self.complete(port, (main != step).then_some(step), &mut steps);
        }
        steps.sort_unstable();
        steps.dedup();
        let mut nodes: SmallVec<_> = steps.iter().map(|&step| self.steps[step].node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        Some(Fused { invocation, steps, nodes, copied_parts: 0 })
    }

    /// Puts the maps that were merged into a port into its formula.
    fn complete(&self, port: &mut Port, epilogue: Option<usize>, steps: &mut SmallVec<[usize; 8]>) {
        let mut splicer = Splicer { fuser: self, values: SmallVec::new(), steps };
        let mut whole = Formula::default();
        let result = match (&mut port.role, epilogue.map(|map| &self.steps[map].work)) {
            (Role::Output { buffer, .. }, Some(Work::Map { formula, output })) => {
                let argument = splicer.append(&mut whole, &port.formula);
                splicer.values.push((self.slot(*buffer), skip_store(&mut whole, argument)));
                *buffer = *output;
                splicer.append(&mut whole, formula)
            }
            _ if port.formula.leaves.iter().any(|leaf| self.inlined(&leaf.source).is_some()) => {
                splicer.append(&mut whole, &port.formula)
            }
            _ => return,
        };
        round_observed(&mut whole);
        port.formula = Formula { result, ..whole };
    }

    /// The step and formula of the inlined map that computes `source`.
    fn inlined(&self, source: &Source) -> Option<(usize, &Formula)> {
        let writer = self.writers[self.pending(source)?]?;
        match &self.steps[writer].work {
            Work::Map { formula, .. } if self.fates[writer] == Fate::Inlined => {
                Some((writer, formula))
            }
            _ => None,
        }
    }
}

/// Joins formulas, replacing each read of an inlined map by that map's own instructions.
struct Splicer<'a> {
    fuser: &'a Fuser<'a>,
    /// The table slots of the buffers whose values are in registers.
    values: SmallVec<[(usize, Register); 8]>,
    steps: &'a mut SmallVec<[usize; 8]>,
}

impl Splicer<'_> {
    fn append(&mut self, whole: &mut Formula, part: &Formula) -> Register {
        whole.append(part, |whole, leaf, shift| {
            let value = if shift.is_none() { self.value_of(whole, &leaf.source) } else { None };
            value.unwrap_or_else(|| whole.push_leaf(leaf.clone(), shift))
        })
    }

    fn value_of(&mut self, whole: &mut Formula, source: &Source) -> Option<Register> {
        let slot = self.fuser.pending(source)?;
        if let Some(&(_, register)) = self.values.iter().find(|&&(known, _)| known == slot) {
            return Some(register);
        }
        let (step, formula) = self.fuser.inlined(source)?;
        let result = self.append(whole, formula);
        let register = skip_store(whole, result);
        self.steps.push(step);
        self.values.push((slot, register));
        Some(register)
    }
}
