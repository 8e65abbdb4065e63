//! A tensor's storage in host memory.

use std::any::Any;
use std::iter;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::contents::Contents;
use super::lanes::{self, Lane};
use super::parts::{Part, Threads};
use super::{Allowance, Scalar, ask_for_huge_pages};
use crate::types::{Access, DataType, Error, Result, Run, ensure, error};

/// Elements of one type: packed little-endian bytes, as ONNX stores them, or strings.
#[derive(Clone, Debug)]
pub struct HostData {
    dtype: DataType,
    len: usize,
    bytes: Contents,
    strings: Vec<String>,
    weight_id: Option<u64>,
}

impl HostData {
    /// `len` elements packed in `bytes`, which need no alignment.
    pub fn from_bytes(dtype: DataType, len: usize, bytes: Bytes) -> Result<Self> {
        ensure!(dtype.bits().is_some(), InvalidInput, "a {dtype} tensor is not made of bytes");
        let needed = byte_size(dtype, len)?;
        ensure!(
            bytes.len() == needed,
            InvalidInput,
            "size mismatch: {len} {dtype} elements take {needed} bytes, but the data has {}",
            bytes.len()
        );
        Ok(Self {
            dtype,
            len,
            bytes: Contents::Stored(bytes),
            strings: Vec::new(),
            weight_id: None,
        })
    }

    /// A tensor's worth of strings.
    pub fn from_strings(strings: Vec<String>) -> Self {
        let (dtype, len) = (DataType::String, strings.len());
        Self { dtype, len, bytes: Contents::Stored(Bytes::new()), strings, weight_id: None }
    }

