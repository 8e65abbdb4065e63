//! The nodes that the host computes, as `inspect` and `bench` list them.

use std::collections::BTreeMap;
use std::fmt;

use opweave::RunReport;
use serde::Serialize;

#[derive(Serialize)]
pub struct HostNode {
    node: String,
    ms: f64,
}

impl HostNode {
    /// Those of a run, the slowest first. One in a loop has the sum of its times.
    pub fn all_in(report: &RunReport) -> Vec<Self> {
        let mut times = BTreeMap::<_, f64>::new();
        for (node, time) in report.host_work() {
            *times.entry(node).or_default() += 1e3 * (time.end - time.start).as_secs_f64();
        }
        let mut nodes: Vec<_> =
            times.into_iter().map(|(node, ms)| Self { node: node.into(), ms }).collect();
        nodes.sort_by(|a, b| b.ms.total_cmp(&a.ms));
        nodes
    }

    /// A row of a table.
    pub fn cells(&self) -> [String; 2] {
        [self.node.clone(), format!("{:12.3}", self.ms)]
    }
}

impl fmt::Display for HostNode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {:.3} ms", self.node, self.ms)
    }
}
