//! Scores rows with an ensemble of trees, on the GPU.
//!
//! Features and thresholds are compared as *keys*: integers that are ordered as the floats are. So
//! no GPU's way with NaN, subnormal numbers or `float64` has a say. A row's votes are joined in the
//! order of the trees, whatever the number of rows.

use std::ops::Range;

use indexmap::IndexSet;
use opweave_macros::Named;
use rustc_hash::FxBuildHasher;

use super::branches::{Child, Trees};
use super::scores::{samples, vector};
use crate::ir::{Template, builtin};
use crate::record::Dispatch;
use crate::record::prelude::*;
use crate::types::row_major;

static FOREST: Template = builtin!("ml", "forest");

/// The branches and votes that one thread may meet. Mesa 22 ends loops after 65,535 iterations.
const MAX_STEPS: usize = 50_000;
/// Up to so many pairs of a row and a tree, each pair has a thread: rows alone fill no GPU.
const MAX_PAIRS: usize = 1 << 21;
/// The bits of a score that no leaf has voted for: a NaN that no arithmetic makes.
const NO_VOTE: u32 = 0xffc0_5c07;

/// How the votes for a score are joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Aggregate {
    /// Their sum over the number of trees.
    Average = 0,
    /// Their sum.
    #[default]
    Sum = 1,
    /// The least.
    Min = 2,
    /// The greatest.
    Max = 3,
}

/// The tables that `forest.wgsl.tera` describes.
pub(super) struct Forest {
    roots: Tensor,
    branches: Tensor,
    wide_keys: Tensor,
    votes: Tensor,
    /// The features that any branch asks about.
    features: Tensor,
    /// How many features a row needs.
    width: usize,
    /// The trees of each dispatch.
    stages: Vec<Range<usize>>,
    targets: usize,
    is_wide: bool,
}

/// The joined votes, as `[rows, targets]`.
pub(super) struct Tally {
    /// Zero where no leaf has voted.
    pub scores: Expr,
    pub has_vote: Expr,
}

impl Forest {
    /// `paths` are the trees' [longest](Trees::longest_paths).
    pub fn new(trees: &Trees, paths: &[usize], targets: usize) -> Result<Self> {
        let fits = (1..1 << 31).contains(&targets);
        ensure!(fits, InvalidModel, "an ensemble cannot have {targets} scores");
        let (votes, first_votes) = vote_table(trees);
        let reference = |child| match child {
            Child::Branch(branch) => branch as i32,
            Child::Leaf(leaf) => !first_votes[leaf as usize],
        };
        let mut features = IndexSet::<_, FxBuildHasher>::default();
        let (mut branches, mut wide_keys) = (Vec::new(), Vec::new());
        for branch in &trees.branches {
            let (feature, _) = features.insert_full(branch.feature as i32);
            branches.extend([
                narrow_key(branch.threshold),
                (feature << 1 | usize::from(branch.is_missing_low)) as i32,
                reference(branch.low),
                reference(branch.high),
            ]);
            wide_keys.push(wide_key(branch.threshold));
        }
        // A binding cannot be empty.
        branches.extend([0; 4]);
        wide_keys.push(0);
        Ok(Self {
            roots: vector(&trees.roots.iter().copied().map(reference).collect::<Vec<_>>())?,
            branches: vector(&branches)?,
            wide_keys: vector(&wide_keys)?,
            votes: vector(&votes)?,
            width: features.iter().max().map_or(0, |&last| last as usize + 1),
            features: vector(&Vec::from_iter(features))?,
            stages: stages(paths)?,
            targets,
            is_wide: trees.is_wide,
        })
    }

    pub fn tally(&self, cx: &mut Context, x: &Tensor, aggregate: Aggregate) -> Result<Tally> {
        let x = samples(x)?;
        let (rows, trees) = (x.shape()[0], self.roots.shape()[0]);
        let needed = self.width;
        ensure!(x.shape()[1] >= needed, "the trees read {needed} features, but the input is {x:?}");
        let keys = self.keys(cx, &x)?;
        let shape = x.shape().select([1, 0].into_iter()).with(0, self.targets);
        let mut bits = Tensor::full(&shape, DataType::Uint32, NO_VOTE)?.varying_as(&shape);

        let stages = if rows == 0 { &[] } else { &self.stages[..] };
        let mut leaves = None;
        if !stages.is_empty() && cx.capacity(x.shape(), [0]).saturating_mul(trees) <= MAX_PAIRS {
            let walk = self.walking(cx.dispatch(&FOREST), &keys).constant("joins", false);
            let walk = walk.uniform("rows", rows).output("leaves", [trees, rows], DataType::Int32);
            leaves = walk.threads(trees * rows).run().map(|[leaves]| Some(leaves))?;
        }
        for stage in stages {
            let dispatch = match &leaves {
                Some(leaves) => {
                    cx.dispatch(&FOREST).constant("walks", false).input("leaves", leaves)
                }
                None => self.walking(cx.dispatch(&FOREST), &keys),
            };
            [bits] = dispatch
                .constant("joins", true)
                .constant("aggregate", aggregate.as_str())
                .constant("has_one_score", self.targets == 1)
                .input("votes", &self.votes)
                .update("scores", bits)
                .uniform("no_vote", NO_VOTE)
                .uniform("rows", rows)
                .uniform("first_tree", stage.start)
                .uniform("end_tree", stage.end)
                .threads(rows)
                .run()?;
        }

        let bits = bits.permute(&[1, 0])?.expr();
        let has_vote = !bits.eq(Expr::literal(NO_VOTE, DataType::Uint32));
        let scores = has_vote.select(&bits, 0).bit_cast(DataType::Float32);
        let is_mean = aggregate == Aggregate::Average && trees > 0;
        Ok(Tally { scores: if is_mean { scores / trees as f64 } else { scores }, has_vote })
    }

