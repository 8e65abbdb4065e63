//! All that a session has on its device.

use std::sync::atomic::AtomicU64;

use opweave_kernels::{ErrorKind, Result};

use super::link::{Link, Linker};
use super::request::Request;
use super::weights::Retention;
use super::workspace::{Job, Sizes, Workspace};
use super::workspaces::{Seat, Workspaces};
use crate::gpu::{Buffer, Device};

pub(super) struct Resources {
    pub device: Device,
    /// Before the linker, which frees pipelines only once the workspaces have let go of them.
    workspaces: Workspaces,
    pub linker: Linker,
    /// How many runs have begun. It is the clock by which memory grows stale.
    pub runs: AtomicU64,
}

impl Resources {
    pub fn new(device: Device) -> Self {
        let (workspaces, runs) = Default::default();
        Self { workspaces, linker: Linker::new(device.clone()), device, runs }
    }

    /// A workspace with the buffers for `job`, within the limit on GPU memory.
    ///
    /// What other runs take never makes it fail: it then waits for them, and runs alone.
    pub async fn provide(
        &self,
        job: &mut Job<'_>,
        request: &Request<'_>,
    ) -> Result<(Seat<'_>, Workspace)> {
        let (gpu, limits) = (self.device.gpu(), &request.planner.program.limits);
        let held: u64 = job.held.values().map(Buffer::size).sum();
        let fits = |bytes| limits.check_gpu_bytes(self.linker.weights.bytes() + held + bytes);
        let least = Sizes::least(gpu, job);
        let link = job.link;
        let make_room = || {
            fits(least.total()).or_else(|_| {
                self.shed(Retention::NONE, Some(link));
                fits(least.total())
            })
        };
        make_room()?;

        let mut is_alone = false;
        loop {
            let seat = self.workspaces.enter(request.wait, request.interrupt).await?;
            if is_alone {
                // The runs that it has waited for may have uploaded slices.
                make_room()?;
            }
            let mut workspace = seat.take(|workspace| workspace.has_made_any(job.held));
            match workspace.prepare(gpu, job, &least, !is_alone, fits).await {
                Ok(()) => return Ok((seat, workspace)),
                Err(error) if error.kind() == ErrorKind::OutOfMemory && !is_alone => {}
                Err(error) => return Err(error),
            }
            drop((workspace, seat));
            self.workspaces.narrow();
            self.shed(Retention::FRUGAL, Some(link));
            is_alone = true;
        }
    }

    /// Frees all that the next run can make again at little cost.
    pub fn release(&self) {
        self.workspaces.empty();
        self.shed(Retention::FRUGAL, None);
    }

    fn shed(&self, retention: Retention, in_use: Option<&Link>) {
        self.linker.weights.shed(retention, in_use.map_or(&[], |link| &link.weights));
        self.linker.prune();
        // wgpu frees what has been dropped when it is next polled.
        drop(self.device.gpu().probe());
    }
}
