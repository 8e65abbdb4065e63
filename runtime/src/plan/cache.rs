//! Remembers the plans of recent runs.

use std::sync::Arc;

use smallvec::SmallVec;

use super::query::Query;
use super::revise::Original;
use super::signature::Signature;
use super::whole::Plan;

#[derive(Default)]
pub(super) struct PlanCache {
    plans: Recent<Plan, 64>,
    originals: Recent<Original, 16>,
    /// Of the last run, if it had a cache to append to.
    growing: Option<Signature>,
}

impl PlanCache {
    /// A bucket often has two or three structures, since sizes that are multiples of four differ.
    const MAX_ATTEMPTS: usize = 3;

    pub fn find(&mut self, query: Query) -> Option<Arc<Plan>> {
        let fits = |(known, plan): &&(Signature, Arc<Plan>)| {
            known == query.signature && plan.assumptions.hold_for(query)
        };
        let (_, plan) = self.plans.latest_first().find(fits)?;
        let plan = plan.clone();
        self.plans.touch(&plan);
        Some(plan)
    }

    pub fn insert(&mut self, signature: &Signature, plan: Arc<Plan>) {
        self.plans.push(signature.clone(), plan);
    }

    /// Those that are worth an attempt at revising, the most promising first.
    pub fn originals(&self, query: Query) -> SmallVec<[Arc<Original>; Self::MAX_ATTEMPTS]> {
        let is_near = |(known, original): &&(Signature, Arc<Original>)| {
            known.is_near(query.signature) && original.plan.assumptions.hold_for(query)
        };
        let mut near: SmallVec<[_; 8]> = self.originals.latest_first().filter(is_near).collect();
        near.sort_by_key(|(known, _)| !known.has_classes_of(query.signature));
        // A warm-up lists one under each class that it serves.
        let mut distinct = SmallVec::<[Arc<Original>; Self::MAX_ATTEMPTS]>::new();
        for (_, original) in near {
            let is_new = !distinct.iter().any(|other| Arc::ptr_eq(other, original));
            if is_new && distinct.len() < Self::MAX_ATTEMPTS {
                distinct.push(original.clone());
            }
        }
        distinct
    }

    /// Keeps one more original from now on.
    #[cfg(not(target_family = "wasm"))]
    pub fn make_room(&mut self) {
        const MAX_EXTRA: usize = 1024;
        self.originals.extra = MAX_EXTRA.min(self.originals.extra + 1);
    }

    pub fn insert_original(&mut self, signature: &Signature, original: impl Into<Arc<Original>>) {
        self.originals.push(signature.clone(), original.into());
    }

    /// Makes it the first to be tried next time.
    pub fn favour(&mut self, original: &Arc<Original>) {
        self.originals.touch(original);
    }

    /// What the run after this one is expected to have: a cache that has grown since the last run
    /// will most likely grow by as much again.
    pub fn foresee(&mut self, signature: &Signature) -> Option<Signature> {
        let growing = signature.grows().then(|| signature.clone());
        signature.continued_from(&std::mem::replace(&mut self.growing, growing)?)
    }
}

struct Recent<T, const N: usize> {
    /// The most recently used is last.
    items: Vec<(Signature, Arc<T>)>,
    /// How many more than `N` it keeps.
    extra: usize,
}

impl<T, const N: usize> Default for Recent<T, N> {
    fn default() -> Self {
        Self { items: Vec::new(), extra: 0 }
    }
}

impl<T, const N: usize> Recent<T, N> {
    fn latest_first(&self) -> impl Iterator<Item = &(Signature, Arc<T>)> {
        self.items.iter().rev()
    }

    fn touch(&mut self, item: &Arc<T>) {
        if let Some(position) = self.items.iter().rposition(|(_, own)| Arc::ptr_eq(own, item)) {
            self.items[position..].rotate_left(1);
        }
    }

    fn push(&mut self, signature: Signature, item: Arc<T>) {
        if self.items.len() == N + self.extra {
            self.items.remove(0);
        }
        self.items.push((signature, item));
    }
}
