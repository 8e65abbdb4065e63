//! `--trace`: a file in Chrome's trace event format.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use opweave::Phase;
use serde_json::{Value, json};

use super::milliseconds;
use super::profile::Samples;

const HOST: u32 = 1;
const GPU: u32 = 2;

/// Writes the first run, then a later one with the steps of the GPU beneath it.
pub fn write(path: &Path, samples: &Samples) -> Result<()> {
    let mut events = vec![track(HOST, "host"), track(GPU, "GPU")];
    let (mut host_clock, mut gpu_clock) = (0.0, 0.0);
    for (name, run) in [("first run", &samples.first_run), ("later run", &samples.later_run)] {
        let at = |time: Duration| host_clock + milliseconds(time);
        events.push(slice(HOST, name, host_clock..at(run.duration()), json!({})));
        for (phase, time) in run.phases() {
            events.push(slice(HOST, phase.as_str(), at(time.start)..at(time.end), json!({})));
        }
        // The GPU has a clock of its own, so its steps are laid end to end from here.
        let encode = run.phases().find(|&(phase, _)| phase == Phase::Encode);
        gpu_clock = encode.map_or(host_clock, |(_, time)| at(time.start));
        host_clock = at(run.duration());
    }
    for step in &samples.steps {
        let end = gpu_clock + step.cost.gpu_ms;
        events.push(slice(GPU, &step.template, gpu_clock..end, serde_json::to_value(step)?));
        gpu_clock = end;
    }
    let trace = json!({"traceEvents": events, "displayTimeUnit": "ms"});
    fs::write(path, trace.to_string()).with_context(|| format!("cannot write {}", path.display()))
}

fn track(id: u32, name: &str) -> Value {
    json!({"ph": "M", "pid": 1, "tid": id, "name": "thread_name", "args": {"name": name}})
}

fn slice(track: u32, name: &str, milliseconds: Range<f64>, details: Value) -> Value {
    let (start, end) = (1e3 * milliseconds.start, 1e3 * milliseconds.end);
    json!({
        "ph": "X", "pid": 1, "tid": track, "name": name,
        "ts": start, "dur": end - start, "args": details,
    })
}
