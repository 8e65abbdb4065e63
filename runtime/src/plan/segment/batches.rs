//! Cuts a segment into submissions of bounded work.
//!
//! Only a few are in flight at once. That bounds what the driver holds, how long a cancelled run
//! goes on, and how long another run waits behind it.

use std::ops::Range;

use opweave_kernels::trace::{Binding, BufferSpec, Launch};
use opweave_kernels::{BufferId, DataType, Source};

use crate::plan::settings::Settings;

/// A driver keeps memory for each dispatch in flight.
const MAX_DISPATCHES: usize = 2048;
/// A batch errs far on the safe side, and each part of a dispatch ends with idle compute units.
const BATCHES_PER_PART: u64 = 2;
/// Most GPUs take 16 to 64 times as long for an operation in `float64`.
const DOUBLE_COST: u64 = 16;
/// About how many operations a GPU does in the time that it moves a byte.
pub(crate) const OPERATIONS_PER_BYTE: u64 = 8;

/// The bytes of the tensors that a launch reads and writes. A gather reads only some of them.
pub(crate) fn bytes(launch: &Launch, buffers: &[BufferSpec]) -> u64 {
    let size = |binding: &Binding| match binding {
        Binding::Write(buffer) | Binding::Read(Source::Device(buffer)) => {
            let contents = &buffers[buffer.index()];
            contents.dtype.size_in_bytes(contents.elements)
        }
        Binding::Read(Source::Host(data)) => Some(data.bytes().len()),
        Binding::Read(Source::Packed(packed)) => packed.size_in_bytes(),
        Binding::Read(Source::Index) | Binding::Status => None,
    };
    launch.bindings.iter().filter_map(size).map(|size| size as u64).sum()
}

/// An estimate, in operations.
pub(super) fn work(launch: &Launch, buffers: &[BufferSpec]) -> u64 {
    let is_double = |buffer: BufferId| buffers[buffer.index()].dtype == DataType::Float64;
    let has_doubles = launch.bindings.iter().filter_map(Binding::written).any(is_double);
    let operations = launch.operations.saturating_mul(if has_doubles { DOUBLE_COST } else { 1 });
    operations.saturating_add(OPERATIONS_PER_BYTE * bytes(launch, buffers))
}

/// The `launches`, with each that might outlast a watchdog in parts.
pub(crate) fn split(
    launches: Vec<Launch>,
    buffers: &[BufferSpec],
    settings: &Settings,
) -> Vec<Launch> {
    let parts = |launch: &Launch| {
        // Fewer workgroups than compute units end no sooner.
        let most = launch.workgroups() / settings.capabilities.compute_units as u32;
        let wanted = work(launch, buffers) / settings.batch_work / BATCHES_PER_PART;
        // Each repetition needs all of the one before.
        let may_split = launch.shader.is_trusted() && launch.counter.is_none();
        if may_split { wanted.min(most.into()) as u32 } else { 1 }
    };
    if !settings.has_watchdog || launches.iter().all(|launch| parts(launch) <= 1) {
        return launches;
    }
    launches.iter().flat_map(|launch| launch.parts(parts(launch).max(1))).collect()
}

/// Takes the work and the dispatches of each command. Gives ranges of commands whose work is at
/// most `most`, unless they are a single one.
pub(super) fn cut(
    commands: impl IntoIterator<Item = (u64, usize)>,
    most: u64,
) -> Vec<Range<usize>> {
    let (mut batches, mut open, mut sum, mut count) = (Vec::new(), 0..0, 0_u64, 0);
    for (work, dispatches) in commands {
        (sum, count) = (sum.saturating_add(work), count + dispatches);
        if !open.is_empty() && (sum > most || count > MAX_DISPATCHES) {
            batches.push(open.clone());
            (open.start, sum, count) = (open.end, work, dispatches);
        }
        open.end += 1;
    }
    batches.push(open);
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_ends_before_its_work_is_too_much() {
        assert_eq!(cut([4, 6, 1, 30, 0, 10].map(|work| (work, 1)), 10), [0..2, 2..3, 3..4, 4..6]);
    }

    #[test]
    fn light_dispatches_are_counted() {
        let batches = cut(vec![(0, 1); 2 * MAX_DISPATCHES + 1], 10);
        let lengths: Vec<_> = batches.iter().map(Range::len).collect();
        assert_eq!(lengths, [MAX_DISPATCHES, MAX_DISPATCHES, 1]);
    }

    #[test]
    fn a_segment_that_only_downloads_has_one_batch() {
        assert!(matches!(&cut([], 10)[..], [only] if only.is_empty()));
    }
}
