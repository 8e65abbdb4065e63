//! The weights of a session on the GPU, each in the arrangements that plans have asked for.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering};

use indexmap::IndexMap;
use opweave_kernels::{DataType, HostData, Result};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::gpu::{Gpu, Region, for_each_slow};
use crate::graph::Limits;
use crate::plan::{Interrupt, Sliced, Weight, WeightKey};

/// Weights up to this size share buffers: wgpu visits all buffers of a device to free one.
const SMALL: u64 = 64 << 10;
const SHARED_BUFFER: u64 = 4 << 20;
/// Threads rearrange weights side by side, until the host holds so many bytes of them.
const ARRANGED_AT_ONCE: u64 = 32 << 20;

/// How many [slices](Weight::sliced) stay although the plan that is being linked needs none of them.
#[derive(Clone, Copy)]
pub(super) struct Retention {
    /// Of each weight, as many as take this multiple of its size.
    copies: u64,
    /// And of the rest, so many bytes.
    bytes: u64,
}

impl Retention {
    const USUAL: Self = Self { copies: 2, bytes: 64 << 20 };
    /// For a program that wants memory back. It keeps the parts that a large weight is cut into.
    pub const FRUGAL: Self = Self { bytes: 0, ..Self::USUAL };
    pub const NONE: Self = Self { copies: 0, bytes: 0 };
    /// What a smaller slice counts as, which bounds their number.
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
    entries: FxHashMap<WeightKey, Entry>,
    clock: u64,
}

struct Entry {
    region: Region,
    /// Only one that is a slice is ever shed, and it has a buffer of its own.
    sliced: Option<Sliced>,
    last_use: u64,
}

impl Weights {
    /// What they take on the GPU.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// It rises whenever a buffer is shed. Whoever has held it since before should let go too.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    /// The place of each weight, which is uploaded at its first use, and the last generation that
    /// had them all.
    pub fn get(
        &self,
        gpu: &Gpu,
        weights: &[Weight],
        limits: &Limits,
        interrupt: &Interrupt,
    ) -> Result<(Vec<Region>, u64)> {
        let (bytes_before, generation_before) = (self.bytes(), self.generation());
        let mut upload = Uploader { weights: self, gpu, limits, regions: Vec::new() };
        let capacity = SHARED_BUFFER.min(gpu.capabilities.binding_size);
        let shares = |it: &&Weight| it.size() <= SMALL.min(capacity / 2) && it.sliced().is_none();
        let mut small = weights.iter().filter(shares).peekable();
        while small.peek().is_some() {
            interrupt.check()?;
            upload.together(&mut small, capacity)?;
        }
        let mut whole = weights.iter().filter(|it| !shares(it) && it.sliced().is_none()).peekable();
        while whole.peek().is_some() {
            interrupt.check()?;
            upload.apart(&mut whole)?;
        }
        for weight in weights {
            interrupt.check()?;
            upload.find_or_send(weight)?;
        }
        let store = &mut *self.store.lock();
        if self.bytes() != bytes_before {
            self.shed_from(store, Retention::USUAL, &upload.regions);
        }
        // Another run may have shed some meanwhile.
        let is_kept = |(weight, region): (&Weight, &Region)| {
            let kept = || store.entries.get(&weight.key()).map(|entry| entry.region.buffer.id());
            weight.sliced().is_none() || kept() == Some(region.buffer.id())
        };
        let has_all = weights.iter().zip(&upload.regions).all(is_kept);
        Ok((upload.regions, if has_all { self.generation() } else { generation_before }))
    }

    /// Lets go of the least recently used slices beyond `retention`, but for those `in_use`.
    pub fn shed(&self, retention: Retention, in_use: &[Region]) {
        self.shed_from(&mut self.store.lock(), retention, in_use);
    }

