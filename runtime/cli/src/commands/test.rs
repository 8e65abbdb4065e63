//! `opweave test`

mod case;
mod data_set;

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use self::case::Case;
use crate::terminal::one_line;
use crate::{Options, load, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A case (a model beside test_data_set_* folders), or a folder with cases at any depth
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
}

pub fn execute(args: &Args, options: &Options) -> Result<()> {
    let mut cases = Vec::new();
    for folder in &args.folders {
        cases.extend(Case::find(folder)?);
    }
    let builder = load::builder(load::device(options)?, options);

    let bar = terminal::progress_bar("testing", cases.len() as u64);
    let mut verdicts = Vec::new();
    for case in &cases {
        bar.set_message(one_line(case.name()));
        let error = case.check(&builder).err().map(|error| terminal::describe(&error));
        let verdict = Verdict { name: case.name().to_owned(), passed: error.is_none(), error };
        if !options.json {
            bar.suspend(|| terminal::print(&verdict))?;
        }
        verdicts.push(verdict);
        bar.inc(1);
    }
    bar.finish_and_clear();

    let passed = verdicts.iter().filter(|verdict| verdict.passed).count();
    let failed = cases.len() - passed;
    terminal::report(&Report { passed, failed, cases: verdicts }, options.json)?;
    ensure!(failed == 0, "{failed} of {} cases failed", cases.len());
    Ok(())
}

#[derive(Serialize)]
struct Verdict {
    name: String,
    passed: bool,
    error: Option<String>,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = one_line(&self.name);
        match &self.error {
            None => writeln!(f, "ok      {name}"),
            Some(error) => writeln!(f, "FAILED  {name}: {}", error.replace('\n', "\n        ")),
        }
    }
}

/// Displays only the totals, since each verdict is printed as it comes.
#[derive(Serialize)]
struct Report {
    passed: usize,
    failed: usize,
    cases: Vec<Verdict>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} passed, {} failed", self.passed, self.failed)
    }
}
