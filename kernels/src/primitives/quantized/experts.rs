//! Products in which each row chooses its matrix from a stack. Only the chosen ones are read.

use super::block_product::BlockMatrix;
use super::by_columns::{self, Columns, MAX_HELD, Routes, Tiles};
use crate::primitives::order::{invert_indices, scan};
use crate::primitives::reduce::{Reduction, reduce};
use crate::record::prelude::*;
use crate::types::bucket;

/// The matrices of all experts, with their columns one after another.
pub(crate) enum ExpertWeights {
    /// Of `[columns, depth]`.
    Floats(Tensor),
    Blocks(Box<BlockMatrix>),
}

impl ExpertWeights {
    /// The columns of all experts together, and their depth.
    fn sizes(&self) -> [usize; 2] {
        match self {
            Self::Floats(weights) => [weights.shape()[0], weights.shape()[1]],
            Self::Blocks(matrix) => [matrix.scales.shape()[0], matrix.depth],
        }
    }
}

/// The experts that each token has chosen.
pub(crate) struct Routing {
    /// `int32` of `[tokens, choices]`, each below `experts`.
    chosen: Tensor,
    experts: usize,
    /// The choices in tiles of one expert each, as [`Routes::slots`].
    slots: Tensor,
    held: usize,
}

impl Routing {
    pub fn new(cx: &mut Context, chosen: Tensor, experts: usize) -> Result<Self> {
        // Most places of a tile would stay empty if an expert had fewer rows than it holds.
        let held = (bucket(cx.capacity(chosen.shape(), 0..2) / experts + 1) / 2).clamp(1, MAX_HELD);
        let slots = match held {
            1 => Tensor::indices([chosen.shape().elements()])?,
            _ => sort_into_tiles(cx, &chosen, experts, held)?,
        };
        Ok(Self { chosen, experts, slots, held })
    }

    /// `[tokens, choices, columns]`, for `a` of `[tokens, choices or 1, depth]`.
    pub fn multiply(&self, cx: &mut Context, a: &Tensor, b: &ExpertWeights) -> Result<Tensor> {
        let [all_columns, depth] = b.sizes();
        ensure!(a.shape()[2] == depth, "cannot multiply {a:?} by experts of depth {depth}");
        let columns = all_columns / self.experts;
        let shape = self.chosen.shape().clone().then(&[columns].into()).checked()?;
        let weights = match b {
            _ if !by_columns::suits(a) || columns == 0 => None,
            ExpertWeights::Floats(weights) => {
                Some(Columns { weights: weights.clone(), blocks: None })
            }
            ExpertWeights::Blocks(matrix) => matrix.as_columns(cx)?,
        };
        let Some(weights) = weights else { return self.sum_of_products(cx, a, b, &shape) };
        let tiles = Tiles {
            held: self.held,
            count: self.slots.shape().elements() / self.held,
            capacity: cx.capacity(&shape, 0..2).div_ceil(self.held),
            routes: Some(Routes { slots: &self.slots, matrices: &self.chosen }),
            gate: None,
            shape,
        };
        by_columns::multiply(cx, a, weights, tiles)
    }

    /// How many there are to choose from.
    pub fn experts(&self) -> usize {
        self.experts
    }

    /// The items of `[experts, columns]` that each choice picks.
    pub fn pick(&self, table: &Tensor) -> Expr {
        let column = Expr::coordinate(&table.shape()[1..], 0);
        table.at(&[self.chosen.padded_rank(0, 1).expr(), column])
    }

    fn sum_of_products(
        &self,
        cx: &mut Context,
        a: &Tensor,
        b: &ExpertWeights,
        shape: &Shape,
    ) -> Result<Tensor> {
        let domain = shape.clone().then(&[a.shape()[2]].into()).checked()?;
        let first = self.chosen.padded_rank(0, 2).expr() * shape[2];
        let (column, row) = (first + Expr::coordinate(&domain, 2), Expr::coordinate(&domain, 3));
        let weights = match b {
            ExpertWeights::Floats(weights) => weights.at(&[column, row]),
            ExpertWeights::Blocks(matrix) => matrix.weight(row, column),
        };
        let products = a.unsqueeze(&[2])?.expr().widened() * weights.widened();
        let sums = reduce(cx, products, &[false, false, false, true], Reduction::Sum)?;
        cx.map(sums.pick(3, 0)?.expr().cast(a.dtype()))
    }
}

/// Gives each expert as many tiles of `held` places as its rows need, and fills those in order.
fn sort_into_tiles(
    cx: &mut Context,
    chosen: &Tensor,
    experts: usize,
    held: usize,
) -> Result<Tensor> {
    let rows = chosen.shape().elements();
    let chosen = cx.reshape(chosen, [rows])?.expr();
    let is_chosen = Expr::coordinate(&[experts, rows], 0).eq(&chosen);
    let counts = scan(cx, is_chosen.cast(DataType::Int32), 1, |a, b| a + b)?;
    let places = cx.map((counts.pick(1, rows - 1)?.expr() + (held - 1)) / held * held)?;
    let ends = scan(cx, &places, 0, |a, b| a + b)?;

    let expert = [chosen.clone()];
    let rank = counts.at(&[chosen, Expr::coordinate(&[rows], 0)]) - 1;
    let slot = ends.at(&expert) - places.at(&expert) + rank;
    invert_indices(cx, slot, (rows / held + experts) * held)
}
