//! An open wgpu device: what it can do, and how its errors are caught.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use opweave_kernels::{Capabilities, Choices, Error, Prices, Result, Tier, error};

use super::adapter::Adapter;
#[cfg(not(target_family = "wasm"))]
use super::disk::Store;
use super::proof::Proof;
use super::statistics::Counters;

pub(crate) struct Gpu {
    pub(super) raw: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) adapter: Adapter,
    pub capabilities: Capabilities,
    /// What the offset of each dispatch's uniforms is a multiple of.
    pub uniform_alignment: usize,
    /// Likewise, of a storage binding.
    pub storage_alignment: usize,
    pub(super) counters: Arc<Counters>,
    /// A browser needs none: it reports the loss of a device itself.
    pub(super) proof: Option<Arc<Proof>>,
    /// Where what is learnt of the adapter is kept. Without one, nothing is measured either.
    #[cfg(not(target_family = "wasm"))]
    pub store: Option<Store>,
    /// Why the device was lost.
    lost: Arc<OnceLock<String>>,
}

impl Gpu {
    pub(super) fn new(raw: wgpu::Device, queue: wgpu::Queue, adapter: Adapter, tier: Tier) -> Self {
        /// More would only lengthen shaders.
        const MAX_BINDINGS: u32 = 16;

        let limits = raw.limits();
        let largest = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        let storage_alignment = limits.min_storage_buffer_offset_alignment.max(32) as usize;
        let capabilities = Capabilities {
            tier,
            storage_buffers: limits.max_storage_buffers_per_shader_stage.min(MAX_BINDINGS) as usize,
            workgroup_memory: limits.max_compute_workgroup_storage_size as usize,
            // The pages of a buffer that was made elsewhere are bound at offsets.
            binding_size: largest - largest % storage_alignment as u64,
            compute_units: adapter.compute_units(),
            prices: Prices::FITTED,
            choices: Choices::Cheapest,
            features: super::features::granted(adapter.features().capped(tier), raw.features()),
            float16_products: false,
            guards_writes: false,
        };
        let uniform_alignment = limits.min_uniform_buffer_offset_alignment.max(16) as usize;
        let proof = (!cfg!(target_family = "wasm")).then(|| Arc::new(Proof::new(&raw, &queue)));
        let (counters, lost) = Default::default();
        Self {
            raw,
            queue,
            adapter,
            capabilities,
            uniform_alignment,
            storage_alignment,
            counters,
            proof,
            #[cfg(not(target_family = "wasm"))]
            store: None,
            lost,
        }
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn with_store(self, settings: &super::disk::Settings) -> Self {
        Self { store: settings.open(&self.raw.adapter_info()), ..self }
    }

    /// Takes over the callbacks of a device that nobody else has.
    pub(super) fn listen(&self) {
        let lost = self.lost.clone();
        self.raw.set_device_lost_callback(move |reason, message| {
            drop(lost.set(if message.is_empty() { format!("{reason:?}") } else { message }));
        });
        // wgpu's own handler panics. The calls that can fail report their errors themselves.
        self.raw.on_uncaptured_error(Arc::new(|error| tracing::error!("{error}")));
    }

    /// Whether the host can write to the buffers that shaders bind, at no cost to those.
    pub fn shares_memory(&self) -> bool {
        self.adapter.shares_memory()
            && self.raw.features().contains(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS)
    }

    #[cfg(feature = "wgpu-31")]
    pub fn handles(&self) -> (&wgpu::Device, &wgpu::Queue) {
        (&self.raw, &self.queue)
    }

    /// From now on, whatever uses the device fails.
    #[cfg(not(target_family = "wasm"))]
    pub(super) fn give_up(&self, cause: &str) {
        self.lost.get_or_init(|| cause.to_owned());
    }

    /// Drops the next submission that has a dispatch, and reports success.
    #[cfg(test)]
    pub fn lose_next_submission(&self) {
        let proof = self.proof.as_ref().expect("tests run outside a browser");
        proof.loses_next.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    pub fn check_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |cause| Err(error!(Device, "the GPU was lost: {cause}")))
    }

    /// Like [`check_alive`](Self::check_alive), but polls first: only then does wgpu report a loss,
    /// and free what has been dropped.
    pub fn probe(&self) -> Result<()> {
        drop(self.raw.poll(wgpu::PollType::Poll));
        self.check_alive()
    }

    /// Does `work` at once, and gives its result unless wgpu reports an error in it.
    ///
    /// The guards of error scopes are not `Send`, so they are gone before anything is awaited.
    pub fn guarded<T, F: FnOnce() -> Result<T>>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let [invalid, internal, memory] =
            [Validation, Internal, OutOfMemory].map(|filter| self.raw.push_error_scope(filter));
        let result = self.check_alive().and_then(|()| work());
        let result = result.map_err(|error| self.probe().err().unwrap_or(error));
        let reports = [memory.pop(), internal.pop(), invalid.pop()];
        async move {
            for report in reports {
                report.await.map_or(Ok(()), |error| Err(convert(&error)))?;
            }
            result
        }
    }

    /// Like [`guarded`](Self::guarded), without waiting. Only a browser reports late; there, the
    /// run that uses the result fails instead.
    pub(super) fn guarded_now<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut made = None;
        let errors = self.guarded(|| work().map(|result| made = Some(result)));
        if let Poll::Ready(result) = pin!(errors).poll(&mut Context::from_waker(Waker::noop())) {
            result?;
        }
        made.ok_or_else(|| error!(Device, "the GPU takes no data"))
    }
}

fn convert(error: &wgpu::Error) -> Error {
    match error {
        wgpu::Error::OutOfMemory { .. } => error!(OutOfMemory, "the GPU is out of memory"),
        other => error!(Device, "{}", other.to_string().trim()),
    }
}
