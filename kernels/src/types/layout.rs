//! Where a tensor's elements lie in its storage.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::{Origin, PerAxis, Shape};

/// A strided view. Strides and the offset count elements.
///
/// Equal layouts lead kernels to equal steps, so their sizes also have equal origins.
#[derive(Debug)]
pub struct Layout {
    pub(crate) shape: Shape,
    pub(crate) strides: PerAxis<isize>,
    pub(crate) offset: isize,
}

impl Clone for Layout {
    fn clone(&self) -> Self {
        let strides = PerAxis::from_slice(&self.strides);
        Self { shape: self.shape.clone(), strides, offset: self.offset }
    }
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Layout {}

impl Hash for Layout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.shape, &self.strides, self.offset).hash(state);
    }
}

impl Layout {
    fn key(&self) -> (&[usize], &[Origin], &[isize], isize) {
        (&self.shape, self.shape.origins(), &self.strides, self.offset)
    }

    /// The same view, with all its sizes fixed.
    pub(crate) fn without_origins(&self) -> Self {
        Self { shape: Shape::from(&self.shape[..]), ..self.clone() }
    }

    /// Row-major, without gaps.
    pub(crate) fn dense(shape: Shape) -> Self {
        let order = 0..shape.rank();
        Self::ordered(shape, order)
    }

    /// Without gaps, the axes lying in memory in `order`, outermost first.
    pub(crate) fn ordered(shape: Shape, order: impl DoubleEndedIterator<Item = usize>) -> Self {
        let mut strides = PerAxis::from_elem(0, shape.rank());
        let mut stride = 1;
        for axis in order.rev() {
            strides[axis] = stride;
            stride *= shape[axis] as isize;
        }
        Self { shape, strides, offset: 0 }
    }

    /// Whether the elements follow each other in row-major order.
    pub(crate) fn is_contiguous(&self) -> bool {
        matches!(self.access().axes[..], [] | [Run { stride: 1, .. }])
    }

    /// The stride that this view has along `axis` of a shape of `rank` that it is broadcast to.
    pub(crate) fn broadcast_stride(&self, axis: usize, rank: usize) -> isize {
        match (axis + self.shape.rank()).checked_sub(rank) {
            Some(own) if self.shape[own] != 1 => self.strides[own],
            _ => 0,
        }
    }

    /// The axes from the outermost in memory to the innermost. Those without extent stay in place.
    pub(crate) fn memory_order(&self) -> PerAxis<usize> {
        let mut order: PerAxis<usize> = (0..self.shape.rank()).collect();
        let extends = |&axis: &usize| self.shape[axis] > 1 && self.strides[axis] != 0;
        let mut sorted: PerAxis<usize> = order.iter().copied().filter(extends).collect();
        sorted.sort_by_key(|&axis| -self.strides[axis].abs());
        for (place, axis) in order.iter_mut().filter(|axis| extends(axis)).zip(sorted) {
            *place = axis;
        }
        order
    }

    /// The same elements in the same order under another shape, if strides can express that.
    pub(crate) fn reshaped(&self, shape: &Shape) -> Option<Self> {
        let mut runs = self.access().axes;
        let mut strides = PerAxis::from_elem(0, shape.rank());
        for (stride, &size) in strides.iter_mut().zip(shape.iter()).rev() {
            if size <= 1 {
                continue;
            }
            let run = runs.last_mut().filter(|run| run.size % size == 0)?;
            *stride = run.stride;
            *run = Run { size: run.size / size, stride: run.stride * size as isize };
            if run.size == 1 {
                runs.pop();
            }
        }
        Some(Self { shape: shape.clone(), strides, offset: self.offset })
    }

    /// The view of the item at `index` along `axis`, without that axis.
    pub(crate) fn item(&self, axis: usize, index: usize) -> Self {
        let mut item = self.clone();
        item.shape.remove_axis(axis);
        item.offset += index as isize * item.strides.remove(axis);
        item
    }

    /// Adds an axis of size 1.
    pub(crate) fn insert_axis(&mut self, axis: usize) {
        self.shape.insert_axis(axis);
        self.strides.insert(axis, 0);
    }

    /// Walks this view in row-major order.
    pub(crate) fn access(&self) -> Access {
        let axes = self.shape.iter().zip(&self.strides);
        Access::new(self.offset, axes.map(|(&size, &stride)| Run { size, stride }))
    }

    /// Walks this view as broadcast to `domain`, taking the axes of that in `order`.
    pub(crate) fn access_over(&self, domain: &Shape, order: &[usize]) -> Access {
        let run = |&axis: &usize| Run {
            size: domain[axis],
            stride: self.broadcast_stride(axis, domain.rank()),
        };
        Access::new(self.offset, order.iter().map(run))
    }
}

/// Evenly spaced elements: one axis, or several that merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub size: usize,
    pub stride: isize,
}

/// A function from a linear index to a place in storage, with as few axes as express it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub offset: isize,
    /// Outermost first. None has size 1.
    pub axes: SmallVec<[Run; 3]>,
}

impl Access {
    fn new(offset: isize, runs: impl Iterator<Item = Run>) -> Self {
        let mut axes = SmallVec::<[Run; 3]>::new();
        for run in runs.filter(|run| run.size != 1) {
            match axes.last_mut() {
                Some(outer) if outer.stride == run.stride * run.size as isize => {
                    *outer = Run { size: outer.size * run.size, stride: run.stride };
                }
                _ => axes.push(run),
            }
        }
        Self { offset, axes }
    }

    /// The place of the element at `index`.
    pub fn locate(&self, mut index: usize) -> isize {
        let mut place = self.offset;
        for run in self.axes.iter().rev() {
            place += (index % run.size) as isize * run.stride;
            index /= run.size;
        }
        place
    }

