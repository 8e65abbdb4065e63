//! `OrtModelMetadata`.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr;

use ort_sys::OrtModelMetadata;

use super::loaded::Session;
use crate::boundary::{Opaque, Out, Result};
use crate::memory::Allocator;

pub struct Metadata(opweave::Metadata);

impl Opaque<OrtModelMetadata> for Metadata {}

impl Metadata {
    pub fn of(session: &Session) -> Box<Self> {
        Box::new(Self(session.runner.session.model().metadata().clone()))
    }

    pub fn producer_name(&self, allocator: Allocator) -> Result<*mut c_char> {
        allocator.string(self.0.producer_name())
    }

    pub fn graph_name(&self, allocator: Allocator) -> Result<*mut c_char> {
        allocator.string(self.0.graph_name())
    }

    pub fn graph_description(&self, allocator: Allocator) -> Result<*mut c_char> {
        allocator.string(self.0.graph_description())
    }

    pub fn domain(&self, allocator: Allocator) -> Result<*mut c_char> {
        allocator.string(self.0.domain())
    }

    pub fn description(&self, allocator: Allocator) -> Result<*mut c_char> {
        allocator.string(self.0.description())
    }

    pub fn version(&self) -> i64 {
        self.0.version()
    }

    /// Null if there is no such key. Of equal keys, the last counts.
    pub fn property(&self, allocator: Allocator, key: &str) -> Result<*mut c_char> {
        let property = self.0.properties().filter(|(own, _)| *own == key).last();
        property.map_or(Ok(ptr::null_mut()), |(_, value)| allocator.string(value))
    }

    pub fn keys(
        &self,
        allocator: Allocator,
        keys: Out<*mut *mut c_char>,
        len: Out<i64>,
    ) -> Result<()> {
        let distinct: Vec<_> = BTreeMap::from_iter(self.0.properties()).into_keys().collect();
        keys.set(allocator.strings(&distinct))?;
        len.set(distinct.len() as i64)
    }
}
