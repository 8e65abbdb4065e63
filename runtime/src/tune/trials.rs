//! Compares the times that the candidates for a model's tasks have taken within that model.

use std::time::Duration;

use indexmap::IndexMap;
use opweave_kernels::{Decision, Task};

/// For each task, the times of each candidate. The first is the cheapest by price.
#[derive(Default)]
pub(crate) struct Trials(IndexMap<Task, IndexMap<usize, Vec<Duration>>>);

impl Trials {
    /// A smaller gain may be noise.
    const MARGIN: f64 = 0.98;

    /// Whether any of these has not been timed.
    pub fn lacks(&self, mut decisions: impl Iterator<Item = Decision>) -> bool {
        decisions.any(|it| !self.0.get(&it.task).is_some_and(|own| own.contains_key(&it.candidate)))
    }

    /// Takes the dispatches of one run, with their times.
    ///
    /// A candidate is charged with all that comes before the next one. That includes the sum of
    /// its parts, wherever it is fused, and otherwise is the same for its rivals.
    pub fn record(&mut self, steps: impl Iterator<Item = (Option<Decision>, Duration)>) {
        let (mut sums, mut current) = (IndexMap::<_, Duration>::new(), None);
        for (decision, time) in steps {
            current = decision.or(current);
            if let Some(Decision { task, candidate }) = current {
                *sums.entry((task, candidate)).or_default() += time;
            }
        }
        for ((task, candidate), time) in sums {
            self.0.entry(task).or_default().entry(candidate).or_default().push(time);
        }
    }

    pub fn tasks(&self) -> Vec<Task> {
        self.0.keys().copied().collect()
    }

    pub fn candidates(&self) -> usize {
        self.0.values().map(IndexMap::len).sum()
    }

    /// The candidates that have clearly beaten the cheapest.
    pub fn winners(&self) -> Vec<Decision> {
        let winner = |(&task, candidates): (&Task, &IndexMap<usize, Vec<Duration>>)| {
            let mut times = candidates.iter().map(|(&it, times)| (Self::typical(times), it));
            let (usual, _) = times.next()?;
            let (time, candidate) = times.min()?;
            (time < usual.mul_f64(Self::MARGIN)).then_some(Decision { task, candidate })
        };
        self.0.iter().filter_map(winner).collect()
    }

    /// The median, or the lower of two.
    pub fn typical(times: &[Duration]) -> Duration {
        let mut times = times.to_vec();
        times.sort_unstable();
        times.get(times.len().saturating_sub(1) / 2).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its task and candidate, if any, and its microseconds.
    type Step = (Option<(Task, usize)>, u64);

    fn winners(runs: &[&[Step]]) -> Vec<(Task, usize)> {
        let mut trials = Trials::default();
        for steps in runs {
            trials.record(steps.iter().map(|&(decided, time)| {
                let decision = decided.map(|(task, candidate)| Decision { task, candidate });
                (decision, Duration::from_micros(time))
            }));
        }
        trials.winners().into_iter().map(|it| (it.task, it.candidate)).collect()
    }

    #[test]
    fn a_candidate_pays_for_the_dispatches_that_it_adds() {
        let usual = [(None, 500), (Some((1, 0)), 100), (Some((2, 0)), 100)];
        let other = [(None, 900), (Some((1, 3)), 80), (None, 30), (Some((2, 4)), 80), (None, 10)];
        assert_eq!(winners(&[&usual, &other]), [(2, 4)]);
    }

    #[test]
    fn neither_a_small_gain_nor_one_odd_run_decides() {
        let run = |candidate, time| [(Some((1, candidate)), time)];
        assert_eq!(winners(&[&run(0, 100), &run(1, 99)]), []);
        assert_eq!(winners(&[&run(0, 100), &run(1, 50), &run(1, 110), &run(1, 110)]), []);
        assert_eq!(winners(&[&run(0, 100), &run(1, 90), &run(1, 500), &run(1, 90)]), [(1, 1)]);
    }
}
