//! `--profile`: where the time of a run goes, on the host and on the GPU.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use opweave::{Phase, RunReport, Session, StepReport};
use serde::Serialize;

use super::{DEFAULT_DURATION, milliseconds, record_run};
use crate::host_nodes::HostNode;
use crate::inputs::Inputs;
use crate::terminal;

const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 15;

/// What a profile and a trace are made of.
pub struct Samples {
    pub first_run: RunReport,
    /// The median of several plain runs.
    pub later_run: RunReport,
    /// Each at its least time in several profiles.
    pub steps: Vec<Step>,
}

impl Samples {
    /// To be called right after other runs, since an idle GPU lowers its clocks.
    pub fn take(session: &Session, inputs: &Inputs, first_run: RunReport) -> Result<Self> {
        let start = Instant::now();
        let (mut runs, mut steps) = (Vec::new(), Vec::new());
        while runs.len() < FEWEST_ROUNDS
            || runs.len() < MOST_ROUNDS && start.elapsed() < DEFAULT_DURATION
        {
            let profile = session.profile(inputs.clone())?;
            runs.push(record_run(session, inputs)?);
            keep_fastest(&mut steps, profile.iter().map(Step::new).collect());
        }
        runs.sort_by_key(RunReport::duration);
        Ok(Self { first_run, later_run: runs.swap_remove(runs.len() / 2), steps })
    }
}

