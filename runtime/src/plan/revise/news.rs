//! How a query differs from the one that an original was traced for, other than in its shapes.

use std::sync::Arc;

use opweave_kernels::{BufferId, HostData};

use super::obstacle::Obstacle;
use crate::plan::chain::Resumption;
use crate::plan::query::Query;
use crate::plan::whole::Assumptions;

pub(super) struct News<'a> {
    pub query: Query<'a>,
    /// Those of the revision.
    pub assumptions: Assumptions,
    /// Whether a value that kernels can read is another.
    pub has_other_data: bool,
    /// Those of the original's checkpoint, and of the query's.
    rounds: Option<(&'a [u64], &'a [u64])>,
}

impl<'a> News<'a> {
    /// The original has these `assumptions`, and starts from a `resumption` that is near the query's.
    pub fn new(
        query: Query<'a>,
        assumptions: &Assumptions,
        resumption: Option<&'a Resumption>,
    ) -> Result<Self, Obstacle> {
        let (hold, resumptions) = (assumptions.hold_for(query), resumption.zip(query.resumption));
        let assumptions = if hold { Some(assumptions.clone()) } else { assumptions.renewed(query) };
        let rounds = |resumption: &'a Resumption| &resumption.checkpoint.state.rounds[..];
        Ok(Self {
            query,
            assumptions: assumptions.ok_or(Obstacle::DependsOnData)?,
            has_other_data: !hold || resumptions.is_some_and(|(old, new)| !new.has_answers_of(old)),
            rounds: resumptions.map(|(old, new)| (rounds(old), rounds(new))),
        })
    }

    /// The buffers whose values kernels get without waiting.
    pub fn readable(&self) -> impl Iterator<Item = &(BufferId, Arc<HostData>)> {
        let answers = self.query.resumption.into_iter().flat_map(|it| &it.answers);
        self.assumptions.values().iter().chain(answers)
    }

    /// What a round of the original has become: that of a frame which it started in, or a later one.
    pub fn round(&self, round: u64) -> u64 {
        let Some((old, new)) = self.rounds else { return round };
        let frame = old.iter().position(|&own| own == round).unwrap_or(old.len() - 1);
        new[frame] + (round - old[frame])
    }
}
