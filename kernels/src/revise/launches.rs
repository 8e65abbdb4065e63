//! Finds the numbers of a draft's launches that have changed with its calls.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::calls::Calls;
use super::form::Contents;
use super::twins::Twins;
use super::{Draft, Patch};
use crate::compile::{Binding, Fuser, Launch};
use crate::host::HostData;
use crate::ir::{Source, Step};

/// The differences between a draft's launches and those of the new trace.
#[derive(Default)]
pub(super) struct Changes {
    pub patches: Vec<Patch>,
    /// What replaces the data that was computed while planning, by its address.
    pub data: FxHashMap<usize, Arc<HostData>>,
}

impl Changes {
    /// `None` if a launch would need another shader or other bindings.
    pub fn find(draft: &Draft, twins: &Twins, calls: &mut Calls) -> Option<Self> {
        let mut changes = Self::default();
        let mut lowered = FxHashMap::<_, Range<usize>>::default();
        for (index, old) in draft.launches.iter().enumerate() {
            let leaders: SmallVec<[_; 8]> =
                old.steps.iter().map(|&step| calls.leader_of(step)).collect();
            if leaders.iter().all(Option::is_none) {
                changes.rebind(old, old)?;
                continue;
            }
            let key = (twins.launches[index], leaders);
            if !lowered.get(&key).is_some_and(|led| changes.follow(draft, index, led.clone())) {
                let new = lower(draft, twins, calls, old)?;
                changes.rebind(old, &new)?;
                lowered.insert(key, changes.compare(index, old, &new));
            }
        }
        Some(changes)
    }

    fn compare(&mut self, launch: usize, old: &Launch, new: &Launch) -> Range<usize> {
        let first = self.patches.len();
        let words = old.uniforms.iter().zip(&new.uniforms).enumerate();
        let changed = words.filter(|(_, (old, new))| old != new);
        self.patches.extend(changed.map(|(word, (_, &value))| Patch { launch, word, value }));
        first..self.patches.len()
    }

    /// Repeats a twin's patches, unless they touch a number in which the two differed.
    fn follow(&mut self, draft: &Draft, launch: usize, led: Range<usize>) -> bool {
        let old = |launch: usize, word: usize| draft.launches[launch].uniforms[word];
        let applies = |patch: &Patch| old(patch.launch, patch.word) == old(launch, patch.word);
        if !self.patches[led.clone()].iter().all(applies) {
            return false;
        }
        for position in led {
            self.patches.push(Patch { launch, ..self.patches[position] });
        }
        true
    }

    /// Data that launches shared has one place on the GPU, so they must agree on what replaces it.
    fn rebind(&mut self, old: &Launch, new: &Launch) -> Option<()> {
        for (old, new) in old.bindings.iter().zip(&new.bindings) {
            let is_same = match (old.computed_data(), new.computed_data(), old, new) {
                (Some(old), Some(new), ..) => {
                    let agreed = self.data.entry(Arc::as_ptr(old).addr()).or_insert(new.clone());
                    Contents(agreed.clone()) == Contents(new.clone())
                }
                (.., Binding::Read(Source::Packed(old)), Binding::Read(Source::Packed(new))) => {
                    old.key() == new.key()
                }
                _ => old == new,
            };
            is_same.then_some(())?;
        }
        Some(())
    }
}

/// Fuses the present steps of a launch on their own, which must give its shader again.
fn lower(draft: &Draft, twins: &Twins, calls: &mut Calls, old: &Launch) -> Option<Launch> {
    let steps: Vec<_> =
        old.steps.iter().map(|&step| calls.take_step(step)).collect::<Option<_>>()?;
    let first = steps.iter().flat_map(Step::outputs).min()?.index();
    let end = draft.journal.entries[twins.authors[*old.steps.last()?]].call.buffers.end;
    let results: SmallVec<[_; 2]> = old.bindings.iter().filter_map(Binding::written).collect();

    calls.cx.buffers.seek(end);
    let fuser = Fuser::new(steps, calls.cx.target(), first, draft.fusion_bindings);
    let [fused] = fuser.fuse(&results).try_into().ok()?;
    Launch::new(fused, calls.cx.target()).ok().filter(|new| new.shader == old.shader)
}
