//! `OrtRunOptions`.

use std::ffi::{CStr, CString, c_int};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opweave::ort::RunConfig;
use ort_sys::OrtRunOptions;

use super::pairs::Pairs;
use crate::boundary::{Opaque, Result};

/// Clones are terminated together.
#[derive(Clone)]
pub struct RunOptions {
    is_terminated: Arc<AtomicBool>,
    entries: Pairs,
    // These three are only kept for the program to read back.
    tag: CString,
    severity: c_int,
    verbosity: c_int,
}

impl Opaque<OrtRunOptions> for RunOptions {}

impl RunOptions {
    pub fn create() -> Box<Self> {
        let (is_terminated, entries, tag) = Default::default();
        Box::new(Self { is_terminated, entries, tag, severity: -1, verbosity: 0 })
    }

    pub fn config(&self) -> Result<RunConfig> {
        Ok(RunConfig::parse(self.entries.iter())?)
    }

    pub fn cancellation(&self) -> impl Fn() -> bool + use<> {
        let is_terminated = self.is_terminated.clone();
        move || is_terminated.load(Relaxed)
    }

    pub fn terminate(&self) {
        self.is_terminated.store(true, Relaxed);
    }

    pub fn resume(&self) {
        self.is_terminated.store(false, Relaxed);
    }

    pub fn entry(&self, key: &str) -> Option<&CStr> {
        self.entries.get(key)
    }

    pub fn set_entry(&mut self, key: &str, value: &str) {
        self.entries.set(key, value);
    }

    pub fn tag(&self) -> &CStr {
        &self.tag
    }

    pub fn set_tag(&mut self, tag: Option<&CStr>) {
        self.tag = tag.unwrap_or_default().into();
    }

    pub fn severity(&self) -> c_int {
        self.severity
    }

    pub fn set_severity(&mut self, level: c_int) {
        self.severity = level;
    }

    pub fn verbosity(&self) -> c_int {
        self.verbosity
    }

    pub fn set_verbosity(&mut self, level: c_int) {
        self.verbosity = level;
    }
}