    fn shed_from(&self, store: &mut Store, retention: Retention, in_use: &[Region]) {
        let in_use: FxHashSet<_> = in_use.iter().map(|region| region.buffer.id()).collect();
        let slices = store.entries.values().filter_map(|entry| Some((entry, entry.sliced?)));
        let mut slices: Vec<_> = slices.collect();
        slices.sort_unstable_by_key(|(entry, _)| Reverse(entry.last_use));

        let (mut by_weight, mut excess) = (FxHashMap::<u64, u64>::default(), 0);
        let mut gone = FxHashSet::default();
        for (Entry { region: Region { buffer, .. }, .. }, sliced) in slices {
            let charge = buffer.size().max(Retention::LEAST_CHARGE);
            let taken = by_weight.entry(sliced.id).or_default();
            *taken += charge;
            if *taken > retention.copies * sliced.size && !in_use.contains(&buffer.id()) {
                excess += charge;
                gone.extend((excess > retention.bytes).then(|| buffer.id()));
            }
        }
        for (_, shed) in store.entries.extract_if(|_, it| gone.contains(&it.region.buffer.id())) {
            self.bytes.fetch_sub(shed.region.buffer.size(), Ordering::Relaxed);
            self.generation.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// Brings the weights of one outline to the GPU. It holds the lock for a few at a time.
struct Uploader<'a> {
    weights: &'a Weights,
    gpu: &'a Gpu,
    limits: &'a Limits,
    /// Of the outline's weights so far.
    regions: Vec<Region>,
}

impl Uploader<'_> {
    /// Sends those of the next weights that are missing, until they fill half of `capacity` bytes.
    /// None is larger than the other half.
    fn together<'w>(&self, next: impl Iterator<Item = &'w Weight>, capacity: u64) -> Result<()> {
        let store = &mut *self.weights.store.lock();
        let (mut bytes, mut ranges) = (Vec::new(), FxHashMap::default());
        for weight in next {
            let key = weight.key();
            if store.entries.contains_key(&key) || ranges.contains_key(&key) {
                continue;
            }
            self.check_size(weight)?;
            let start = bytes.len().next_multiple_of(self.gpu.storage_alignment);
            bytes.resize(start, 0);
            bytes.extend_from_slice(weight.data()?.bytes());
            bytes.resize(start + weight.size() as usize, 0);
            ranges.insert(key, start as u64..bytes.len() as u64);
            if bytes.len().next_multiple_of(self.gpu.storage_alignment) as u64 > capacity / 2 {
                break;
            }
        }
        if ranges.is_empty() {
            return Ok(());
        }
        self.admit(store, bytes.len() as u64)?;
        let whole =
            self.send(&HostData::from_bytes(DataType::Uint8, bytes.len(), bytes.into())?)?;
        for (key, bytes) in ranges {
            let region = Region { bytes, ..whole.clone() };
            store.entries.insert(key, Entry { region, sliced: None, last_use: 0 });
        }
        Ok(())
    }

    /// Sends some of the next weights that are missing, each to a buffer of its own.
    fn apart<'w>(&self, next: impl Iterator<Item = &'w Weight>) -> Result<()> {
        let store = &mut *self.weights.store.lock();
        let (mut missing, mut size) = (IndexMap::new(), 0);
        for weight in next {
            let key = weight.key();
            if store.entries.contains_key(&key) || missing.contains_key(&key) {
                continue;
            }
            self.check_size(weight)?;
            size += weight.size();
            self.admit(store, size)?;
            missing.insert(key, (weight, None));
            if size >= ARRANGED_AT_ONCE {
                break;
            }
        }
        for_each_slow(missing.values_mut().collect(), |(weight, data)| *data = Some(weight.data()));
        for (key, (_, data)) in missing {
            let region = self.send(&*data.expect("each has been arranged")?)?;
            store.entries.insert(key, Entry { region, sliced: None, last_use: 0 });
        }
        Ok(())
    }

    fn find_or_send(&mut self, weight: &Weight) -> Result<()> {
        let (store, key) = (&mut *self.weights.store.lock(), weight.key());
        store.clock += 1;
        if let Some(known) = store.entries.get_mut(&key) {
            known.last_use = store.clock;
            self.regions.push(known.region.clone());
            return Ok(());
        }
        self.check_size(weight)?;
        self.admit(store, weight.size())?;
        let region = self.send(&*weight.data()?)?;
        self.regions.push(region.clone());
        store.entries.insert(key, Entry { region, sliced: weight.sliced(), last_use: store.clock });
        Ok(())
    }

    fn check_size(&self, weight: &Weight) -> Result<()> {
        let (dtype, elements) = weight.contents();
        self.limits.check_size(dtype, elements)
    }

    fn admit(&self, store: &mut Store, size: u64) -> Result<()> {
        let fits = || self.limits.check_gpu_bytes(self.weights.bytes() + size);
        fits().or_else(|_| {
            self.weights.shed_from(store, Retention::NONE, &self.regions);
            fits()
        })
    }

    fn send(&self, data: &HostData) -> Result<Region> {
        let buffer = self.gpu.upload(data)?;
        self.weights.bytes.fetch_add(buffer.size(), Ordering::Relaxed);
        Ok(Region { bytes: 0..buffer.size(), buffer })
    }
}
