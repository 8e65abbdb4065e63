//! The runs that may come: like one that has been, at other sizes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use opweave_kernels::{BufferId, HostData, Result};
use rustc_hash::FxHashMap;

use super::traffic::{Guess, Traffic};
use crate::execute::feed::Feed;
use crate::plan::{Interrupt, Observer, Outline, Planner, Query, Signature};

pub(super) struct Outlook {
    planner: Arc<Planner>,
    signature: Signature,
    /// A trace stops at any other that a kernel reads.
    small_inputs: FxHashMap<BufferId, Arc<HostData>>,
    traffic: Traffic,
    /// Listed by the first worker, since no run should wait for that.
    guesses: OnceLock<Vec<Guess>>,
    taken: AtomicUsize,
}

impl Outlook {
    pub fn new(planner: &Arc<Planner>, feed: &Feed, traffic: Traffic) -> Self {
        Self {
            planner: planner.clone(),
            signature: feed.signature.clone(),
            small_inputs: feed.small_inputs(),
            traffic,
            guesses: OnceLock::new(),
            taken: AtomicUsize::new(0),
        }
    }

    /// A size for each free axis of the inputs. The likeliest come first, and each only once.
    pub fn next_sizes(&self) -> Option<Vec<usize>> {
        let guesses = self.guesses.get_or_init(|| self.traffic.guesses());
        let guess = guesses.get(self.taken.fetch_add(1, Ordering::Relaxed))?;
        Some(self.traffic.sizes_of(guess))
    }

    /// What a run at these sizes would do before it first needs the GPU.
    pub fn trace(&self, sizes: &[usize], interrupt: &Interrupt) -> Result<Arc<Outline>> {
        let (mut signature, mut host_inputs) = (self.signature.clone(), self.small_inputs.clone());
        let mut sizes = sizes.iter();
        for (position, input) in signature.tensors.iter_mut().enumerate() {
            let free = (0..input.shape.len()).filter(|&axis| input.free_axes.contains(axis));
            for (axis, &size) in free.zip(&mut sizes) {
                if std::mem::replace(&mut input.shape[axis], size) != size {
                    host_inputs.remove(&BufferId::input(position));
                }
            }
        }
        let query =
            Query { signature: &signature, host_inputs: &host_inputs, resumption: None, interrupt };
        Ok(self.planner.explain(query, &mut Observer::default())?.segment.outline.clone())
    }
}
