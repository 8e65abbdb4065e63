//! Spare room, so that other sizes in the same buckets need no new buffers.

use std::hash::{Hash, Hasher};

use opweave_kernels::bucket;
use rustc_hash::FxHasher;

/// How much larger buffers get when every free size rises to the top of its bucket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Growth(f64);

impl Growth {
    pub const NONE: Self = Self(1.0);
    /// Beyond these, spare room costs more than allocating again.
    const MAX_FACTOR: f64 = 4.0;
    const MAX_SPARE: u64 = 64 << 20;

    pub fn capacity(self, size: u64) -> u64 {
        let grown = (size as f64 * self.0.min(Self::MAX_FACTOR)).ceil() as u64;
        grown.min(size + Self::MAX_SPARE).max(16).next_multiple_of(16)
    }
}

/// The buckets of all free sizes of a run's inputs.
#[derive(Clone, Copy)]
pub(crate) struct Buckets {
    pub(super) hash: u64,
    pub(super) growth: Growth,
}

impl Buckets {
    /// Takes the free sizes of each tensor.
    pub fn of(tensors: impl Iterator<Item = impl Iterator<Item = usize>>) -> Self {
        let (mut hasher, mut most) = (FxHasher::default(), 1.0_f64);
        for sizes in tensors {
            let mut growth = 1.0;
            for size in sizes.map(|size| size.max(1)) {
                bucket(size).hash(&mut hasher);
                growth *= bucket(size) as f64 / size as f64;
            }
            most = most.max(growth);
        }
        Self { hash: hasher.finish(), growth: Growth(most) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bucket_of(tensors: &[&[usize]]) -> Buckets {
        Buckets::of(tensors.iter().map(|sizes| sizes.iter().copied()))
    }

    #[test]
    fn the_room_is_that_of_the_tensor_that_can_grow_most() {
        let low = bucket_of(&[&[3, 80], &[100]]);
        assert_eq!(low.growth.capacity(3 * 80 * 16), 4 * 128 * 16);
        assert_eq!(low.hash, bucket_of(&[&[4, 128], &[65]]).hash);
        assert_ne!(low.hash, bucket_of(&[&[4, 129], &[65]]).hash);
    }

    #[test]
    fn spare_room_is_bounded() {
        let growth = bucket_of(&[&[65, 65, 65]]).growth;
        assert_eq!(growth.capacity(1 << 10), 4 << 10);
        assert_eq!(growth.capacity(1 << 30), (1 << 30) + Growth::MAX_SPARE);
    }
}
