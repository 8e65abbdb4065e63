//! Reduces a stream of `[outer, length, inner]` values along its middle axis.

use super::Op;
use super::arithmetic::{maximum, minimum, on_floats};
use super::lanes::{self, Lane};
use crate::types::{DataType, Kind, Result, bail};

/// The results of a reduction, into which its values are joined in row-major order.
pub(crate) struct Joining {
    op: Op,
    dtype: DataType,
    length: usize,
    inner: usize,
    results: Vec<Lane>,
    /// Where the next value lies on each of the three axes.
    next: [usize; 3],
}

impl Joining {
    /// Every result starts as `identity`.
    pub fn new(op: Op, dtype: DataType, identity: Lane, domain: [usize; 3]) -> Self {
        let [outer, length, inner] = domain;
        Self { op, dtype, length, inner, results: vec![identity; outer * inner], next: [0; 3] }
    }

    pub fn push(&mut self, values: &[Lane]) -> Result<()> {
        let as_unsigned = |lane: &Lane| *lane as u64;
        match (self.op, self.dtype.kind()) {
            (_, Kind::Text) => bail!(Unsupported, "strings cannot be reduced"),
            (Op::Add, Kind::Float) => self.join(values, on_floats(|a, b| a + b)),
            (Op::Mul, Kind::Float) => self.join(values, on_floats(|a, b| a * b)),
            (Op::Min, Kind::Float) => self.join(values, on_floats(minimum)),
            (Op::Max, Kind::Float) => self.join(values, on_floats(maximum)),
            (Op::Add, _) => self.join(values, Lane::wrapping_add),
            (Op::Mul, _) => self.join(values, Lane::wrapping_mul),
            (Op::Min, Kind::Signed) => self.join(values, Lane::min),
            (Op::Max, Kind::Signed) => self.join(values, Lane::max),
            (Op::Min, _) => self.join(values, |a, b| std::cmp::min_by_key(a, b, as_unsigned)),
            (Op::Max, _) => self.join(values, |a, b| std::cmp::max_by_key(a, b, as_unsigned)),
            (op, _) => bail!("{op:?} reduces nothing"),
        }
        Ok(())
    }

    fn join(&mut self, mut values: &[Lane], join: impl Fn(Lane, Lane) -> Lane) {
        let [mut outer, mut step, mut inner] = self.next;
        while !values.is_empty() {
            let results = &mut self.results[outer * self.inner..][inner..self.inner];
            let taken;
            if self.inner == 1 {
                (taken, values) = values.split_at(values.len().min(self.length - step));
                results[0] = taken.iter().copied().fold(results[0], &join);
                step += taken.len();
            } else {
                (taken, values) = values.split_at(values.len().min(results.len()));
                for (result, &value) in results.iter_mut().zip(taken) {
                    *result = join(*result, value);
                }
                inner += taken.len();
                if inner == self.inner {
                    (step, inner) = (step + 1, 0);
                }
            }
            if step == self.length {
                (outer, step) = (outer + 1, 0);
            }
        }
        self.next = [outer, step, inner];
    }

    /// The results, as `[outer, inner]`.
    pub fn finish(mut self) -> Vec<Lane> {
        lanes::fit(&mut self.results, self.dtype);
        self.results
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_results_do_not_depend_on_how_the_values_are_cut() {
        let values: Vec<Lane> = (0..24).collect();
        let cases: [([usize; 3], &[Lane]); 3] = [
            ([1, 24, 1], &[276]),
            ([4, 6, 1], &[15, 51, 87, 123]),
            ([2, 4, 3], &[18, 22, 26, 66, 70, 74]),
        ];
        for (domain, sums) in cases {
            for block in 1..=24 {
                let mut joining = Joining::new(Op::Add, DataType::Int32, 0, domain);
                values.chunks(block).for_each(|values| joining.push(values).unwrap());
                assert_eq!(joining.finish(), sums, "{domain:?} in blocks of {block}");
            }
        }
    }
}
