//! Hands a job to the GPU batch by batch.

use std::collections::VecDeque;
use std::ops::Range;

use opweave_kernels::Result;

use super::flight::Flight;
use super::job::Job;
use super::passes::Passes;
use super::pool::Pool;
use super::recycler::Recycler;
use super::staging::Staging;
use crate::execute::report::{Meter, Phase};
use crate::execute::request::Request;
use crate::gpu::{BoundCommand, Buffer, Encoded, Encoder, Gpu, Submission};

/// Of one job. More would only lengthen the wait of a run that is cancelled, or that comes next.
const BATCHES_IN_FLIGHT: usize = 3;

pub(super) struct Submitter<'a> {
    pub gpu: &'a Gpu,
    pub job: &'a Job<'a>,
    pub passes: &'a mut Passes,
    pub pool: &'a mut Pool,
    pub staging: &'a mut Staging,
    pub outputs: &'a Recycler,
    pub meter: &'a mut Meter,
}

/// How far a job has got.
#[derive(Default)]
struct Progress {
    /// What the first batch copies the job's data from.
    upload: Option<Buffer>,
    in_flight: VecDeque<Submission>,
    /// The batches that are worth encoding ahead for their next time.
    recurring: Vec<Vec<BoundCommand>>,
}

impl Submitter<'_> {
    /// Submits the whole job, and waits for all but its last few batches.
    pub async fn submit(mut self, request: &Request<'_>) -> Result<Flight> {
        let mut progress = Progress::default();
        let flight = self.submit_batches(&mut progress, request).await;
        if flight.is_ok() {
            progress.recurring.into_iter().for_each(|it| self.passes.look_ahead(self.gpu, it));
        } else if let Some(mut last) = progress.in_flight.pop_back() {
            // A software driver crashes if the process ends while it works.
            drop(last.finished(self.gpu, request.wait).await);
        }
        flight
    }

    async fn submit_batches(
        &mut self,
        progress: &mut Progress,
        request: &Request<'_>,
    ) -> Result<Flight> {
        let (gpu, job) = (self.gpu, self.job);
        self.meter.enter(Phase::Upload);
        #[cfg(not(target_family = "wasm"))]
        Staging::bypass(gpu, job, self.pool, request.wait).await?;
        let (last, earlier) = job.segment.outline.batches.split_last().expect("there is a batch");
        for batch in earlier {
            let submit = || {
                let (encoded, encoder) = self.encode(batch.clone(), progress)?;
                Submission::new(gpu, encoded.into_iter().chain([encoder.finish()]))
            };
            let submission = gpu.guarded(submit).await?;
            progress.in_flight.push_back(submission);
            if progress.in_flight.len() == BATCHES_IN_FLIGHT
                && let Some(mut oldest) = progress.in_flight.pop_front()
            {
                self.meter.enter(Phase::Wait);
                oldest.finished(gpu, request.wait).await?;
                request.interrupt.check()?;
            }
        }
        let submit = || {
            let (encoded, mut encoder) = self.encode(last.clone(), progress)?;
            let download = self.staging.fetch(job, self.pool, &mut encoder)?;
            let submission = Submission::new(gpu, encoded.into_iter().chain([encoder.finish()]))?;
            let upload = progress.upload.take().expect("the first batch has sent the data");
            Ok(Flight::new(submission, upload, download))
        };
        gpu.guarded(submit).await
    }

    /// Gives what is ready to be submitted, and an encoder with what follows that.
    fn encode(
        &mut self,
        batch: Range<usize>,
        progress: &mut Progress,
    ) -> Result<(Vec<Encoded>, Encoder)> {
        let (gpu, job, is_first) = (self.gpu, self.job, batch.start == 0);
        let outline = &job.segment.outline;
        let mut encoder = Encoder::new(gpu);
        if is_first {
            progress.upload = Some(self.staging.send(gpu, job, self.pool, &mut encoder)?);
            if outline.has_checks {
                encoder.clear(self.pool.status.get()?);
            }
        }

        self.meter.enter(Phase::Encode);
        let (dispatches, are_kept) = self.pool.bind(gpu, batch.clone(), job, self.outputs)?;
        let may_recur = are_kept && job.segment.dispatches() <= Passes::MAX_DISPATCHES;
        if let Some(timer) = job.timer {
            let mut rest = &dispatches[..];
            for position in batch {
                let count = outline.commands[position].repetitions(&job.segment.uniforms);
                timer.encode(&mut encoder, position, &rest[..count]);
                rest = &rest[count..];
            }
            // The proof stays out of the times.
            encoder.dispatch(&[]);
            return Ok((Vec::new(), encoder));
        }
        let encoded = self.passes.encode(gpu, &dispatches, &mut encoder, is_first)?;
        progress.recurring.extend(may_recur.then_some(dispatches));
        Ok((encoded, encoder))
    }
}
