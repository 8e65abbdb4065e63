//! Encodes dispatches, ahead of time where they keep coming back.

use std::ops::Range;
use std::sync::Arc;

use opweave_kernels::Result;

use super::moment::Moment;
use crate::gpu::{BoundCommand, Encoded, Encoder, Gpu, Pending, Submission};

/// Encoding takes about as long as a small dispatch runs, and wgpu submits an encoding only once.
/// So while the GPU works on dispatches that it has had before, another thread encodes them for
/// their next time.
#[derive(Default)]
pub(super) struct Passes {
    /// The latest is last.
    recent: Vec<Recent>,
    now: Moment,
}

struct Recent {
    dispatches: Arc<[BoundCommand]>,
    /// The last job that had them.
    job: Moment,
    encoded: Option<Pending<Vec<Encoded>>>,
}

/// The dispatches of a job's first submission, which the GPU works on while the rest are submitted.
const HEAD_START: usize = 10;
/// Those of the last part of a long batch, during which wgpu frees the parts before.
const TAIL: usize = 20;
/// For fewer that were encoded ahead, more submissions cost more than they hide.
const LEAST_IN_PARTS: usize = 96;

impl Passes {
    /// Of one job. The encodings of more would take too much memory.
    pub const MAX_DISPATCHES: usize = 8192;

    pub fn start_job(&mut self, now: Moment) {
        self.now = now;
        let mut total: usize = self.recent.iter().map(|recent| recent.dispatches.len()).sum();
        self.recent.retain(|Recent { dispatches, job, .. }| {
            let has_room = total <= Self::MAX_DISPATCHES;
            total -= dispatches.len();
            job.is_fresh(now) || (has_room && job.may_recur(now))
        });
    }

    /// Lets `dispatches` follow the work in `encoder`, which afterwards takes what follows them.
    /// What is returned has yet to be submitted before that.
    pub fn encode(
        &mut self,
        gpu: &Gpu,
        dispatches: &[BoundCommand],
        encoder: &mut Encoder,
        is_gpu_idle: bool,
    ) -> Result<Vec<Encoded>> {
        let finish = |encoder: &mut Encoder| std::mem::replace(encoder, Encoder::new(gpu)).finish();
        let known = self.recent.iter_mut().find(|recent| *recent.dispatches == *dispatches);
        if let Some(parts) = known.and_then(|known| known.encoded.take()?.wait()) {
            let mut ready = vec![finish(encoder)];
            for (position, part) in parts.into_iter().enumerate() {
                if position > 0 {
                    Submission::new(gpu, ready.drain(..))?;
                }
                ready.push(part);
            }
            return Ok(ready);
        }
        // Growing parts let the GPU work while the rest are encoded.
        let (mut rest, mut part) = (dispatches, HEAD_START);
        while is_gpu_idle && rest.len() > 2 * part {
            encoder.dispatch(&rest[..part]);
            Submission::new(gpu, [finish(encoder)])?;
            (rest, part) = (&rest[part..], 3 * part);
        }
        encoder.dispatch(rest);
        Ok(Vec::new())
    }

    /// Takes dispatches that have just been submitted. They keep their buffers alive for a while.
    pub fn look_ahead(&mut self, gpu: &Gpu, dispatches: Vec<BoundCommand>) {
        if dispatches.len() <= HEAD_START {
            return;
        }
        let known = self.recent.extract_if(.., |recent| *recent.dispatches == *dispatches).next();
        let encoded = known.as_ref().map(|known| encode_ahead(gpu, known.dispatches.clone()));
        let dispatches = known.map_or_else(|| dispatches.into(), |known| known.dispatches);
        self.recent.push(Recent { dispatches, job: self.now, encoded });
    }
}

fn encode_ahead(gpu: &Gpu, dispatches: Arc<[BoundCommand]>) -> Pending<Vec<Encoded>> {
    let cuts = match dispatches.len() {
        count @ ..LEAST_IN_PARTS => vec![0, count],
        count => vec![0, HEAD_START, count - TAIL, count],
    };
    let parts: Vec<_> = cuts.windows(2).map(|cut| (Encoder::new(gpu), cut[0]..cut[1])).collect();
    Pending::start(move || {
        let encode = |(mut encoder, part): (Encoder, Range<usize>)| {
            encoder.dispatch(&dispatches[part]);
            encoder.finish()
        };
        parts.into_iter().map(encode).collect()
    })
}