    fn walking<'cx>(&self, dispatch: Dispatch<'cx>, keys: &Tensor) -> Dispatch<'cx> {
        let is_wide = keys.dtype() == DataType::Int64;
        let dispatch = dispatch
            .constant("walks", true)
            .constant("is_wide", is_wide)
            .input("keys", keys)
            .input("roots", &self.roots)
            .input("branches", &self.branches)
            .quads(true);
        if is_wide { dispatch.input("wide_keys", &self.wide_keys) } else { dispatch }
    }

    /// The keys of the features in use, as `[features, rows]`: neighbouring threads mostly ask for
    /// the same feature, and then read neighbouring words.
    fn keys(&self, cx: &mut Context, x: &Tensor) -> Result<Tensor> {
        if self.width == 0 {
            return Tensor::zero(DataType::Int32);
        }
        let is_wide = x.dtype() == DataType::Float64 || (self.is_wide && x.dtype().is_integer());
        let at = [Expr::coordinate(&[1, x.shape()[0]], 1), self.features.padded_rank(0, 1).expr()];
        let (bits, infinity, highest) = if is_wide {
            let x = cx.map(x.expr().cast(DataType::Float64))?;
            (cx.float64_bits(&x)?.at(&at), wide_key(f64::INFINITY), i64::MAX)
        } else {
            let bits = x.at(&at).observed().cast(DataType::Float32).bit_cast(DataType::Int32);
            (bits, narrow_key(f64::INFINITY).into(), i32::MAX.into())
        };
        let size = &bits & highest;
        let keys = size.gt(infinity).select(highest, bits.lt(0).select(-&size, &size));
        cx.map_in_order(&keys, &row_major(2))
    }
}

/// The votes in the order of their leaves, and the place of each leaf's first. Place 0 is no vote.
fn vote_table(trees: &Trees) -> (Vec<u64>, Vec<i32>) {
    let mut places = vec![0; trees.leaves];
    trees.votes.iter().for_each(|vote| places[vote.leaf as usize] += 1);
    let mut end = 1;
    for count in places.iter_mut().filter(|count| **count > 0) {
        end += *count;
        *count = end;
    }
    // Each leaf's place moves from its end to its start.
    let (ends, mut table) = (places.clone(), vec![0; end as usize]);
    for vote in trees.votes.iter().rev() {
        let place = &mut places[vote.leaf as usize];
        let has_next = *place != ends[vote.leaf as usize];
        *place -= 1;
        let target = vote.target << 1 | u32::from(has_next);
        table[*place as usize] = u64::from(vote.weight.to_bits()) << 32 | u64::from(target);
    }
    (table, places)
}

fn stages(paths: &[usize]) -> Result<Vec<Range<usize>>> {
    let (mut stages, mut steps) = (Vec::<Range<usize>>::new(), 0);
    for (tree, &path) in paths.iter().enumerate() {
        let fits = path <= MAX_STEPS;
        ensure!(fits, Unsupported, "a path of a tree has more than {MAX_STEPS} branches and votes");
        // Entering and leaving the loops of a tree count as iterations too.
        let path = path + 3;
        steps += path;
        match stages.last_mut() {
            Some(stage) if steps <= MAX_STEPS => stage.end += 1,
            _ => {
                stages.push(tree..tree + 1);
                steps = path;
            }
        }
    }
    Ok(stages)
}

/// The key of the greatest `float32` that is at most `threshold`.
fn narrow_key(threshold: f64) -> i32 {
    let nearest = threshold as f32;
    let number = if f64::from(nearest) > threshold { nearest.next_down() } else { nearest };
    let size = number.abs().to_bits() as i32;
    match number {
        _ if number.is_nan() => i32::MIN,
        ..0.0 => -size,
        _ => size,
    }
}

fn wide_key(threshold: f64) -> i64 {
    let size = threshold.abs().to_bits() as i64;
    match threshold {
        _ if threshold.is_nan() => i64::MIN,
        ..0.0 => -size,
        _ => size,
    }
}
