//! Decision trees in which every branch asks the same question: is a feature at most a threshold?
//!
//! ONNX's other comparisons become such branches without any loss, so the shader knows only one.

use opweave_macros::Named;

use crate::record::prelude::*;

/// What a node of a tree asks of its feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum NodeMode {
    /// Whether it is at most the threshold.
    BranchLeq = 0,
    /// Whether it is below.
    BranchLt = 1,
    /// Whether it is at least the threshold.
    BranchGte = 2,
    /// Whether it is above.
    BranchGt = 3,
    /// Whether it is equal.
    BranchEq = 4,
    /// Whether it differs.
    BranchNeq = 5,
    /// Whether it is in a set.
    BranchMember = 6,
    /// Nothing: the node votes.
    Leaf = 7,
}

/// Where a branch leads, by position among the branches or the leaves.
#[derive(Clone, Copy)]
pub(super) enum Child {
    Branch(u32),
    Leaf(u32),
}

/// A branch as a model states it.
pub(super) struct Question<'a> {
    pub mode: NodeMode,
    pub feature: i64,
    pub threshold: f64,
    /// Of [`NodeMode::BranchMember`].
    pub members: &'a [f64],
    /// Whether NaN takes the branch `yes`.
    pub is_missing_true: bool,
    pub yes: Child,
    pub no: Child,
}

#[derive(Clone, Copy)]
pub(super) struct Branch {
    pub feature: u32,
    /// NaN if no number is low enough.
    pub threshold: f64,
    pub is_missing_low: bool,
    pub low: Child,
    pub high: Child,
}

/// What a leaf adds to a score.
#[derive(Clone, Copy)]
pub(super) struct Vote {
    pub leaf: u32,
    pub target: u32,
    pub weight: f32,
}

/// Trees may share branches. All positions are within their lists.
pub(super) struct Trees {
    pub roots: Vec<Child>,
    pub branches: Vec<Branch>,
    pub leaves: usize,
    pub votes: Vec<Vote>,
    /// Whether the thresholds are `float64`.
    pub is_wide: bool,
}

/// Gives each question the branch at its own position, and puts those that sets need behind.
pub(super) struct Branches {
    stated: Vec<Branch>,
    added: Vec<Branch>,
    questions: usize,
}

impl Branches {
    pub fn new(questions: usize) -> Self {
        Self { stated: Vec::with_capacity(questions), added: Vec::new(), questions }
    }

    pub fn push(&mut self, question: &Question) -> Result<()> {
        let Question { mode, feature, threshold, is_missing_true, yes, no, .. } = *question;
        let Some(feature) = u32::try_from(feature).ok().filter(|&feature| feature < 1 << 31) else {
            bail!(InvalidModel, "there is no feature {feature}")
        };
        let test = |threshold, is_missing_low, low, high| Branch {
            feature,
            threshold,
            is_missing_low,
            low,
            high,
        };
        let at_most = |threshold| test(threshold, is_missing_true, yes, no);
        let above = |threshold| test(threshold, !is_missing_true, no, yes);
        let branch = match mode {
            NodeMode::BranchMember => self.find(at_most(f64::NAN), question.members),
            NodeMode::BranchEq => self.find(at_most(f64::NAN), &[threshold]),
            // NaN differs from everything.
            NodeMode::BranchNeq => self.find(test(f64::NAN, false, no, yes), &[threshold]),
            _ if threshold.is_nan() => at_most(f64::NAN),
            NodeMode::BranchLeq => at_most(threshold),
            NodeMode::BranchLt => at_most(below(threshold)),
            NodeMode::BranchGte => above(below(threshold)),
            NodeMode::BranchGt => above(threshold),
            NodeMode::Leaf => bail!(InvalidModel, "a branch has the mode of a leaf"),
        };
        self.stated.push(branch);
        Ok(())
    }

    pub fn finish(mut self) -> Vec<Branch> {
        self.stated.append(&mut self.added);
        self.stated
    }

    /// Like `empty`, which sends no number to its low side, but it sends `members` there.
    fn find(&mut self, empty: Branch, members: &[f64]) -> Branch {
        let mut members: Vec<_> = members.iter().copied().filter(|it| !it.is_nan()).collect();
        members.sort_unstable_by(f64::total_cmp);
        members.dedup();
        let bounds: Vec<_> = members.iter().flat_map(|&member| [below(member), member]).collect();
        if bounds.is_empty() { empty } else { self.bisect(empty, &bounds, 0, bounds.len()) }
    }

    /// Tells apart the intervals `first..=last` that `bounds` separate. The odd ones are members.
    fn bisect(&mut self, empty: Branch, bounds: &[f64], first: usize, last: usize) -> Branch {
        let middle = (first + last) / 2;
        let mut child = |first: usize, last| match first == last {
            true if first % 2 == 1 => empty.low,
            true => empty.high,
            false => {
                let branch = self.bisect(empty, bounds, first, last);
                self.added.push(branch);
                Child::Branch((self.questions + self.added.len() - 1) as u32)
            }
        };
        let (low, high) = (child(first, middle), child(middle + 1, last));
        // NaN goes where the first member does, or where the numbers below it do.
        let is_missing_low = usize::from(empty.is_missing_low) <= middle;
        Branch { threshold: bounds[middle], is_missing_low, low, high, ..empty }
    }
}

/// The threshold of the numbers that are less than `number`.
fn below(number: f64) -> f64 {
    if number == f64::NEG_INFINITY { f64::NAN } else { number.next_down() }
}

impl Trees {
    /// For each tree, the most branches and votes that a row can meet. A cycle is an error, and
    /// `name` says which branch of the model is in it.
    pub fn longest_paths(&self, name: impl Fn(usize) -> String) -> Result<Vec<usize>> {
        const UNSEEN: usize = 0;
        const OPEN: usize = usize::MAX;

        let mut votes = vec![0; self.leaves];
        self.votes.iter().for_each(|vote| votes[vote.leaf as usize] += 1);
        let length = |lengths: &[usize], child| match child {
            Child::Branch(branch) => lengths[branch as usize],
            Child::Leaf(leaf) => 1 + votes[leaf as usize],
        };
        let (mut lengths, mut path) = (vec![UNSEEN; self.branches.len()], Vec::new());
        for start in 0..lengths.len() {
            path.extend((lengths[start] == UNSEEN).then_some(start));
            while let Some(&branch) = path.last() {
                lengths[branch] = OPEN;
                let children = [self.branches[branch].low, self.branches[branch].high];
                match children.map(|child| (child, length(&lengths, child))) {
                    [(Child::Branch(child), OPEN), _] | [_, (Child::Branch(child), OPEN)] => {
                        bail!(InvalidModel, "a tree has a cycle through {}", name(child as usize))
                    }
                    [(Child::Branch(child), UNSEEN), _] | [_, (Child::Branch(child), UNSEEN)] => {
                        path.push(child as usize)
                    }
                    [(_, low), (_, high)] => {
                        lengths[branch] = 1 + low.max(high);
                        path.pop();
                    }
                }
            }
        }
        Ok(self.roots.iter().map(|&root| length(&lengths, root)).collect())
    }
}
