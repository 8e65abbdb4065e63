//! Revises the later plans of a run on a spare thread, while the run is at its first.
//!
//! The run never waits for that thread: it finds a plan in the cache, or makes it itself.

use std::sync::Arc;

use crate::execute::feed::Feed;
use crate::gpu::on_spare_thread;
use crate::plan::{Interrupt, Plan, Planner, Query};

/// A loop's condition recurs, so the guesses would never end.
const MAX_PLANS: usize = 16;

/// Goes on from the `first` plan for as long as the values that are read back can be guessed.
pub(in crate::execute) fn plan_chain(planner: &Arc<Planner>, feed: &Feed, first: &Plan) {
    let Some(mut resumption) = planner.guess_resumption(first, None) else { return };
    let (planner, signature) = (planner.clone(), feed.signature.clone());
    let host_inputs = feed.small_inputs();
    on_spare_thread(move || {
        for _ in 0..MAX_PLANS {
            let query = Query {
                signature: &signature,
                host_inputs: &host_inputs,
                resumption: Some(&resumption),
                interrupt: &Interrupt::default(),
            };
            let plan = planner.find(query).or_else(|| planner.revise(query).ok());
            match plan.and_then(|plan| planner.guess_resumption(&plan, Some(&resumption))) {
                Some(next) => resumption = next,
                None => return,
            }
        }
    });
}
