//! The bytes of a workspace's buffers. The same figures are held against the limit, and allocated.

use opweave_kernels::padded_size;

use super::growth::Growth;
use super::job::Job;
use super::recycler::Recycler;
use crate::gpu::{Gpu, PROOF_SIZE};

/// The word of the checks, padded.
pub(super) const STATUS_SIZE: u64 = 16;
/// A buffer of downloads starts with the proof and the status.
pub(super) const HEADER_SIZE: u64 = PROOF_SIZE + STATUS_SIZE;

#[derive(Clone, Default)]
pub(crate) struct Sizes {
    pub(super) slots: Vec<u64>,
    pub(super) uniforms: u64,
    pub(super) status: u64,
    /// Of the held buffers that are to be created, or that wait to be used again.
    pub(super) outputs: u64,
    pub(super) upload: u64,
    /// For the next job, while one that is not waited for has the first.
    pub(super) second_upload: u64,
    pub(super) download: u64,
}

impl Sizes {
    /// What `job` cannot do without.
    pub fn least(gpu: &Gpu, job: &Job) -> Self {
        Self::of(gpu, job, Growth::NONE)
    }

    pub(super) fn of(gpu: &Gpu, job: &Job, growth: Growth) -> Self {
        let segment = job.segment;
        let slot = |size: u64| {
            let whole_pages = size.max(1).next_multiple_of(gpu.capabilities.binding_size);
            growth.capacity(size).min(whole_pages)
        };
        let uniforms = segment.uniforms.len() as u64;
        let staged = |(_, size)| growth.capacity(size).min(job.largest_staged(gpu));
        let upload = segment.upload_places().map(staged).sum::<u64>() + growth.capacity(uniforms);
        let received = segment.downloads.iter().map(|it| padded_size(it.dtype, it.elements));
        let download = HEADER_SIZE + received.map(|size| growth.capacity(size)).sum::<u64>();
        let (second_upload, download) =
            if job.reports_back() { (0, download) } else { (upload, 0) };
        Self {
            slots: segment.slot_sizes().into_iter().map(slot).collect(),
            uniforms: uniforms.max(16).next_power_of_two(),
            status: STATUS_SIZE,
            outputs: segment.creations.iter().map(|&(_, size)| Recycler::capacity(size)).sum(),
            upload,
            second_upload,
            download,
        }
    }

    /// What a workspace of these sizes takes once it also has the `needed` ones.
    pub(super) fn total_with(&self, needed: &Self) -> u64 {
        let slot = |sizes: &Self, slot: usize| sizes.slots.get(slot).copied().unwrap_or(0);
        let slots = 0..self.slots.len().max(needed.slots.len());
        let kept = |sizes: &Self| {
            [sizes.uniforms, sizes.status, sizes.upload, sizes.second_upload, sizes.download]
        };
        let others = kept(self).into_iter().zip(kept(needed));
        let pairs = slots.map(|number| (slot(self, number), slot(needed, number))).chain(others);
        pairs.map(|(own, needed)| own.max(needed)).sum::<u64>() + self.outputs + needed.outputs
    }

    /// Of the buffers that shaders bind.
    pub fn pool(&self) -> u64 {
        self.slots.iter().sum::<u64>() + self.uniforms + self.status + self.outputs
    }

    pub fn staging(&self) -> u64 {
        self.upload + self.second_upload + self.download
    }

    pub fn total(&self) -> u64 {
        self.pool() + self.staging()
    }
}