    /// Marks the data as living as long as its model, so that it is uploaded only once.
    #[must_use]
    pub fn into_weight(self) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let bytes = Contents::Stored(self.bytes.into_bytes());
        Self { bytes, weight_id: Some(NEXT_ID.fetch_add(1, Ordering::Relaxed)), ..self }
    }

    /// What identifies a weight within the process.
    pub fn weight_id(&self) -> Option<u64> {
        self.weight_id
    }

    /// Whether it is a weight that planning takes to be like any other of its size. Smaller ones
    /// are the shapes, axes and factors that kernels do read.
    pub fn is_opaque(&self) -> bool {
        self.weight_id.is_some() && self.len > 16
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DataType {
        self.dtype
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.len
    }

    /// The packed elements; empty for strings.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Gives up the packed elements.
    pub fn into_bytes(self) -> Bytes {
        self.bytes.into_bytes()
    }

    /// The strings; empty for any other type.
    pub fn strings(&self) -> &[String] {
        &self.strings
    }

    /// Converts every element as ONNX's Cast does.
    pub fn cast(&self, dtype: DataType) -> Result<Self> {
        ensure!(self.dtype.is_computable(), Unsupported, "cannot compute with {}", self.dtype);
        let mut allowance = Allowance::unlimited();
        let mut writer = HostWriter::new(dtype, self.len, &mut allowance)?;
        for index in 0..self.len {
            writer.push(&self.get(index).cast_from(self.dtype, dtype)?)?;
        }
        Ok(writer.finish())
    }

    /// The strings at `positions`. One that is out of range gives the empty string.
    #[must_use]
    pub fn pick_strings(&self, positions: &Self) -> Self {
        let pick = |index| self.strings.get(positions.get(index).to_i64() as usize).cloned();
        Self::from_strings(
            (0..positions.len).map(|index| pick(index).unwrap_or_default()).collect(),
        )
    }

    /// A copy that borrows nobody's memory.
    #[must_use]
    pub fn unshared(&self) -> Self {
        Self { bytes: Contents::Stored(Bytes::copy_from_slice(&self.bytes)), ..self.clone() }
    }

    /// `len` elements that repeat these, or zeros if there are none. A prefix shares their bytes.
    pub fn repeated(&self, len: usize) -> Result<Self> {
        if self.dtype == DataType::String {
            let strings = self.strings.iter().cloned().cycle().chain(iter::repeat(String::new()));
            return Ok(Self::from_strings(strings.take(len).collect()));
        }
        let size = byte_size(self.dtype, len)?;
        if len <= self.len {
            return Self::from_bytes(self.dtype, len, self.bytes.slice(..size));
        }
        let mut bytes = zeroed(self.dtype, len, size)?;
        bytes.iter_mut().zip(self.bytes.iter().cycle()).for_each(|(byte, own)| *byte = *own);
        Self::from_bytes(self.dtype, len, bytes.into())
    }

    /// `len` elements that are zero, but for these ones at `places`.
    pub fn scattered(
        &self,
        places: &[usize],
        len: usize,
        allowance: &mut Allowance,
    ) -> Result<Self> {
        ensure!(places.len() == self.len, "{} values have {} indices", self.len, places.len());
        ensure!(self.dtype.is_computable(), Unsupported, "cannot compute with {}", self.dtype);
        let sources: FxHashMap<usize, usize> = places.iter().copied().zip(0..).collect();
        let zero = Scalar::from_bits(0, self.dtype);
        let mut writer = HostWriter::new(self.dtype, len, allowance)?;
        for place in 0..len {
            writer.push(&sources.get(&place).map_or(zero.clone(), |&source| self.get(source)))?;
        }
        Ok(writer.finish())
    }

    /// The memory that it takes, or 0 for a weight, which lives as long as its model anyway.
    pub fn computed_bytes(&self) -> usize {
        let texts = self.strings.iter().map(|text| size_of::<String>() + text.len());
        let numbers = self.dtype.size_in_bytes(self.len).unwrap_or(0);
        if self.weight_id.is_some() { 0 } else { numbers + texts.sum::<usize>() }
    }

    /// The last element, unless there is none or it cannot be computed with.
    pub fn last(&self) -> Option<Scalar> {
        self.len.checked_sub(1).filter(|_| self.dtype.is_computable()).map(|last| self.get(last))
    }

    pub(crate) fn get(&self, index: usize) -> Scalar {
        match self.dtype.bits() {
            Some(width) => Scalar::from_bits(self.bits_at(index, width), self.dtype),
            None => self.strings[index].as_str().into(),
        }
    }

    /// Replaces each of `places` by the number that lies there.
    pub(crate) fn load(&self, places: &mut [Lane]) {
        match self.dtype.bits().unwrap_or_default() {
            8 => self.load_bytes::<1>(places),
            16 => self.load_bytes::<2>(places),
            32 => self.load_bytes::<4>(places),
            64 => self.load_bytes::<8>(places),
            width => lanes::update(places, |place| self.bits_at(place as usize, width) as Lane),
        }
        lanes::decode(places, self.dtype);
    }

    fn load_bytes<const SIZE: usize>(&self, places: &mut [Lane]) {
        let (elements, _) = self.bytes.as_chunks::<SIZE>();
        lanes::update(places, |place| {
            let mut word = [0; 8];
            word[..SIZE].copy_from_slice(&elements[place as usize]);
            Lane::from_le_bytes(word)
        });
    }

    /// `len` numbers of whole bytes, which `fill` computes part by part, on several threads if they
    /// take much `work`. It gets the indices of a part, which are whole `units`.
    pub(crate) fn compute(
        dtype: DataType,
        [len, unit]: [usize; 2],
        work: usize,
        threads: Threads,
        fill: impl Fn(Range<usize>, &mut Part) -> Result<()> + Sync,
    ) -> Result<Self> {
        let mut bytes = zeroed(dtype, len, byte_size(dtype, len)?)?;
        Part { dtype, bytes: &mut bytes }.share(unit, work, threads, fill)?;
        Self::from_bytes(dtype, len, bytes.into())
    }

    /// Like [`compute`](Self::compute), but only when the numbers are first read, if ever.
    /// So `fill` must not fail.
    pub(crate) fn defer<R: Any + Send + Sync>(
        dtype: DataType,
        len: usize,
        threads: Threads,
        recipe: R,
        fill: fn(&R, Range<usize>, &mut Part) -> Result<()>,
    ) -> Result<Self> {
        // Pages cost nothing until they are touched, and a lack of them can only be told now.
        let (mut bytes, recipe) = (zeroed(dtype, len, byte_size(dtype, len)?)?, Arc::new(recipe));
        let bytes = Contents::deferred(recipe.clone(), move || {
            let whole = Part { dtype, bytes: &mut bytes };
            let filled = whole.share(1, len, threads, |indices, part| fill(&recipe, indices, part));
            filled.expect("what is deferred cannot fail");
            bytes.into()
        });
        Ok(Self { dtype, len, bytes, strings: Vec::new(), weight_id: None })
    }

    /// What it was [deferred](Self::defer) with.
    pub(crate) fn recipe<R: Any>(&self) -> Option<&R> {
        self.bytes.recipe()
    }

    /// The same elements, computed by now, without the operands that a recipe holds on to.
    pub(crate) fn stored(&self) -> Self {
        Self { bytes: Contents::Stored(self.bytes().clone()), ..self.clone() }
    }

    fn bits_at(&self, index: usize, width: usize) -> u64 {
        let first_bit = index as u64 * width as u64;
        let from = &self.bytes[(first_bit / 8) as usize..];
        let word = from.first_chunk().copied().unwrap_or_else(|| {
            let mut word = [0; 8];
            word[..from.len()].copy_from_slice(from);
            word
        });
        (u64::from_le_bytes(word) >> (first_bit % 8)) & (u64::MAX >> 64_usize.saturating_sub(width))
    }
}

