//! A report, for people.

use std::fmt::{self, Display, Formatter};

use super::report::{Report, ValueReport};

/// Of the faults after the first, and of the nodes that could not be checked.
const MOST_LISTED: usize = 8;

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let count = self.values.len();
        writeln!(f, "Compared {count} results with {}, node by node.", self.reference)?;
        let shown = if f.alternate() { self.values.iter().collect() } else { self.milestones() };
        if shown.len() < count {
            writeln!(f, "At these the error has doubled, or a node is at fault:")?;
        }
        writeln!(f)?;
        table(f, &shown)?;
        writeln!(f)?;

        for output in &self.outputs {
            match output.error {
                Some(error) => writeln!(f, "Output {:?}: error {}", output.name, short(error))?,
                None => writeln!(f, "Output {:?}: not compared", output.name)?,
            }
        }
        let unchecked = self.values.iter().filter_map(|it| Some((it, it.unchecked.as_ref()?)));
        for (value, reason) in unchecked.clone().take(MOST_LISTED) {
            let reason = reason.lines().next().unwrap_or_default().replace(char::is_control, " ");
            writeln!(f, "Not checked: node {:?}: {reason}", value.node)?;
        }
        if let Some(more @ 1..) = unchecked.count().checked_sub(MOST_LISTED) {
            writeln!(f, "Not checked: {more} more")?;
        }
        if !self.overflows.is_empty() {
            writeln!(f, "Nodes that overflow float16: {}", list(&self.overflows))?;
        }
        if !self.float32_nodes.is_empty() {
            writeln!(f, "Nodes to keep in float32: {}", list(&self.float32_nodes))?;
        }
        match &self.finding {
            Some(finding) => write!(f, "First fault: {}", finding.message),
            None => write!(f, "No fault found."),
        }
    }
}

impl Report {
    /// The results that show how the error grows, with the first faults and the last result.
    fn milestones(&self) -> Vec<&ValueReport> {
        let (mut level, mut faults) = (0.0, 0);
        let is_shown = |&(position, value): &(usize, &ValueReport)| {
            let has_grown = value.error > 2.0 * level;
            level = if has_grown { value.error } else { level };
            faults += usize::from(value.fault.is_some());
            let is_listed = value.fault.is_some() && faults <= MOST_LISTED;
            has_grown || is_listed || position + 1 == self.values.len()
        };
        self.values.iter().enumerate().filter(is_shown).map(|(_, value)| value).collect()
    }
}

fn table(f: &mut Formatter<'_>, values: &[&ValueReport]) -> fmt::Result {
    let header = ["node", "operator", "result", "largest", "error", "own", "inherited", ""];
    let rows: Vec<_> =
        [header.map(String::from)].into_iter().chain(values.iter().map(|it| row(it))).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..header.len()).filter_map(width).collect();
    for row in &rows {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
        writeln!(f, "{}", cells.collect::<String>().trim_end())?;
    }
    Ok(())
}

fn row(value: &ValueReport) -> [String; 8] {
    let error = |error| if value.unchecked.is_some() { "-".into() } else { short(error) };
    let remarks = [(value.nan, "NaN"), (value.infinite, "infinite")];
    let remarks =
        remarks.iter().filter(|it| it.0 > 0).map(|(count, kind)| format!("{count} {kind}"));
    let remarks = remarks.chain(value.fault.map(|_| "<- fault".into()));
    [
        value.node.escape_debug().to_string(),
        value.kind(),
        value.value_type.clone(),
        short(value.largest),
        error(value.error),
        error(value.own_error),
        error(value.inherited_error),
        remarks.collect::<Vec<_>>().join(" "),
    ]
}

fn short(number: f64) -> String {
    if number == 0.0 { "0".into() } else { format!("{number:.1e}") }
}

/// As the option takes them.
fn list(names: &[String]) -> String {
    names.iter().map(|name| name.escape_debug().to_string()).collect::<Vec<_>>().join(",")
}
