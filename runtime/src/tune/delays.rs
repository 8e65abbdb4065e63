//! Tells from submissions that have nothing to do whether another program has the GPU.
//!
//! A GPU serves programs in turns of a millisecond or more. Each probe then waits about as long as
//! the last, so the times repeat, and the smallest load passes for all that the GPU can do.

use parking_lot::Mutex;

use crate::gpu::AdapterKind;

/// The seconds that such submissions have taken.
#[derive(Default)]
pub(super) struct Delays(Mutex<Vec<f64>>);

impl Delays {
    /// More than a sleeping thread takes to wake.
    const TURN: f64 = 1.5e-3;
    /// The wait for a discrete GPU spins, so a shorter turn shows too.
    const SHORT_TURN: f64 = 0.4e-3;

    pub fn note(&self, seconds: f64) {
        self.0.lock().push(seconds);
    }

    /// What any submission takes.
    pub fn least(&self) -> f64 {
        self.0.lock().iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// Whether even the quickest may have waited. Then the rest tell nothing.
    pub fn are_all_long(&self) -> bool {
        self.least() > Self::TURN
    }

    /// Whether so many have waited for a turn that the best of a few timings may have, too.
    pub fn are_common(&self, kind: AdapterKind) -> bool {
        let turn = match kind {
            AdapterKind::Discrete => Self::SHORT_TURN,
            // Programs take no turns on it.
            AdapterKind::Software => return false,
            _ => Self::TURN,
        };
        let (late, all) = (self.least() + turn, self.0.lock());
        10 * all.iter().filter(|&&seconds| seconds > late).count() > all.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_of_another_program_are_told_from_jitter() {
        use AdapterKind::{Discrete, Integrated, Software};

        // So many submissions of so many milliseconds.
        let cases = [
            (Discrete, [(8, 0.03), (40, 1.2)], true),
            (Discrete, [(46, 0.03), (2, 30.0)], false),
            (Integrated, [(40, 0.3), (8, 2.1)], true),
            (Integrated, [(8, 0.3), (40, 1.3)], false),
            (Software, [(8, 0.1), (40, 9.0)], false),
        ];
        for (kind, runs, is_busy) in cases {
            let delays = Delays::default();
            for (count, milliseconds) in runs {
                (0..count).for_each(|_| delays.note(milliseconds / 1e3));
            }
            assert_eq!(delays.are_common(kind), is_busy, "{kind:?} {runs:?}");
        }
    }
}
