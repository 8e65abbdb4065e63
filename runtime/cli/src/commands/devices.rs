//! `opweave devices`

mod case;
mod check;
mod elements;
mod onnx;
mod products;

use std::fmt;

use anyhow::Result;
use opweave::{Adapter, AdapterKind, Device};
use serde::Serialize;

use crate::{Options, load, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Compare the chosen GPU's results with the host's, and print a report for a bug
    #[arg(long)]
    check: bool,
}

pub fn execute(args: &Args, options: &Options) -> Result<()> {
    if args.check {
        return check::execute(options);
    }
    let adapters = Device::adapters();
    if adapters.is_empty() {
        // This fails, with the library's advice on installing a driver.
        load::device(options)?;
    } else if adapters.iter().all(|adapter| adapter.kind() == AdapterKind::Software) {
        terminal::notice(format_args!(
            "there is only a software driver; {}",
            Device::driver_advice()
        ));
    }
    let entry = |(index, adapter)| Entry { index, facts: Facts::of(adapter) };
    let devices = adapters.iter().enumerate().map(entry).collect();
    terminal::report(&Report { devices }, options.json)
}

#[derive(Serialize)]
struct Report {
    devices: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    index: usize,
    #[serde(flatten)]
    facts: Facts,
}

#[derive(Serialize)]
struct Facts {
    name: String,
    kind: String,
    backend: String,
    tier: String,
    /// The smallest and the largest.
    subgroup_sizes: Option<[usize; 2]>,
    f16: bool,
    f64: bool,
    matrix_shapes: Vec<[usize; 3]>,
    driver: String,
}

impl Facts {
    const HEADINGS: [&str; 9] =
        ["name", "kind", "backend", "tier", "subgroups", "f16", "f64", "matrices", "driver"];

    fn of(adapter: &Adapter) -> Self {
        Self {
            name: adapter.name().to_owned(),
            kind: adapter.kind().to_string(),
            backend: adapter.backend().to_owned(),
            tier: adapter.tier().to_string(),
            subgroup_sizes: adapter.subgroup_sizes().map(|sizes| sizes.into_inner().into()),
            f16: adapter.has_f16(),
            f64: adapter.has_f64(),
            matrix_shapes: adapter.matrix_shapes(),
            driver: adapter.driver().to_owned(),
        }
    }

    /// What stands under each heading.
    fn cells(&self) -> [String; 9] {
        let subgroups = match self.subgroup_sizes {
            None => "no".to_owned(),
            Some([min, max]) if min == max => min.to_string(),
            Some([min, max]) => format!("{min}-{max}"),
        };
        let shapes: Vec<_> =
            self.matrix_shapes.iter().map(|[m, n, k]| format!("{m}x{n}x{k}")).collect();
        let matrices = if shapes.is_empty() { "no" } else { &shapes.join(",") };
        let [f16, f64] = [self.f16, self.f64].map(|has| if has { "yes" } else { "no" });
        let Self { name, kind, backend, tier, driver, .. } = self;
        [name, kind, backend, tier, &subgroups, f16, f64, matrices, driver].map(str::to_owned)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let row = |first: String, rest: [String; 9]| -> [String; 10] {
            std::array::from_fn(|at| at.checked_sub(1).map_or(&first, |at| &rest[at]).clone())
        };
        let heading = row("#".to_owned(), Facts::HEADINGS.map(String::from));
        let rows = self.devices.iter().map(|it| row(it.index.to_string(), it.facts.cells()));
        terminal::table(f, [heading].into_iter().chain(rows))
    }
}
