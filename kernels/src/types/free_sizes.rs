//! Follows the sizes that a model leaves open from its inputs to where a tile is chosen.

use std::ops::Range;

use smallvec::SmallVec;

use super::origin::Origin;
use super::shape::{PerAxis, Shape, bucket};

/// A set of axes. Only the first 32 can be in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Axes(u32);

impl Axes {
    /// Whether `axis` is one of them.
    pub fn contains(self, axis: usize) -> bool {
        axis < 32 && self.0 >> axis & 1 == 1
    }
}

impl FromIterator<usize> for Axes {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Self {
        Self(axes.into_iter().filter(|&axis| axis < 32).fold(0, |bits, axis| bits | 1 << axis))
    }
}

/// The sizes of the free axes of a trace's inputs, which an [`Origin`] names by number.
///
/// Inputs with one size at one axis, like the caches of all layers, share a number.
#[derive(Default)]
pub(crate) struct FreeSizes(SmallVec<[FreeSize; Origin::MAX_FACTORS]>);

#[derive(Clone, Copy, PartialEq)]
struct FreeSize {
    axis: usize,
    size: usize,
}

impl FreeSizes {
    /// The shape of an input, with each of the `free` axes as the origin of its size.
    pub fn declare(&mut self, shape: &[usize], free: Axes) -> Shape {
        let mut declared = Shape::from(shape);
        for (axis, &size) in shape.iter().enumerate() {
            if !free.contains(axis) || size <= 1 {
                continue;
            }
            let own = FreeSize { axis, size };
            let number = self.0.iter().position(|&known| known == own).unwrap_or(self.0.len());
            if number == self.0.len() && number < Origin::MAX_FACTORS {
                self.0.push(own);
            }
            declared.set_origin(axis, Origin::multiple_of(number));
        }
        declared
    }

    /// What `size` would be with the free sizes that it came from at the top of their buckets.
    pub fn capacity(&self, size: usize, origin: Origin) -> usize {
        if origin == Origin::IRREGULAR {
            return bucket(size);
        }
        let raise = |size: usize, (_, free)| size.saturating_mul(bucket(free)).div_ceil(free);
        self.factors(origin).fold(size, raise)
    }

    /// Gives `to`, a reshape of `from`, the origins of the axes that it merges and splits.
    pub fn pass_on(&self, from: &Shape, to: &mut Shape) {
        if !from.varies() || to.varies() {
            return;
        }
        let axes = spans(from).enumerate();
        for (source, span) in axes.filter(|&(axis, _)| from.origin(axis) != Origin::FIXED) {
            let first = spans(to).take_while(|target| target.end <= span.start).count();
            let end = spans(to).take_while(|target| target.start < span.end).count();
            self.share_out(from.origin(source), to, first..end);
        }
    }

    /// Each factor goes to the axis that is it, or else to the first that is a multiple of it.
    fn share_out(&self, origin: Origin, shape: &mut Shape, axes: Range<usize>) {
        if origin == Origin::IRREGULAR {
            return axes.for_each(|axis| shape.set_origin(axis, origin));
        }
        let mut rests = PerAxis::from_slice(&shape[axes.clone()]);
        for (number, free) in self.factors(origin) {
            let place = (rests.iter().position(|&rest| rest == free))
                .or_else(|| rests.iter().position(|&rest| rest % free == 0))
                .or_else(|| (0..rests.len()).max_by_key(|&place| rests[place]));
            let Some(place) = place else { return };
            rests[place] = rests[place].div_ceil(free);
            let axis = axes.start + place;
            shape.set_origin(axis, shape.origin(axis).times(Origin::multiple_of(number)));
        }
    }

    /// The number and the value of each free size in `origin`.
    fn factors(&self, origin: Origin) -> impl Iterator<Item = (usize, usize)> {
        origin.factors().filter_map(|number| Some((number, self.0.get(number)?.size)))
    }
}

/// For each axis, the product of the sizes before it, up to the product with its own.
/// A reshape makes an axis out of those whose spans overlap its own.
fn spans(shape: &[usize]) -> impl Iterator<Item = Range<usize>> {
    shape
        .iter()
        .scan(1, |product, size| Some(std::mem::replace(product, *product * size)..*product))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The capacities of an input with these free axes, once it has been through these reshapes.
    fn capacities(input: &[usize], free: &[usize], reshapes: &[&[usize]]) -> Vec<usize> {
        let mut sizes = FreeSizes::default();
        let mut shape = sizes.declare(input, free.iter().copied().collect());
        for &target in reshapes {
            let from = std::mem::replace(&mut shape, target.into());
            sizes.pass_on(&from, &mut shape);
        }
        (0..shape.rank()).map(|axis| sizes.capacity(shape[axis], shape.origin(axis))).collect()
    }

    #[test]
    fn capacities_hold_throughout_a_bucket() {
        for (b, s) in (5..=8).flat_map(|batch| (5..=8).map(move |length| (batch, length))) {
            let cases: [(&[&[usize]], &[usize]); 7] = [
                (&[], &[8, 8, 42]),
                (&[&[b, s, 6, 7]], &[8, 8, 6, 7]),
                (&[&[1, b, 1, s, 42, 1]], &[1, 8, 1, 8, 42, 1]),
                (&[&[b * s, 42]], &[64, 42]),
                (&[&[b, s * 6, 7]], &[8, 48, 7]),
                (&[&[b * s * 42]], &[64 * 42]),
                (&[&[b * s * 42], &[b, s, 42]], &[8, 8, 42]),
            ];
            for (reshapes, expected) in cases {
                assert_eq!(capacities(&[b, s, 42], &[0, 1], reshapes), expected, "{reshapes:?}");
            }
        }
    }

    #[test]
    fn a_fixed_size_that_equals_a_free_one_stays_exact() {
        assert_eq!(capacities(&[7, 7, 7], &[1], &[]), [7, 8, 7]);
        assert_eq!(capacities(&[7, 49], &[0], &[&[7, 7, 7]]), [8, 7, 7]);
    }

    #[test]
    fn a_size_that_is_cut_into_blocks_varies_with_their_number() {
        for length in [36, 48, 60] {
            assert_eq!(capacities(&[length], &[0], &[&[length / 4, 4]]), [16, 4]);
        }
    }

    #[test]
    fn free_sizes_beyond_those_that_are_told_apart_still_vary() {
        let mut sizes = FreeSizes::default();
        for size in 17..32 {
            let shape = sizes.declare(&[size], [0].into_iter().collect());
            assert_eq!(sizes.capacity(size, shape.origin(0)), 32);
        }
    }
}
