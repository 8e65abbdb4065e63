//! `opweave devices --check`

use std::collections::HashSet;
use std::env::consts::{ARCH, OS};
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use opweave::{AdapterKind, Session, SessionBuilder, StepReport};
use serde::Serialize;

use super::case::Case;
use super::{Facts, elements, products};
use crate::terminal::{self, one_line};
use crate::{Options, load};

/// No case starts later than this. Some drivers take seconds to compile a product.
const TIME_LIMIT: Duration = Duration::from_secs(50);

pub fn execute(options: &Options) -> Result<()> {
    let start = Instant::now();
    let device = load::device(options)?;
    let heading = Heading {
        version: env!("CARGO_PKG_VERSION"),
        system: format!("{OS} {ARCH}"),
        tier: device.tier().to_string(),
        adapter: Facts::of(device.adapter()),
    };
    // Each line is printed as it comes, since a driver may end the process.
    let print = |text: &dyn fmt::Display| if options.json { Ok(()) } else { terminal::print(text) };
    print(&heading)?;

    let most = if device.adapter().kind() == AdapterKind::Software { 1 << 25 } else { 1 << 32 };
    let always = elements::cases().into_iter().chain(products::cases()).map(|case| (case, true));
    let mut cases = always.chain(products::tiles(most).into_iter().map(|case| (case, false)));
    let mut checker = Checker { builder: Session::builder().device(device), seen: HashSet::new() };
    let mut verdicts = Vec::new();
    while start.elapsed() < TIME_LIMIT
        && let Some((case, is_required)) = cases.next()
    {
        if let Some(verdict) = checker.judge(&case, is_required) {
            print(&verdict)?;
            verdicts.push(verdict);
        }
    }

    let failed = verdicts.iter().filter(|verdict| verdict.error.is_some()).count();
    let (passed, skipped) = (verdicts.len() - failed, cases.count());
    let seconds = start.elapsed().as_secs_f64();
    let report = Report { heading, passed, failed, skipped, seconds, cases: verdicts };
    terminal::report(&report, options.json)?;
    ensure!(failed == 0, "{failed} of {} checks failed", passed + failed);
    Ok(())
}

struct Checker {
    builder: SessionBuilder,
    /// The text of each case's first shader.
    seen: HashSet<String>,
}

impl Checker {
    /// Runs a case if it is required, or starts with a shader that no other has.
    fn judge(&mut self, case: &Case, is_required: bool) -> Option<Verdict> {
        let (shaders, result) = match self.plan(case) {
            Ok((_, _, false)) if !is_required => return None,
            Ok((session, steps, _)) => {
                (steps.iter().map(|step| step.name().to_owned()).collect(), case.check(&session))
            }
            Err(error) => (Vec::new(), Err(error)),
        };
        let error = result.err().map(|error| terminal::describe(&error));
        Some(Verdict { name: case.name(), shaders, error })
    }

    /// The case's session and steps, and whether the first of those is new.
    fn plan(&mut self, case: &Case) -> Result<(Session, Vec<StepReport>, bool)> {
        let session = case.session(&self.builder)?;
        let steps = session.explain(case.feed_to_plan()?)?;
        let is_new = self.seen.insert(steps.first().map_or(Ok(String::new()), StepReport::wgsl)?);
        Ok((session, steps, is_new))
    }
}

#[derive(Serialize)]
struct Heading {
    version: &'static str,
    system: String,
    /// The one in use.
    tier: String,
    adapter: Facts,
}

impl fmt::Display for Heading {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "opweave {} on {}, at the tier {}", self.version, self.system, self.tier)?;
        let facts = Facts::HEADINGS.into_iter().zip(self.adapter.cells());
        terminal::table(f, facts.map(|(heading, cell)| [heading.to_owned(), cell]))?;
        writeln!(f)
    }
}

#[derive(Serialize)]
struct Verdict {
    name: String,
    shaders: Vec<String>,
    error: Option<String>,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, shaders) = (&self.name, self.shaders.join(", "));
        match &self.error {
            None => writeln!(f, "ok      {name} ({shaders})"),
            Some(error) => writeln!(f, "FAILED  {name} ({shaders}): {}", one_line(error)),
        }
    }
}

/// Displays only the totals.
#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    heading: Heading,
    passed: usize,
    failed: usize,
    skipped: usize,
    seconds: f64,
    cases: Vec<Verdict>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { passed, failed, skipped, seconds, .. } = self;
        write!(f, "{passed} passed, {failed} failed in {seconds:.0} s")?;
        if *skipped > 0 {
            write!(f, "; time ran out before {skipped} more")?;
        }
        writeln!(f)
    }
}
