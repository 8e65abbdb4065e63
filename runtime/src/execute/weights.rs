//! The weights of a session on the GPU, each in the arrangements that plans have asked for.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering};

use opweave_kernels::{DataType, HostData, Layout, Packed, Result, Source, bail, padded_size};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::gpu::{Buffer, Gpu};
use crate::graph::Limits;
use crate::plan::Interrupt;

/// How many arrangements stay although no plan that is being linked needs them.
///
/// A weight that is sliced by the size of an input has another one for every size.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    /// Of each weight, as many as take this multiple of its size.
    copies: u64,
    /// And of the rest, so many bytes.
    bytes: u64,
}

impl Allowance {
    const USUAL: Self = Self { copies: 2, bytes: 64 << 20 };
    /// For a program that wants memory back. It keeps what a model needs at every shape.
    pub const FRUGAL: Self = Self { bytes: 0, ..Self::USUAL };
    pub const NONE: Self = Self { copies: 0, bytes: 0 };
    /// What a small buffer counts as, which bounds their number.
    const LEAST_CHARGE: u64 = 16 << 10;
}

#[derive(Default)]
pub(super) struct Weights {
    store: Mutex<Store>,
    /// These two are read by runs that must not wait for an upload.
    bytes: AtomicU64,
    generation: AtomicU64,
}

#[derive(Default)]
struct Store {
    plain: FxHashMap<u64, Buffer>,
    arranged: FxHashMap<Vec<(u64, Layout)>, Arrangement>,
    clock: u64,
}

struct Arrangement {
    buffer: Buffer,
    /// Of the whole weights that it is made from.
    source_bytes: u64,
    last_use: u64,
}

impl Weights {
    /// What they take on the GPU.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// It rises whenever a buffer is let go. Whoever holds it since before should let go too.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    /// The buffer of each source, which is uploaded at its first use.
    pub fn get(
        &self,
        gpu: &Gpu,
        sources: &[Source],
        limits: &Limits,
        interrupt: &Interrupt,
    ) -> Result<Vec<Buffer>> {
        let before = self.bytes();
        let mut buffers = Vec::with_capacity(sources.len());
        for source in sources {
            interrupt.check()?;
            let upload = Upload { weights: self, gpu, limits, in_use: &buffers };
            buffers.push(match source {
                Source::Host(data) => upload.plain(data)?,
                Source::Packed(packed) => upload.arranged(packed)?,
                Source::Device(_) | Source::Index => bail!("a plan takes a result for a weight"),
            });
        }
        if self.bytes() != before {
            self.shed(Allowance::USUAL, &buffers);
        }
        Ok(buffers)
    }

    /// Lets go of the least recently used arrangements beyond `allowance`, but for those `in_use`.
    pub fn shed(&self, allowance: Allowance, in_use: &[Buffer]) {
        self.shed_from(&mut self.store.lock(), allowance, in_use);
    }

    fn shed_from(&self, store: &mut Store, allowance: Allowance, in_use: &[Buffer]) {
        let in_use: FxHashSet<_> = in_use.iter().map(Buffer::id).collect();
        let mut latest_first: Vec<_> = store.arranged.iter().collect();
        latest_first.sort_unstable_by_key(|(_, arrangement)| Reverse(arrangement.last_use));

        let (mut by_weight, mut excess) = (FxHashMap::<u64, u64>::default(), 0);
        let mut gone = FxHashSet::default();
        for (key, Arrangement { buffer, source_bytes, .. }) in latest_first {
            let taken = by_weight.entry(key[0].0).or_default();
            *taken += buffer.size();
            if *taken > allowance.copies * source_bytes && !in_use.contains(&buffer.id()) {
                excess += buffer.size().max(Allowance::LEAST_CHARGE);
                gone.extend((excess > allowance.bytes).then(|| buffer.id()));
            }
        }
        for (_, shed) in store.arranged.extract_if(|_, it| gone.contains(&it.buffer.id())) {
            self.bytes.fetch_sub(shed.buffer.size(), Ordering::Relaxed);
            self.generation.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// Finds one weight, or else brings it to the GPU.
struct Upload<'a> {
    weights: &'a Weights,
    gpu: &'a Gpu,
    limits: &'a Limits,
    in_use: &'a [Buffer],
}

impl Upload<'_> {
    fn plain(&self, data: &HostData) -> Result<Buffer> {
        let Some(id) = data.weight_id() else { bail!("a plan takes passing data for a weight") };
        let store = &mut *self.weights.store.lock();
        if let Some(buffer) = store.plain.get(&id) {
            return Ok(buffer.clone());
        }
        self.admit(store, data.dtype(), data.elements())?;
        let buffer = self.send(data)?;
        store.plain.insert(id, buffer.clone());
        Ok(buffer)
    }

    fn arranged(&self, packed: &Packed) -> Result<Buffer> {
        let store = &mut *self.weights.store.lock();
        store.clock += 1;
        if let Some(known) = store.arranged.get_mut(packed.key()) {
            known.last_use = store.clock;
            return Ok(known.buffer.clone());
        }
        self.admit(store, packed.dtype(), packed.elements())?;
        let buffer = self.send(&*packed.data()?)?;
        let sizes = packed.weights().map(|whole| padded_size(whole.dtype(), whole.elements()));
        let arrangement = Arrangement {
            buffer: buffer.clone(),
            source_bytes: sizes.sum(),
            last_use: store.clock,
        };
        store.arranged.insert(packed.key().to_vec(), arrangement);
        Ok(buffer)
    }

    fn admit(&self, store: &mut Store, dtype: DataType, elements: usize) -> Result<()> {
        self.limits.check_size(dtype, elements)?;
        let size = padded_size(dtype, elements);
        let fits = || self.limits.check_gpu_bytes(self.weights.bytes() + size);
        fits().or_else(|_| {
            self.weights.shed_from(store, Allowance::NONE, self.in_use);
            fits()
        })
    }

    fn send(&self, data: &HostData) -> Result<Buffer> {
        let buffer = self.gpu.upload(data)?;
        self.weights.bytes.fetch_add(buffer.size(), Ordering::Relaxed);
        Ok(buffer)
    }
}