fn byte_size(dtype: DataType, len: usize) -> Result<usize> {
    dtype.size_in_bytes(len).ok_or_else(|| too_large(dtype, len))
}

/// `size` bytes of zeros, as the room for `len` elements of `dtype`.
fn zeroed(dtype: DataType, len: usize, size: usize) -> Result<Vec<u8>> {
    let mut bytes = bytemuck::try_zeroed_vec(size).map_err(|()| too_large(dtype, len))?;
    ask_for_huge_pages(&mut bytes);
    Ok(bytes)
}

pub(super) fn too_large(dtype: DataType, len: usize) -> Error {
    error!(OutOfMemory, "a tensor of {len} {dtype} elements is too large for host memory")
}

/// Builds [`HostData`] from front to back, at the expense of an allowance.
pub(crate) struct HostWriter<'a> {
    allowance: &'a mut Allowance,
    dtype: DataType,
    len: usize,
    bytes: Vec<u8>,
    strings: Vec<String>,
}

impl<'a> HostWriter<'a> {
    pub fn new(dtype: DataType, capacity: usize, allowance: &'a mut Allowance) -> Result<Self> {
        allowance.spend(capacity)?;
        let (mut bytes, mut strings) = (Vec::new(), Vec::new());
        let reserved = match dtype {
            DataType::String => strings.try_reserve_exact(capacity),
            _ => bytes.try_reserve_exact(byte_size(dtype, capacity)?),
        };
        reserved.map_err(|_| too_large(dtype, capacity))?;
        Ok(Self { allowance, dtype, len: 0, bytes, strings })
    }

    pub fn push(&mut self, value: &Scalar) -> Result<()> {
        match self.dtype.bits() {
            Some(width) => self.push_bits(value.to_bits(self.dtype), width),
            None => self.push_text(value.to_string())?,
        }
        Ok(())
    }

    fn push_text(&mut self, text: String) -> Result<()> {
        self.allowance.spend_on_text(&text)?;
        self.strings.push(text);
        self.len += 1;
        Ok(())
    }

    fn push_bits(&mut self, bits: u64, width: usize) {
        let used = (self.len % 8) * width % 8;
        let shared = if used == 0 { 0 } else { self.bytes.pop().unwrap_or(0) };
        let word = u128::from(bits) << used | u128::from(shared);
        self.bytes.extend_from_slice(&word.to_le_bytes()[..(used + width).div_ceil(8)]);
        self.len += 1;
    }

    /// Appends the elements of `data` that `access` visits, bit for bit.
    pub fn extend(&mut self, data: &HostData, access: &Access) -> Result<()> {
        let count: usize = access.axes.iter().map(|run| run.size).product();
        let row = access.axes.last().copied().unwrap_or(Run { size: 1, stride: 1 });
        for first in (0..count).step_by(row.size.max(1)) {
            self.extend_row(data, access.locate(first), row)?;
        }
        Ok(())
    }

    fn extend_row(&mut self, data: &HostData, start: isize, row: Run) -> Result<()> {
        let mut places = (0..row.size as isize).map(|step| (start + step * row.stride) as usize);
        match self.dtype.bits() {
            None => return places.try_for_each(|at| self.push_text(data.strings[at].clone())),
            Some(width @ ..8) => {
                places.for_each(|place| self.push_bits(data.bits_at(place, width), width));
                return Ok(());
            }
            Some(width) if row.stride == 1 => {
                let size = width / 8;
                self.bytes.extend(&data.bytes[start as usize * size..][..row.size * size]);
            }
            Some(8) => self.gather::<1>(data, places),
            Some(16) => self.gather::<2>(data, places),
            Some(32) => self.gather::<4>(data, places),
            Some(64) => self.gather::<8>(data, places),
            Some(_) => self.gather::<16>(data, places),
        }
        self.len += row.size;
        Ok(())
    }

    fn gather<const SIZE: usize>(&mut self, data: &HostData, places: impl Iterator<Item = usize>) {
        let (elements, _) = data.bytes.as_chunks::<SIZE>();
        self.bytes.extend(places.flat_map(|place| elements[place]));
    }

    pub fn finish(self) -> HostData {
        let Self { dtype, len, bytes, strings, .. } = self;
        HostData { dtype, len, bytes: Contents::Stored(bytes.into()), strings, weight_id: None }
    }
}
