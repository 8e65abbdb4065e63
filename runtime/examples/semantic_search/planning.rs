//! Times the planning of MiniLM at each new length within a capacity bucket.
//!
//! ```text
//! cargo bench --bench planning [-- MODEL]
//! ```
//!
//! It fails if a median is above the budget, or if a new length creates anything on the device.

mod hub;
mod minilm;

use std::env;
use std::time::Duration;

use anyhow::{Result, ensure};
use opweave::{Phase, RunReport, Session};

const BUDGET: Duration = Duration::from_micros(500);

fn main() -> Result<()> {
    // cargo adds `--bench`.
    let given = env::args_os().skip(1).find(|argument| argument != "--bench");
    let session = Session::open(given.map_or_else(minilm::fetch, |path| Ok(path.into()))?)?;
    let device = session.device();
    println!("{}, {} tier", device.adapter().name(), device.tier());

    let (mut slowest, mut creates) = (Duration::ZERO, false);
    for (batch, first, lengths) in minilm::BUCKETS {
        minilm::run(&session, batch, first)?;
        let before = minilm::creations(device);
        let record = |length| minilm::run(&session, batch, length).map(|(_, report)| report);
        let runs: Vec<_> =
            lengths.clone().filter(|&length| length != first).map(record).collect::<Result<_>>()?;
        let after = minilm::creations(device);
        let [pipelines, buffers, bind_groups] = [0, 1, 2].map(|kind| after[kind] - before[kind]);

        let plan = median(runs.iter().map(|run| run.time_in(Phase::Plan)));
        let whole = median(runs.iter().map(RunReport::duration));
        ensure!(!plan.is_zero(), "the runs planned nothing");
        println!(
            "batch {batch}, lengths {lengths:?}: plan {plan:.1?} of a run's {whole:.1?} (medians); \
             created {pipelines} pipelines, {buffers} buffers, {bind_groups} bind groups"
        );
        slowest = slowest.max(plan);
        creates |= after != before;
    }
    ensure!(slowest <= BUDGET, "planning takes {slowest:.1?}, which is above {BUDGET:?}");
    ensure!(!creates, "a new length within a bucket created objects on the device");
    Ok(())
}

fn median(times: impl Iterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.collect();
    times.sort();
    times[times.len() / 2]
}
