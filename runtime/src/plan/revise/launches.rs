//! Finds the numbers of a transcript's launches that have changed with its calls.

use std::ops::Range;
use std::sync::Arc;

use opweave_kernels::trace::{Binding, Launch};
use opweave_kernels::{HostData, Source};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::calls::Calls;
use super::form::Contents;
use super::obstacle::{Obstacle, require};

/// The differences between a transcript's launches and those that a new trace would have.
#[derive(Default)]
pub(super) struct Changes {
    pub words: Vec<ChangedWord>,
    /// What replaces the data that was computed while planning, by its address.
    data: FxHashMap<usize, Arc<HostData>>,
}

/// A new value in the uniforms of a launch.
#[derive(Clone, Copy)]
pub(super) struct ChangedWord {
    pub launch: usize,
    pub position: usize,
    pub value: u32,
}

impl Changes {
    pub fn find(calls: &mut Calls) -> Result<Self, Obstacle> {
        let (launches, classes) = (&calls.transcript.launches, calls.classes);
        let mut changes = Self::default();
        let mut fused = FxHashMap::<_, Range<usize>>::default();
        for (index, old) in launches.iter().enumerate() {
            let leaders: SmallVec<[_; 8]> =
                old.steps.iter().map(|&step| calls.leader_of(step)).collect();
            if leaders.iter().all(Option::is_none) {
                changes.rebind(old, old)?;
                continue;
            }
            let key = (classes.of_launches[index], leaders);
            if !fused.get(&key).is_some_and(|led| changes.follow(launches, index, led.clone())) {
                let new = fuse_again(calls, old)?;
                changes.rebind(old, &new)?;
                fused.insert(key, changes.compare(index, old, &new));
            }
        }
        Ok(changes)
    }

    /// What takes the place of data that the launches bind, and that is no weight.
    pub fn replacement<'a>(&'a self, data: &'a Arc<HostData>) -> &'a Arc<HostData> {
        self.data.get(&Arc::as_ptr(data).addr()).unwrap_or(data)
    }

    fn compare(&mut self, launch: usize, old: &Launch, new: &Launch) -> Range<usize> {
        let first = self.words.len();
        for (position, (&old, &value)) in old.uniforms.iter().zip(&new.uniforms).enumerate() {
            self.words.extend((old != value).then_some(ChangedWord { launch, position, value }));
        }
        first..self.words.len()
    }

    /// Repeats the changes of another of its class, unless they touch a word in which the two differed.
    fn follow(&mut self, launches: &[Launch], launch: usize, led: Range<usize>) -> bool {
        let applies = |word: &ChangedWord| {
            launches[word.launch].uniforms[word.position]
                == launches[launch].uniforms[word.position]
        };
        if !self.words[led.clone()].iter().all(applies) {
            return false;
        }
        for index in led {
            self.words.push(ChangedWord { launch, ..self.words[index] });
        }
        true
    }

    /// Data that launches shared has one place on the GPU, so they must agree on what replaces it.
    fn rebind(&mut self, old: &Launch, new: &Launch) -> Result<(), Obstacle> {
        let is_same = |(old, new): (&Binding, &Binding)| match (
            old.computed_data(),
            new.computed_data(),
            old,
            new,
        ) {
            (Some(old), Some(new), ..) => {
                let agreed = self.data.entry(Arc::as_ptr(old).addr()).or_insert(new.clone());
                Contents(agreed.clone()) == Contents(new.clone())
            }
            (.., Binding::Read(Source::Packed(old)), Binding::Read(Source::Packed(new))) => {
                old.key() == new.key()
            }
            _ => old == new,
        };
        require(old.bindings.iter().zip(&new.bindings).all(is_same), Obstacle::Bindings(node(old)))
    }
}

/// Fuses the present steps of a launch on their own, which must give its shader again.
fn fuse_again(calls: &mut Calls, old: &Launch) -> Result<Launch, Obstacle> {
    let steps = old.steps.iter().map(|&step| calls.take_step(step)).collect::<Result<_, _>>()?;
    let results: SmallVec<[_; 2]> = old.bindings.iter().filter_map(Binding::written).collect();
    match calls.replay.launches(steps, &results).map(<[Launch; 1]>::try_from) {
        Ok(Ok([new])) if (&new.shader, new.copied_parts) == (&old.shader, old.copied_parts) => {
            Ok(new)
        }
        _ => Err(Obstacle::Shader(node(old))),
    }
}

/// The first whose work it does.
fn node(launch: &Launch) -> u32 {
    launch.nodes.first().copied().unwrap_or(u32::MAX)
}
