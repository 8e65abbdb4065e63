//! Revises the later plans of a run on a spare thread, while the run is at its first.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use crate::execute::feed::Feed;
use crate::gpu::on_spare_thread;
use crate::plan::{Interrupt, Plan, Planner, Query, Resumption};

/// A loop's condition recurs, so the guesses would never end.
const MAX_PLANS: usize = 16;

/// That thread, as its run sees it. It leaves its plans in the planner's cache.
pub(in crate::execute) struct Forerunner {
    /// Tells where each plan starts as the thread takes it on.
    announcements: Receiver<Resumption>,
    latest: Option<Resumption>,
}

impl Forerunner {
    /// Goes on from the `first` plan for as long as the values that are read back can be guessed.
    pub fn start(planner: &Arc<Planner>, feed: &Feed, first: &Plan) -> Option<Self> {
        let mut resumption = planner.guess_resumption(first, None)?;
        let (planner, signature) = (planner.clone(), feed.signature.clone());
        let (host_inputs, (announce, announcements)) = (feed.small_inputs(), mpsc::channel());
        on_spare_thread(move || {
            for _ in 0..MAX_PLANS {
                let Ok(()) = announce.send(resumption.clone()) else { return };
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
        Some(Self { announcements, latest: None })
    }

    /// Blocks while the thread is at the plan that starts from `wanted`, which is quicker than
    /// making that again.
    pub fn wait_if_at(&mut self, wanted: &Resumption) {
        let announcements = &self.announcements;
        self.latest = announcements.try_iter().last().or(self.latest.take());
        if self.latest.as_ref() == Some(wanted) {
            self.latest = announcements.recv().ok();
        }
    }
}
