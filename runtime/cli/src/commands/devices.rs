//! `opweave devices`

use std::fmt;

use anyhow::Result;
use opweave::{Adapter, Device};
use serde::Serialize;

use crate::{Options, load, terminal};

pub fn execute(options: &Options) -> Result<()> {
    let adapters = Device::adapters();
    if adapters.is_empty() {
        // This fails, with the library's advice on installing a driver.
        load::device(options)?;
    }
    let devices = adapters.iter().enumerate().map(Entry::new).collect();
    terminal::report(&Report { devices }, options.json)
}

#[derive(Serialize)]
struct Report {
    devices: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    index: usize,
    name: String,
    kind: String,
    backend: String,
    tier: String,
    driver: String,
}

impl Entry {
    fn new((index, adapter): (usize, &Adapter)) -> Self {
        Self {
            index,
            name: adapter.name().to_owned(),
            kind: adapter.kind().to_string(),
            backend: adapter.backend().to_owned(),
            tier: adapter.tier().to_string(),
            driver: adapter.driver().to_owned(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let heading = ["#", "name", "kind", "backend", "tier", "driver"].map(String::from);
        let rows = self.devices.iter().map(|Entry { index, name, kind, backend, tier, driver }| {
            [&index.to_string(), name, kind, backend, tier, driver].map(String::clone)
        });
        terminal::table(f, [heading].into_iter().chain(rows))
    }
}
