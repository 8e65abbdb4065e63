//! Which call of a trace took and made which values, so that some calls can be made again.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::Source;
use crate::record::Value;
use crate::tracing::{Footprint, Trace};

/// The number of a value in a [`Journal`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Note(pub(super) u32);

/// The calls of one trace, in order. They are numbered from 0.
#[derive(Default)]
pub struct Journal {
    pub(super) values: Vec<Value>,
    pub(super) entries: Vec<Entry>,
    /// The tensors that the run is given, in order.
    pub(super) inputs: Vec<Note>,
}

pub(super) struct Entry {
    /// Calls of one kind compute the same function.
    pub kind: Option<u32>,
    pub inputs: SmallVec<[Note; 4]>,
    /// Among the journal's values.
    pub outputs: Range<usize>,
    pub call: Footprint,
}

impl Journal {
    /// Notes a value that is the same in every run.
    pub fn constant(&mut self, value: &Value) -> Note {
        self.values.push(value.clone());
        Note(self.values.len() as u32 - 1)
    }

    /// Notes the next tensor that the run is given.
    pub fn input(&mut self, value: &Value) -> Note {
        let note = self.constant(value);
        self.inputs.push(note);
        note
    }

    /// Notes the call that `trace` attempted last, and gives a note for each of its outputs.
    pub fn call(
        &mut self,
        trace: &Trace,
        kind: Option<u32>,
        inputs: SmallVec<[Note; 4]>,
        outputs: &[Value],
    ) -> impl Iterator<Item = Note> + use<> {
        let first = self.values.len();
        self.values.extend_from_slice(outputs);
        let outputs = first..self.values.len();
        let call = trace.last_call.clone();
        self.entries.push(Entry { kind, inputs, outputs: outputs.clone(), call });
        outputs.map(|index| Note(index as u32))
    }

    pub(super) fn value(&self, note: Note) -> &Value {
        &self.values[note.0 as usize]
    }

    /// Whether every value has a form.
    pub(super) fn is_plain(&self) -> bool {
        self.values.iter().all(|value| match value {
            Value::None => true,
            Value::Tensor(tensor) => !matches!(tensor.source, Source::Packed(_)),
            Value::Sequence(_) => false,
        })
    }
}