    /// Writes the places of the elements from `index` on.
    pub fn locate_from(&self, mut index: usize, mut places: &mut [i64]) {
        let mut runs = self.axes.iter().rev().copied();
        let [row, rows] = [(); 2].map(|()| runs.next().unwrap_or(Run { size: 1, stride: 0 }));
        while !places.is_empty() {
            // Dividing costs more than a short row, so it is done once for all of these rows.
            let (mut start, mut column) = (self.locate(index), index % row.size);
            for _ in index / row.size % rows.size..rows.size {
                let (now, later) = places.split_at_mut(places.len().min(row.size - column));
                for (place, step) in now.iter_mut().zip(0..) {
                    *place = (start + step * row.stride) as i64;
                }
                start += rows.stride - column as isize * row.stride;
                (index, column, places) = (index + now.len(), 0, later);
                if places.is_empty() {
                    return;
                }
            }
        }
    }

    /// Whether this visits each of `len` stored elements once, in order.
    pub fn is_identity(&self, len: usize) -> bool {
        match self.axes[..] {
            [] => len == 1 && self.offset == 0,
            [run] => run == Run { size: len, stride: 1 } && self.offset == 0,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(shape: &[usize], strides: &[isize]) -> Layout {
        Layout { shape: shape.into(), strides: strides.into(), offset: 0 }
    }

    /// `[2, 3, 4, 5]` with its second axis innermost.
    fn channels_last() -> Layout {
        layout(&[2, 3, 4, 5], &[60, 1, 15, 3])
    }

    fn places(layout: &Layout) -> Vec<isize> {
        (0..layout.shape.elements()).map(|index| layout.access().locate(index)).collect()
    }

    #[test]
    fn a_reshape_is_a_view_where_strides_can_express_it() {
        type Case<'a> = (Layout, &'a [usize], Option<&'a [isize]>);
        let cases: [Case; 8] = [
            (layout(&[4, 6], &[6, 1]), &[2, 12], Some(&[12, 1])),
            (layout(&[4, 6], &[8, 1]), &[2, 2, 2, 3], Some(&[16, 8, 3, 1])),
            (layout(&[4, 6], &[8, 1]), &[24], None),
            (layout(&[6], &[-1]), &[2, 1, 3], Some(&[-3, 0, -1])),
            (layout(&[2, 3, 4], &[0, 0, 1]), &[6, 4], Some(&[0, 1])),
            (layout(&[3, 4], &[0, 1]), &[12], None),
            (channels_last(), &[2, 3, 20], Some(&[60, 1, 3])),
            (channels_last(), &[2, 60], None),
        ];
        for (from, shape, strides) in cases {
            let to = from.reshaped(&shape.into());
            assert_eq!(to.as_ref().map(|to| &to.strides[..]), strides, "{from:?} to {shape:?}");
            assert!(to.is_none_or(|to| places(&to) == places(&from)), "{from:?} to {shape:?}");
        }
    }

    #[test]
    fn the_places_of_a_range_are_those_of_its_elements() {
        for layout in [layout(&[], &[]), layout(&[7, 3], &[0, -1]), channels_last()] {
            let all: Vec<_> = places(&layout).into_iter().map(|place| place as i64).collect();
            for (first, end) in (0..=all.len()).flat_map(|end| (0..end).map(move |at| (at, end))) {
                let mut found = vec![0; end - first];
                layout.access().locate_from(first, &mut found);
                assert_eq!(found, all[first..end], "{layout:?} from {first} to {end}");
            }
        }
    }

    #[test]
    fn an_access_has_as_few_axes_as_express_it() {
        type Case<'a> = (Layout, &'a [(usize, isize)], bool);
        let cases: [Case; 6] = [
            (layout(&[], &[]), &[], true),
            (layout(&[2, 1, 3], &[3, 7, 1]), &[(6, 1)], true),
            (layout(&[2, 3], &[4, 1]), &[(2, 4), (3, 1)], false),
            (layout(&[2, 3], &[-3, -1]), &[(6, -1)], false),
            (layout(&[2, 3], &[0, 0]), &[(6, 0)], false),
            (channels_last(), &[(2, 60), (3, 1), (20, 3)], false),
        ];
        for (layout, runs, is_contiguous) in cases {
            let found: Vec<_> =
                layout.access().axes.iter().map(|run| (run.size, run.stride)).collect();
            assert_eq!((&found[..], layout.is_contiguous()), (runs, is_contiguous), "{layout:?}");
        }
    }

    #[test]
    fn the_memory_order_sorts_the_axes_that_have_extent() {
        let cases: [(Layout, &[usize]); 4] = [
            (channels_last(), &[0, 2, 3, 1]),
            (layout(&[2, 3], &[-3, 1]), &[0, 1]),
            (layout(&[2, 1, 3], &[1, 9, 2]), &[2, 1, 0]),
            (layout(&[5, 2, 3], &[0, 1, 2]), &[0, 2, 1]),
        ];
        for (layout, order) in cases {
            assert_eq!(layout.memory_order()[..], *order, "{layout:?}");
        }
        let ordered = Layout::ordered([2, 3, 4, 5].into(), [0, 2, 3, 1].into_iter());
        assert_eq!(ordered, channels_last());
        assert!(ordered.access_over(&ordered.shape, &[0, 2, 3, 1]).is_identity(120));
    }

    #[test]
    fn layouts_differ_in_the_origins_of_their_sizes_and_shapes_do_not() {
        let (fixed, free) = (Shape::from([5]), Shape::from([5]).varying_at(0));
        assert_eq!(fixed, free);
        assert_ne!(Layout::dense(fixed), Layout::dense(free));
    }
}
