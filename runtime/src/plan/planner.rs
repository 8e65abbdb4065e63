//! Answers a run's query with a kept plan, a revised one or a new trace.

use std::sync::Arc;

use opweave_kernels::Result;
use parking_lot::Mutex;

use super::cache::PlanCache;
use super::planning::{Planning, Purpose};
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
        Self { program, settings, cache: Mutex::default() }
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
        self.cache.lock().insert_original(query.signature, original);
        Ok(())
    }

    fn revise_an_original(&self, query: Query) -> Result<(Arc<Plan>, Arc<Original>), Obstacle> {
        let originals = self.cache.lock().originals(query);
        let mut first_obstacle = None;
        for original in originals {
            match original.revise(&self.program, query).map(Arc::new) {
                Ok(plan) => {
                    let mut cache = self.cache.lock();
                    cache.favour(&original);
                    cache.insert(query.signature, plan.clone());
                    return Ok((plan, original));
                }
                Err(obstacle) => _ = first_obstacle.get_or_insert(obstacle),
            }
        }
        Err(first_obstacle.unwrap_or(Obstacle::NothingNear))
    }

    /// Starts to trace the whole program, as `obstacle` makes necessary. Its plan is kept unless it
    /// depends on data.
    pub fn trace<'a>(&'a self, query: Query<'a>, obstacle: Obstacle) -> Result<Planning<'a>> {
        Planning::new(&self.program, &self.settings, query, Purpose::Run(&self.cache, obstacle))
    }

    /// Like [`trace`](Self::trace), but describes each step and keeps nothing.
    #[cfg(not(target_family = "wasm"))]
    pub fn explain<'a>(&'a self, query: Query<'a>) -> Result<Planning<'a>> {
        Planning::new(&self.program, &self.settings, query, Purpose::Report(Vec::new()))
    }

    /// Lets one more original be kept without displacing an earlier one.
    #[cfg(not(target_family = "wasm"))]
    pub fn make_room(&self) {
        self.cache.lock().make_room();
    }

    /// Notes a run, and tells what the next one is expected to have, if anything.
    pub fn foresee(&self, signature: &Signature) -> Option<Signature> {
        self.cache.lock().foresee(signature)
    }
}
