//! Remembers the plans of recent runs.

use std::sync::Arc;

use smallvec::SmallVec;

use super::chain::Resumption;
use super::query::Query;
use super::revise::Original;
use super::signature::{Signature, SizeClass};
use super::whole::Plan;

pub(super) struct PlanCache {
    /// The plans that runs start with. A long chain does not displace them.
    first: Shelf,
    later: Shelf,
    /// What the original of a whole run takes, without loops.
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser has no warm-up"))]
    run_bytes: usize,
    /// Of the last run, if it had a cache to append to.
    growing: Option<Signature>,
}

struct Shelf {
    plans: Recent<Plan>,
    originals: Recent<Original>,
}

impl PlanCache {
    /// A bucket often has two or three structures, since sizes that are multiples of four differ.
    const MAX_ATTEMPTS: usize = 3;
    const ORIGINALS: usize = 16;
    /// What each list may take for loops and for values from data.
    const SPARE_BYTES: usize = 32 << 20;

    /// For a program of so many calls.
    pub fn new(calls: usize) -> Self {
        let run_bytes = calls.saturating_mul(Original::BYTES_PER_CALL);
        let bytes = |runs| run_bytes.saturating_mul(runs).saturating_add(Self::SPARE_BYTES);
        let first = Shelf {
            plans: Recent::new(64, usize::MAX),
            originals: Recent::new(Self::ORIGINALS, bytes(Self::ORIGINALS)),
        };
        // The classes of the sizes from data multiply those of the inputs.
        let later = Shelf {
            plans: Recent::new(1024, bytes(1)),
            originals: Recent::new(256, bytes(2 * Self::ORIGINALS)),
        };
        Self { first, later, run_bytes, growing: None }
    }

    pub fn find(&mut self, query: Query) -> Option<Arc<Plan>> {
        let plans = &mut self.shelf(query).plans;
        let fits = |kept: &&Kept<Plan>| kept.is_for(query) && kept.item.assumptions.hold_for(query);
        let plan = plans.latest_first().find(fits)?.item.clone();
        plans.touch(&plan);
        Some(plan)
    }

    /// Whether there is a plan that would serve `query`, were its inputs' values others.
    pub fn has_other_assumptions(&mut self, query: Query) -> bool {
        self.shelf(query).plans.latest_first().any(|kept| kept.is_for(query))
    }

    pub fn insert(&mut self, query: Query, plan: Arc<Plan>) {
        self.shelf(query).plans.push(query, plan.bytes(), plan);
    }

    /// Those that are worth an attempt at revising, the most promising first.
    pub fn originals(&mut self, query: Query) -> SmallVec<[Arc<Original>; Self::MAX_ATTEMPTS]> {
        let all = self.shelf(query).originals.latest_first();
        let mut near: SmallVec<[_; 8]> = all.filter(|kept| kept.is_near(query)).collect();
        near.sort_by_cached_key(|kept| {
            (!kept.item.plan.assumptions.hold_for(query), kept.distance(query))
        });
        // A warm-up lists one under each class that it serves.
        let mut distinct = SmallVec::<[Arc<Original>; Self::MAX_ATTEMPTS]>::new();
        for Kept { item: original, .. } in near {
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
        let originals = &mut self.first.originals;
        if originals.most < Self::ORIGINALS + MAX_EXTRA {
            originals.most += 1;
            originals.budget = originals.budget.saturating_add(self.run_bytes);
        }
    }

    pub fn insert_original(&mut self, query: Query, original: Arc<Original>) {
        self.shelf(query).originals.push(query, original.bytes(), original);
    }

    /// Makes it the first to be tried next time.
    pub fn favour(&mut self, query: Query, original: &Arc<Original>) {
        self.shelf(query).originals.touch(original);
    }

    /// What the run after this one is expected to have: a cache that has grown since the last run
    /// will most likely grow by as much again.
    pub fn foresee(&mut self, signature: &Signature) -> Option<Signature> {
        let growing = signature.grows().then(|| signature.clone());
        signature.continued_from(&std::mem::replace(&mut self.growing, growing)?)
    }

    /// The answer that the last two plans got which started where `handover` leaves off.
    #[cfg(not(target_family = "wasm"))]
    pub fn recurring_answer(
        &self,
        handover: &super::Handover,
    ) -> Option<Arc<opweave_kernels::HostData>> {
        let earlier = self.later.plans.latest_first().filter_map(|kept| kept.resumption.as_ref());
        let mut answers = earlier
            .filter(|earlier| earlier.checkpoint.state.place == handover.checkpoint.state.place)
            .filter_map(|earlier| earlier.answers.last());
        let ((_, last), (_, before)) = (answers.next()?, answers.next()?);
        super::chain::has_same_data(last, before).then(|| last.clone())
    }

    fn shelf(&mut self, query: Query) -> &mut Shelf {
        if query.resumption.is_some() { &mut self.later } else { &mut self.first }
    }
}

/// An item, and the query that it was made for.
struct Kept<T> {
    signature: Signature,
    resumption: Option<Resumption>,
    bytes: usize,
    item: Arc<T>,
}

impl<T> Kept<T> {
    fn is_for(&self, query: Query) -> bool {
        self.resumption.as_ref() == query.resumption && self.signature == *query.signature
    }

    fn is_near(&self, query: Query) -> bool {
        let resumptions = query.resumption.zip(self.resumption.as_ref());
        resumptions.is_none_or(|(new, old)| new.is_near(old))
            && self.signature.is_near(query.signature)
    }

    /// From a query that is near: how many sizes have other classes, and then how far apart the
    /// sizes from data are. Their multiples change buckets at other places than they do.
    fn distance(&self, query: Query) -> (usize, usize) {
        let own = self.resumption.iter().flat_map(Resumption::sizes);
        let resumed = own.zip(query.resumption.into_iter().flat_map(Resumption::sizes));
        let given = self.signature.sizes().zip(query.signature.sizes());
        let differs = |(a, b)| usize::from(SizeClass::of(a) != SizeClass::of(b));
        let start = (given.map(differs).sum(), 0_usize);
        resumed.fold(start, |(classes, gap), (a, b)| {
            (classes + differs((a, b)), gap.max(a.abs_diff(b)))
        })
    }
}

struct Recent<T> {
    /// The most recently used is last.
    items: Vec<Kept<T>>,
    most: usize,
    /// The most bytes of all items, unless there is only one.
    budget: usize,
}

impl<T> Recent<T> {
    fn new(most: usize, budget: usize) -> Self {
        Self { items: Vec::new(), most, budget }
    }

    fn latest_first(&self) -> impl Iterator<Item = &Kept<T>> {
        self.items.iter().rev()
    }

    fn touch(&mut self, item: &Arc<T>) {
        if let Some(position) = self.items.iter().rposition(|kept| Arc::ptr_eq(&kept.item, item)) {
            self.items[position..].rotate_left(1);
        }
    }

    fn push(&mut self, query: Query, bytes: usize, item: Arc<T>) {
        let bytes = bytes + query.resumption.map_or(0, Resumption::host_bytes);
        let mut total = bytes;
        let fits = |kept: &&Kept<T>| {
            total = total.saturating_add(kept.bytes);
            total <= self.budget
        };
        let staying = self.latest_first().take(self.most - 1).take_while(fits).count();
        self.items.drain(..self.items.len() - staying);
        let (signature, resumption) = (query.signature.clone(), query.resumption.cloned());
        self.items.push(Kept { signature, resumption, bytes, item });
    }
}
