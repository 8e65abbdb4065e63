//! The buffers and bind groups in which one job at a time runs.

mod account;
mod bound;
mod flight;
mod growth;
mod job;
mod kept;
mod moment;
mod passes;
mod pool;
mod recycler;
mod sizes;
mod staging;
mod submit;

use opweave_kernels::Result;
use rustc_hash::FxHashMap;

pub(super) use self::account::Account;
use self::account::Share;
use self::flight::Flight;
pub(super) use self::growth::Buckets;
pub(super) use self::job::{Held, Job};
use self::kept::{Kept, missing_buffer};
use self::moment::Moment;
use self::passes::Passes;
use self::pool::Pool;
use self::recycler::Recycler;
use self::sizes::STATUS_SIZE;
pub(super) use self::sizes::Sizes;
pub(super) use self::staging::Results;
use self::staging::Staging;
use self::submit::Submitter;
use super::report::{Meter, Phase};
use super::request::Request;
use crate::gpu::{Buffer, Gpu, Readback, Wait};

/// Memory that so many runs in a row have done without is given back.
pub(super) const PATIENCE: u64 = 100;
/// Less spare memory is not worth giving back.
const TOLERATED_SPARE: u64 = 32 << 20;
const MAX_BUCKETS: usize = 1 << 12;

pub(super) struct Workspace {
    buffers: Buffers,
    outputs: Recycler,
    share: Share,
    now: Moment,
    /// How many runs had begun when it was last used.
    last_run: u64,
    /// And when a good part of its buffers was last needed.
    last_large_run: u64,
}

/// What is given up together, to make room or after a peak.
#[derive(Default)]
struct Buffers {
    passes: Passes,
    pool: Pool,
    staging: Staging,
    /// By hash, the buckets that they have been sized for, each with the run that did so.
    buckets: FxHashMap<u64, u64>,
}

impl Buffers {
    /// Whether `job` belongs to the first run in its bucket that they are used for.
    fn note_bucket(&mut self, job: &Job) -> bool {
        if self.buckets.len() == MAX_BUCKETS {
            self.buckets.clear();
        }
        *self.buckets.entry(job.buckets.hash).or_insert(job.run) == job.run
    }
}

impl Workspace {
    pub fn new(share: Share) -> Self {
        let (buffers, outputs, now, last_run, last_large_run) = Default::default();
        Self { buffers, outputs, share, now, last_run, last_large_run }
    }

    pub fn last_run(&self) -> u64 {
        self.last_run
    }

    /// Whether one of these was its output. Only then can it keep the bind groups that have it.
    pub fn has_made_any(&self, held: &Held) -> bool {
        held.values().any(|buffer| self.outputs.follows(buffer))
    }

    pub fn sizes(&self) -> Sizes {
        let Buffers { pool, staging, .. } = &self.buffers;
        Sizes {
            slots: pool.slots.iter().map(Kept::size).collect(),
            uniforms: pool.uniforms.size(),
            status: pool.status.size(),
            outputs: self.outputs.idle().map(Buffer::size).sum(),
            ..staging.sizes()
        }
    }

    /// Creates the buffers that `job` lacks, whose `least` sizes are given, if the bytes of all
    /// workspaces then satisfy `fits`. After an error it is fit only to be dropped.
    pub async fn prepare(
        &mut self,
        gpu: &Gpu,
        job: &mut Job<'_>,
        least: &Sizes,
        may_spare: bool,
        fits: impl Fn(u64) -> Result<()>,
    ) -> Result<()> {
        self.last_run = job.now;
        self.shrink(gpu, job);
        let is_first_in_bucket = self.buffers.note_bucket(job);
        let roomy =
            (may_spare && is_first_in_bucket).then(|| Sizes::of(gpu, job, job.buckets.growth));
        let mut sizes = roomy.as_ref().unwrap_or(least);
        if self.share.try_set(self.sizes().total_with(sizes), &fits).is_err() {
            (self.buffers, self.outputs, sizes) = (Buffers::default(), Recycler::default(), least);
            self.share.try_set(sizes.total(), &fits)?;
        }
        // Learning that nothing has failed costs a browser a round trip to its GPU process.
        let own = self.sizes();
        if own.total_with(sizes) == own.total() && job.segment.creations.is_empty() {
            return self.reserve(gpu, job, sizes);
        }
        let created = gpu.guarded(|| self.reserve(gpu, job, sizes)).await;
        if created.is_err() {
            job.segment.creations.iter().for_each(|(buffer, _)| drop(job.held.remove(buffer)));
        }
        created
    }

    /// Gives up the buffers if they have long been far larger than needed.
    fn shrink(&mut self, gpu: &Gpu, job: &Job) {
        let spare = self.share.bytes().saturating_sub(TOLERATED_SPARE);
        if spare == 0 || 2 * Sizes::of(gpu, job, job.buckets.growth).total() >= spare {
            self.last_large_run = job.now;
        } else if job.now > self.last_large_run + PATIENCE {
            (self.buffers, self.last_large_run) = (Buffers::default(), job.now);
        }
    }

    fn reserve(&mut self, gpu: &Gpu, job: &mut Job, sizes: &Sizes) -> Result<()> {
        let Buffers { passes, pool, staging, .. } = &mut self.buffers;
        if pool.reserve(gpu, sizes, job.link.generation) {
            *passes = Passes::default();
        }
        let caches = self.outputs.drop_outgrown(job.held.values());
        if !caches.is_empty() {
            *passes = Passes::default();
            pool.forget(caches);
        }
        self.now.advance(job.run);
        passes.start_job(self.now);
        staging.reserve(gpu, sizes);
        pool.forget(self.outputs.start_job(self.now, job.held.values()));
        for &(buffer, size) in &job.segment.creations {
            job.held.insert(buffer, self.outputs.take(gpu, size));
        }
        for &(buffer, input) in &job.segment.outline.extensions {
            let memory = job.held.get(&input).ok_or_else(missing_buffer)?.clone();
            job.held.insert(buffer, memory);
        }
        Ok(())
    }

    /// Submits a job that has been prepared, and waits for all but its last batches.
    pub async fn start(
        &mut self,
        gpu: &Gpu,
        job: &Job<'_>,
        request: &Request<'_>,
        meter: &mut Meter,
    ) -> Result<Flight> {
        let Self { buffers: Buffers { passes, pool, staging, .. }, outputs, .. } = self;
        let submitter = Submitter { gpu, job, passes, pool, staging, outputs, meter };
        let flight = submitter.submit(request).await;
        if flight.is_err() {
            // Some of them may be invalid, and the one for uploads is gone.
            self.buffers = Buffers::default();
        }
        flight
    }

    /// Sends the status word of the job that has just been started on its way to the host.
    pub async fn read_back_status(&mut self, gpu: &Gpu) -> Result<Readback> {
        gpu.read_back(self.buffers.pool.status.get()?, STATUS_SIZE).await
    }

    /// Waits for a job that has been started, if the host needs anything of it.
    pub async fn finish(
        &mut self,
        gpu: &Gpu,
        flight: Flight,
        job: &Job<'_>,
        wait: Wait,
        meter: &mut Meter,
    ) -> Result<Results> {
        meter.enter(Phase::Wait);
        let staging = &mut self.buffers.staging;
        let Some(download) = staging.land(gpu, flight, job, wait).await? else {
            return Ok(Results::default());
        };
        meter.enter(Phase::Readback);
        staging.read(job.segment, download)
    }
}
