//! Matrix products of `float64`.

use std::borrow::Cow;

use bytes::Bytes;

use super::data::{HostData, too_large};
use super::huge_pages::ask_for_huge_pages;
use super::parts::Threads;
use crate::types::{Access, DataType, Layout, Result};

/// So many take as long as visiting an element.
pub(crate) const MULTIPLICATIONS_PER_VISIT: usize = 16;

/// A batch of matrices in host memory.
pub(crate) struct Matrices<'a> {
    values: Cow<'a, [f64]>,
    /// Leads to the first element of each.
    batch: Access,
    /// The rows and the columns, and the stride of each.
    sizes: [usize; 2],
    strides: [isize; 2],
}

impl<'a> Matrices<'a> {
    /// The view `layout` of `data`, which is of `float64`. It has at least two axes, none empty.
    pub fn new(data: &'a HostData, layout: &Layout) -> Self {
        let bytes = data.bytes();
        let values = bytemuck::try_cast_slice(bytes)
            .map_or_else(|_| bytemuck::pod_collect_to_vec(bytes).into(), Cow::Borrowed);
        let axes = [layout.shape.rank() - 2, layout.shape.rank() - 1];
        Self {
            values,
            batch: layout.item(axes[1], 0).item(axes[0], 0).access(),
            sizes: axes.map(|axis| layout.shape[axis]),
            strides: axes.map(|axis| layout.strides[axis]),
        }
    }

    /// The address of a `row` of a matrix. It panics unless the whole matrix lies in the values.
    fn row(&self, matrix: usize, row: usize) -> *const f64 {
        let first = self.batch.locate(matrix);
        let [down, across] = [0, 1].map(|it| (self.sizes[it] as isize - 1) * self.strides[it]);
        let corners = [first, first + down, first + across, first + down + across];
        let is_inside = |&place: &isize| (0..self.values.len() as isize).contains(&place);
        assert!(corners.iter().all(is_inside) && row < self.sizes[0], "a view leaves its storage");
        self.values.as_ptr().wrapping_offset(first + row as isize * self.strides[0])
    }
}

/// The products of the first `batch` pairs, in row-major order.
pub(crate) fn multiply(
    a: &Matrices,
    b: &Matrices,
    batch: usize,
    threads: Threads,
) -> Result<HostData> {
    let ([rows, depth], [b_rows, columns]) = (a.sizes, b.sizes);
    assert_eq!(depth, b_rows, "the operands differ in depth");
    let len = batch * rows * columns;
    // Numbers that were allocated as bytes can be handed on without a copy.
    let size = len.saturating_mul(size_of::<f64>());
    let mut bytes = Vec::<u8>::new();
    let reserved = bytes.try_reserve_exact(size.saturating_add(align_of::<f64>()));
    reserved.map_err(|_| too_large(DataType::Float64, len))?;
    let start = bytes.as_ptr().align_offset(align_of::<f64>());
    bytes.resize(start, 0);
    // One thread would take as long to clear it as many take to multiply.
    let (products, row_size) =
        (&mut bytes.spare_capacity_mut()[..size], columns * size_of::<f64>());
    ask_for_huge_pages(products);
    let work = len.saturating_mul(depth) / MULTIPLICATIONS_PER_VISIT;
    threads.fill_in_parts(products, row_size, work, |mut row, mut rest| {
        while !rest.is_empty() {
            let (matrix, first) = (row / rows, row % rows);
            let count = (rows - first).min(rest.len() / row_size);
            let (product, later) = rest.split_at_mut(count * row_size);
            let (left, right) = (a.row(matrix, first), b.row(matrix, 0));
            let ([a_down, a_across], [b_down, b_across]) = (a.strides, b.strides);
            #[rustfmt::skip]
            // SAFETY: `row` has checked both operands, and `product` has `count` dense, aligned
            // rows, which a factor of 0 keeps from being read.
            let () = unsafe {
                matrixmultiply::dgemm(
                    count, depth, columns,
                    1.0, left, a_down, a_across, right, b_down, b_across,
                    0.0, product.as_mut_ptr().cast(), columns as isize, 1,
                )
            };
            (row, rest) = (row + count, later);
        }
        Ok(())
    })?;
    // SAFETY: every row has been written.
    unsafe { bytes.set_len(start + size) };
    HostData::from_bytes(DataType::Float64, len, Bytes::from(bytes).slice(start..start + size))
}