fn keep_fastest(best: &mut Vec<Step>, new: Vec<Step>) {
    // Random numbers can steer a model through other steps each time.
    if !best.iter().map(|step| &step.description).eq(new.iter().map(|step| &step.description)) {
        *best = new;
        return;
    }
    for (best, new) in best.iter_mut().zip(new) {
        if new.cost.gpu_ms < best.cost.gpu_ms {
            *best = new;
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Step {
    pub template: String,
    nodes: Vec<String>,
    description: String,
    #[serde(flatten)]
    pub cost: Cost,
}

impl Step {
    fn new(report: &StepReport) -> Self {
        let time = report.gpu_time().map(|time| time.end.saturating_sub(time.start));
        let gpu_ms = milliseconds(time.unwrap_or_default());
        Self {
            template: report.name().to_owned(),
            nodes: report.nodes().to_vec(),
            description: report.to_string(),
            cost: Cost::new(gpu_ms, report.operations(), report.bytes()),
        }
    }

    /// The first node, and how many more there are.
    fn label(&self) -> String {
        match &self.nodes[..] {
            [] => String::new(),
            [only] => only.clone(),
            [first, rest @ ..] => format!("{first} and {} more", rest.len()),
        }
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Cost {
    pub gpu_ms: f64,
    operations: u64,
    bytes: u64,
    flop_per_second: f64,
    bytes_per_second: f64,
}

impl Cost {
    fn new(gpu_ms: f64, operations: u64, bytes: u64) -> Self {
        let rate = |amount: u64| if gpu_ms > 0.0 { amount as f64 * 1e3 / gpu_ms } else { 0.0 };
        let (flop_per_second, bytes_per_second) = (rate(operations), rate(bytes));
        Self { gpu_ms, operations, bytes, flop_per_second, bytes_per_second }
    }

    fn of<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Self {
        steps.into_iter().fold(Self::new(0.0, 0, 0), |sum, Step { cost, .. }| {
            let (operations, bytes) = (sum.operations + cost.operations, sum.bytes + cost.bytes);
            Self::new(sum.gpu_ms + cost.gpu_ms, operations, bytes)
        })
    }

    /// The cells under [`COST_COLUMNS`].
    fn cells(&self, total: &Self) -> [String; 4] {
        let giga = |rate: f64| match rate > 0.0 {
            true => format!("{:9.1}", rate / 1e9),
            false => String::new(),
        };
        let share = if total.gpu_ms > 0.0 { self.gpu_ms / total.gpu_ms } else { 0.0 };
        let (time, share) = (format!("{:9.4}", self.gpu_ms), format!("{:5.1}%", 100.0 * share));
        [time, share, giga(self.flop_per_second), giga(self.bytes_per_second)]
    }
}

const COST_COLUMNS: [&str; 4] = ["   GPU ms", " share", "  GFLOP/s", "     GB/s"];

#[derive(Serialize)]
struct Template {
    template: String,
    steps: usize,
    #[serde(flatten)]
    cost: Cost,
}

#[derive(Serialize)]
struct HostTime {
    phase: &'static str,
    first_run_ms: f64,
    later_run_ms: f64,
}

/// How long a node has waited for the GPU in the later run, to read a value on the host.
#[derive(Serialize)]
struct Wait {
    node: String,
    ms: f64,
}

#[derive(Serialize)]
pub struct Profile {
    steps: Vec<Step>,
    /// The slowest first.
    templates: Vec<Template>,
    total: Cost,
    host: Vec<HostTime>,
    host_nodes: Vec<HostNode>,
    waits: Vec<Wait>,
}

impl Profile {
    pub fn new(Samples { first_run, later_run, steps }: Samples) -> Self {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for step in &steps {
            groups.entry(&step.template).or_default().push(step);
        }
        let mut templates: Vec<_> = (groups.into_iter())
            .map(|(name, steps)| Template {
                template: name.clone(),
                steps: steps.len(),
                cost: Cost::of(steps),
            })
            .collect();
        templates.sort_by(|a, b| b.cost.gpu_ms.total_cmp(&a.cost.gpu_ms));

        let row = |phase, time: &dyn Fn(&RunReport) -> Duration| HostTime {
            phase,
            first_run_ms: milliseconds(time(&first_run)),
            later_run_ms: milliseconds(time(&later_run)),
        };
        let phase = |&phase: &Phase| row(phase.as_str(), &|run| run.time_in(phase));
        let mut host: Vec<_> = Phase::ALL.iter().map(phase).collect();
        host.push(row("whole run", &RunReport::duration));
        let waits = later_run.waits();
        let waits =
            waits.map(|(node, it)| Wait { node: node.into(), ms: milliseconds(it.end - it.start) });
        let (host_nodes, waits) = (HostNode::all_in(&later_run), waits.collect());
        Self { total: Cost::of(&steps), steps, templates, host, host_nodes, waits }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let row = |first: &str, second: &str, [a, b, c, d]: [String; 4], last: &str| {
            [first.to_owned(), second.to_owned(), a, b, c, d, last.to_owned()]
        };
        let columns = || COST_COLUMNS.map(String::from);

        let steps = self.steps.iter().enumerate().map(|(number, step)| {
            row(&number.to_string(), &step.template, step.cost.cells(&self.total), &step.label())
        });
        terminal::table(f, [row("step", "template", columns(), "nodes")].into_iter().chain(steps))?;
        writeln!(f)?;

        let sum = |name: &str, steps: usize, cost: &Cost| {
            row(name, &format!("{steps:5}"), cost.cells(&self.total), "")
        };
        let mut rows = vec![row("template", "steps", columns(), "")];
        rows.extend(self.templates.iter().map(|each| sum(&each.template, each.steps, &each.cost)));
        rows.push(sum("total", self.steps.len(), &self.total));
        terminal::table(f, rows)?;
        writeln!(f)?;

        let phases = self.host.iter().map(|HostTime { phase, first_run_ms, later_run_ms }| {
            [phase.to_string(), format!("{first_run_ms:12.3}"), format!("{later_run_ms:12.3}")]
        });
        let header = ["host", "first run ms", "later run ms"].map(String::from);
        terminal::table(f, [header].into_iter().chain(phases))?;
        if !self.host_nodes.is_empty() {
            writeln!(f)?;
            let header = ["node on the host", "later run ms"].map(String::from);
            terminal::table(
                f,
                [header].into_iter().chain(self.host_nodes.iter().map(HostNode::cells)),
            )?;
        }
        if self.waits.is_empty() {
            return Ok(());
        }

        writeln!(f)?;
        let waits = self.waits.iter().map(|Wait { node, ms }| [node.clone(), format!("{ms:12.3}")]);
        let header = ["node that waits for the GPU", "later run ms"].map(String::from);
        terminal::table(f, [header].into_iter().chain(waits))
    }
}
