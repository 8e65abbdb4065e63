//! How a primitive picks among its candidates: by their price, unless they have been timed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;

/// How many times as long an adapter takes as the H200 that costs are fitted to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    /// For one compute unit's arithmetic in `f32`.
    pub arithmetic: f64,
    /// For as many operations on its cooperative matrices.
    pub fragments: f64,
    /// For its share of the traffic to memory.
    pub memory: f64,
    /// For a dispatch that waits for the one before.
    pub dispatch: f64,
}

impl Prices {
    /// Those that costs are stated in.
    pub const FITTED: Self = Self { arithmetic: 1.0, fragments: 1.0, memory: 1.0, dispatch: 1.0 };
}

/// Stands for a primitive, the sizes of its work and the number of its candidates.
pub type Task = u64;

/// Which candidate does a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    /// The task.
    pub task: Task,
    /// The candidate's position among those that the primitive has offered.
    pub candidate: usize,
}

/// The rule by which candidates are picked. Each is right, though their sums may round differently.
#[derive(Clone, Debug)]
pub enum Choices {
    /// The one with the lowest price.
    Cheapest,
    /// The one that has proved fastest, for the tasks that have one. Else the cheapest.
    Timed(Arc<FxHashMap<Task, usize>>),
    /// The one with this rank by price, if that is worth timing. Else the cheapest.
    Trial(usize),
}

impl Choices {
    /// No price is taken to be wrong by more than this factor.
    const DOUBT: f64 = 4.0;

    /// Picks among the candidates for some `work`, which have these `prices`. There is at least one.
    pub(crate) fn decide(&self, work: impl Hash, prices: &[f64]) -> Decision {
        let mut hasher = DefaultHasher::new();
        (work, prices.len()).hash(&mut hasher);
        let task = hasher.finish();

        let by_price = |a: &usize, b: &usize| prices[*a].total_cmp(&prices[*b]);
        let cheapest = (0..prices.len()).min_by(by_price).unwrap_or_default();
        let other = match self {
            Self::Cheapest => None,
            Self::Timed(fastest) => fastest.get(&task).copied().filter(|&it| it < prices.len()),
            Self::Trial(rank) => {
                let mut ranked = Vec::from_iter(0..prices.len());
                ranked.sort_by(by_price);
                let is_plausible = |&it: &usize| prices[it] <= Self::DOUBT * prices[cheapest];
                ranked.get(*rank).copied().filter(is_plausible)
            }
        };
        Decision { task, candidate: other.unwrap_or(cheapest) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRICES: [f64; 4] = [3.0, 2.0, 9.0, 2.0];

    #[test]
    fn trials_go_through_the_plausible_candidates_by_price() {
        let tried = [0, 1, 2, 3, 4].map(|rank| Choices::Trial(rank).decide("a", &PRICES).candidate);
        assert_eq!(tried, [1, 3, 0, 1, 1]);
    }

    #[test]
    fn a_timing_holds_only_for_its_task_and_a_candidate_that_exists() {
        let task = Choices::Cheapest.decide("a", &PRICES).task;
        let timed = |candidate| Choices::Timed(Arc::new([(task, candidate)].into_iter().collect()));
        assert_eq!(timed(2).decide("a", &PRICES).candidate, 2);
        assert_eq!(timed(2).decide("b", &PRICES).candidate, 1);
        assert_eq!(timed(2).decide("a", &PRICES[..3]).candidate, 1);
        assert_eq!(timed(4).decide("a", &PRICES).candidate, 1);
    }
}
