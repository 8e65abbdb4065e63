//! Answers a run's query with a kept plan, a revised one or a new trace.

use std::sync::Arc;

use opweave_kernels::Result;
use parking_lot::Mutex;

use super::cache::PlanCache;
use super::planning::{Observer, Traced, trace};
use super::program::Program;
use super::query::Query;
use super::revise::{Obstacle, Original};
use super::settings::Settings;
use super::signature::Signature;
use super::whole::Plan;

/// Plans one program. Threads share it, and none holds its lock while it plans.
pub(crate) struct Planner {
    pub program: Program,
    settings: Settings,
    cache: Mutex<PlanCache>,
}

impl Planner {
    pub fn new(program: Program, settings: Settings) -> Self {
        let cache = Mutex::new(PlanCache::new(program.calls.len()));
        Self { program, settings, cache }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// A plan that has been made before.
    pub fn find(&self, query: Query) -> Option<Arc<Plan>> {
        self.cache.lock().find(query)
    }

    /// A plan that is derived from one for nearby shapes, and kept.
    pub fn revise(&self, query: Query) -> Result<Arc<Plan>, Obstacle> {
        self.revise_an_original(query).map(|(plan, _)| plan)
    }

    /// Makes an original that can be revised for `query` the first to be tried for sizes of its class.
    #[cfg(not(target_family = "wasm"))]
    pub fn find_original_for_class(&self, query: Query) -> Result<(), Obstacle> {
        let (_, original) = self.revise_an_original(query)?;
        self.cache.lock().insert_original(query, original);
        Ok(())
    }

    fn revise_an_original(&self, query: Query) -> Result<(Arc<Plan>, Arc<Original>), Obstacle> {
        if query.resumption.is_some_and(|resumption| !resumption.is_key()) {
            return Err(Obstacle::DependsOnData);
        }
        let originals = self.cache.lock().originals(query);
        let mut first_obstacle = None;
        for original in originals {
            match original.revise(&self.program, query).map(Arc::new) {
                Ok(plan) => {
                    let mut cache = self.cache.lock();
                    cache.favour(query, &original);
                    cache.insert(query, plan.clone());
                    return Ok((plan, original));
                }
                Err(obstacle) => _ = first_obstacle.get_or_insert(obstacle),
            }
        }
        Err(first_obstacle.unwrap_or(Obstacle::NothingNear))
    }

    /// Calls every kernel up to the next readback, as `obstacle` makes necessary. The plan is kept
    /// unless it depends on data.
    pub fn trace(
        &self,
        query: Query,
        obstacle: Obstacle,
        observer: &mut Observer,
    ) -> Result<Arc<Plan>> {
        let may_vary = query.resumption.is_some()
            || query.signature.has_free_sizes()
            || self.cache.lock().has_other_assumptions(query);
        let recording = match query.resumption {
            // A revision makes only a few launches, so it could not describe them all.
            _ if query.signature.is_logged => Err(Obstacle::Described),
            Some(resumption) if !resumption.is_key() => Err(Obstacle::DependsOnData),
            _ if may_vary => Ok(()),
            _ => Err(Obstacle::FixedSizes),
        };
        let Traced { plan, original, depends_on_data } =
            trace(&self.program, &self.settings, query, recording, observer)?;
        // What holds for this plan has held for the earlier ones, and says more than their absence.
        let obstacle = original.as_ref().err().unwrap_or(&obstacle);
        tracing::info!(
            "planned {} dispatches; no earlier plan was revised, as {}",
            plan.segment.dispatches(),
            obstacle.describe(&self.program)
        );
        if !depends_on_data {
            let mut cache = self.cache.lock();
            cache.insert(query, plan.clone());
            original.into_iter().for_each(|it| cache.insert_original(query, Arc::new(it)));
        }
        Ok(plan)
    }

    /// Like [`trace`](Self::trace), but keeps nothing.
    #[cfg(not(target_family = "wasm"))]
    pub fn explain(&self, query: Query, observer: &mut Observer) -> Result<Arc<Plan>> {
        let traced =
            trace(&self.program, &self.settings, query, Err(Obstacle::Described), observer);
        traced.map(|traced| traced.plan)
    }

    /// Lets one more original be kept without displacing an earlier one.
    #[cfg(not(target_family = "wasm"))]
    pub fn make_room(&self) {
        self.cache.lock().make_room();
    }

    /// Where a run will go on after `plan`, which started from `last`, if what it reads back is
    /// what the last two plans from there were made for.
    #[cfg(not(target_family = "wasm"))]
    pub fn guess_resumption(
        &self,
        plan: &Plan,
        last: Option<&super::Resumption>,
    ) -> Option<super::Resumption> {
        let (super::Ending::Handover(handover), [wanted]) =
            (&plan.ending, &plan.segment.downloads[..])
        else {
            return None;
        };
        let answer = self.cache.lock().recurring_answer(handover)?;
        let fits = (answer.dtype(), answer.elements()) == (wanted.dtype, wanted.elements);
        fits.then(|| handover.resume(last, Some(answer)))
    }

    /// Notes a run, and tells what the next one is expected to have, if anything.
    pub fn foresee(&self, signature: &Signature) -> Option<Signature> {
        self.cache.lock().foresee(signature)
    }
}
