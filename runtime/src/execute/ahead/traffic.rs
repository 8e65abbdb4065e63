//! What the runs of a session have shown of their sizes, and which others that makes likely.

use std::cmp::Reverse;

use opweave_kernels::bucket;
use opweave_kernels::trace::Input;
use smallvec::SmallVec;

/// More sizes that vary on their own have too many combinations to guess among.
const MAX_VARYING: usize = 3;

/// A value for each size that varies.
pub(super) type Guess = SmallVec<[usize; MAX_VARYING]>;

#[derive(Clone, Default)]
pub(super) struct Traffic {
    /// The free sizes of the last run.
    last: Vec<usize>,
    /// One for each free axis of the inputs. Empty until the sizes have changed.
    axes: Vec<Axis>,
}

#[derive(Clone, Copy)]
struct Axis {
    /// The first axis that has always had the same size as this one.
    leader: usize,
    least: usize,
    most: usize,
}

/// How the sizes of a run compare with the earlier ones.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Change {
    None,
    /// It looks like a step of decoding, whose sizes say nothing about other runs.
    Token,
    /// They are others, and make no new guess likely.
    Within,
    Wider,
}

impl Traffic {
    pub fn note(&mut self, inputs: &[Input]) -> Change {
        let sizes = || inputs.iter().flat_map(Input::free_sizes);
        // A cache starts empty, and has headroom if it stays on the device.
        if sizes().any(|size| size == 0) || inputs.iter().any(|input| input.headroom.is_some()) {
            self.last.clear();
            return Change::Token;
        }
        if sizes().eq(self.last.iter().copied()) {
            return Change::None;
        }
        let (now, before): (Vec<_>, _) = (sizes().collect(), self.outline());
        let last = std::mem::replace(&mut self.last, now.clone());
        if last.len() != now.len() {
            return Change::None;
        }
        if last.iter().zip(&now).all(|(&last, &now)| now == last || now == last + 1) {
            return Change::Token;
        }
        self.include(&last);
        self.include(&now);
        if self.outline() == before { Change::Within } else { Change::Wider }
    }

    /// One of each combination of size classes, in and around the buckets so far. The likeliest come first.
    pub fn guesses(&self) -> Vec<Guess> {
        if self.varying().count() > MAX_VARYING {
            return Vec::new();
        }
        let mut guesses = vec![(0, Guess::new())];
        for position in self.varying() {
            let samples = self.axes[position].samples();
            let extended = guesses.iter().flat_map(|(rarity, guess)| {
                let with = move |size| guess.iter().copied().chain([size]).collect();
                samples.iter().map(move |&(own, size)| (rarity + own, with(size)))
            });
            guesses = extended.collect();
        }
        // A larger bucket holds more sizes.
        let volume = |guess: &Guess| guess.iter().map(|size| size.ilog2()).sum::<u32>();
        guesses.sort_by_key(|(rarity, guess)| (*rarity, Reverse(volume(guess))));
        guesses.into_iter().map(|(_, guess)| guess).collect()
    }

    /// The size of each free axis.
    pub fn sizes_of(&self, guess: &Guess) -> Vec<usize> {
        let varying: Vec<_> = self.varying().collect();
        let size = |axis: &Axis| {
            varying.iter().position(|&it| it == axis.leader).map_or(axis.least, |it| guess[it])
        };
        self.axes.iter().map(size).collect()
    }

    fn include(&mut self, sizes: &[usize]) {
        if self.axes.len() != sizes.len() {
            self.axes = vec![Axis { leader: 0, least: usize::MAX, most: 0 }; sizes.len()];
        }
        let mut leaders = rustc_hash::FxHashMap::default();
        for (position, (axis, &size)) in self.axes.iter_mut().zip(sizes).enumerate() {
            let leader = *leaders.entry((axis.leader, size)).or_insert(position);
            *axis = Axis { leader, least: axis.least.min(size), most: axis.most.max(size) };
        }
    }

    /// The leaders that have had several sizes.
    fn varying(&self) -> impl Iterator<Item = usize> {
        let varies = |(position, axis): (usize, &Axis)| {
            (axis.leader == position && axis.least < axis.most).then_some(position)
        };
        self.axes.iter().enumerate().filter_map(varies)
    }

    /// All that the guesses depend on.
    fn outline(&self) -> Vec<[usize; 3]> {
        let of = |at: usize| [at, bucket(self.axes[at].least), bucket(self.axes[at].most)];
        self.varying().map(of).collect()
    }
}

impl Axis {
    /// One size of each class, after a measure of how rare it is.
    fn samples(&self) -> Vec<(u32, usize)> {
        /// What each class lies below the top of its bucket, and its rarity. Half of all sizes are
        /// odd, and the top is where inputs are cut off.
        const CLASSES: [(usize, u32); 5] = [(1, 0), (0, 1), (2, 1), (4, 2), (8, 2)];
        /// The rarity of each bucket that lies between a size and those so far.
        const PER_BUCKET: u32 = 2;

        let [low, high] = [self.least, self.most].map(|size| bucket(size).ilog2());
        let of_bucket = |power: u32| {
            let (top, distance) = (1_usize << power, power.abs_diff(power.clamp(low, high)));
            let inside = CLASSES.into_iter().filter(move |&(below, _)| 2 * below < top);
            inside.map(move |(below, rarity)| (rarity + PER_BUCKET * distance, top - below))
        };
        (low.saturating_sub(2)..=high + 1).flat_map(of_bucket).collect()
    }
}

#[cfg(test)]
mod tests {
    use opweave_kernels::DataType;

    use super::*;

    /// The changes that runs make, each of which has one input with these free sizes.
    fn note_all<const N: usize>(traffic: &mut Traffic, runs: &[[usize; N]]) -> Vec<Change> {
        let input = |sizes: [usize; N]| Input {
            free_axes: (0..N).collect(),
            ..Input::dense(sizes.into(), DataType::Float32)
        };
        runs.iter().map(|&sizes| traffic.note(&[input(sizes)])).collect()
    }

    #[test]
    fn sizes_that_have_always_been_equal_stay_so_and_constant_ones_stay() {
        let mut traffic = Traffic::default();
        let changes = note_all(&mut traffic, &[[3, 20, 20], [3, 20, 20], [3, 27, 27], [3, 18, 18]]);
        assert_eq!(changes, [Change::None, Change::None, Change::Wider, Change::Within]);
        let sizes: Vec<_> = traffic.guesses().iter().map(|it| traffic.sizes_of(it)).collect();
        assert_eq!(sizes[0], [3, 31, 31]);
        assert!(sizes.iter().all(|it| it[0] == 3 && it[1] == it[2] && (5..=64).contains(&it[1])));
        assert_eq!(sizes.len(), 3 + 4 + 5 + 5);
    }

    #[test]
    fn two_texts_that_are_decoded_give_no_guess() {
        let mut traffic = Traffic::default();
        // The new tokens, the cache and the mask.
        let runs = [[9, 0, 9], [1, 9, 10], [1, 10, 11], [30, 0, 30], [1, 30, 31], [1, 31, 32]];
        let changes = note_all(&mut traffic, &runs);
        assert!(changes.iter().all(|it| matches!(it, Change::None | Change::Token)), "{changes:?}");
    }
}
