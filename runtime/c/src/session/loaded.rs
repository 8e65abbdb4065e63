//! Makes sessions, and describes their inputs and outputs.

use std::ffi::{c_char, c_int};
use std::path::PathBuf;
use std::sync::Arc;

use opweave::ort::{ProviderOptions, Reading};
use opweave::{ModelSource, ValueInfo};
use ort_sys::{OrtMemoryInfo, OrtSession};

use crate::boundary::{Array, Buffer, Opaque, Result, invalid, stop_releasing_at_exit};
use crate::environment::{Environment, Inert};
use crate::memory::{Allocator, BuiltinAllocator, MemoryInfo};
use crate::options::SessionOptions;
use crate::options::devices::Adapter;
use crate::types::TypeInfo;

/// The lists of values that a model declares.
pub const INPUTS: usize = 0;
pub const OUTPUTS: usize = 1;
pub const OVERRIDABLE: usize = 2;

pub struct Session {
    /// An asynchronous run keeps it alive.
    pub(super) runner: Arc<Runner>,
    pub(super) reading: Reading,
    gpu: ProviderOptions,
    adapter: Adapter,
    declared: [Vec<(String, TypeInfo)>; 3],
}

/// What a run needs of a session.
pub(super) struct Runner {
    pub session: opweave::Session,
    /// Where outputs lie that stay on the device.
    pub memory: MemoryInfo,
}

impl Opaque<OrtSession> for Session {}

impl Session {
    fn new(source: ModelSource, options: Option<&SessionOptions>) -> Result<Box<Self>> {
        let defaults = SessionOptions::default();
        let options = options.unwrap_or(&defaults);
        let (session, gpu) = (options.build(source)?, options.gpu()?);
        stop_releasing_at_exit();

        let declare = |info: &ValueInfo| {
            (info.name().into(), TypeInfo::declared(info.value_type(), options.named_sizes()))
        };
        let model = session.model();
        let lists = [model.inputs(), &model.inferred_outputs(), model.overridable_inputs()];
        Ok(Box::new(Self {
            declared: lists.map(|list| list.iter().map(declare).collect()),
            adapter: Adapter::new(session.device().adapter().clone()),
            reading: options.reading(),
            runner: Arc::new(Runner { session, memory: MemoryInfo::of_gpu(gpu.clone()) }),
            gpu,
        }))
    }

    pub fn open(
        _: &Environment,
        path: PathBuf,
        options: Option<&SessionOptions>,
    ) -> Result<Box<Self>> {
        Self::new(ModelSource::file(path), options)
    }

    pub fn from_bytes(
        _: &Environment,
        bytes: Array<u8>,
        len: usize,
        options: Option<&SessionOptions>,
    ) -> Result<Box<Self>> {
        Self::new(ModelSource::bytes(bytes.slice(len)?), options)
    }

    pub fn open_prepacked(
        environment: &Environment,
        path: PathBuf,
        options: Option<&SessionOptions>,
        _: Option<&Inert>,
    ) -> Result<Box<Self>> {
        Self::open(environment, path, options)
    }

    pub fn from_bytes_prepacked(
        environment: &Environment,
        bytes: Array<u8>,
        len: usize,
        options: Option<&SessionOptions>,
        _: Option<&Inert>,
    ) -> Result<Box<Self>> {
        Self::from_bytes(environment, bytes, len, options)
    }

    pub fn count<const LIST: usize>(&self) -> usize {
        self.declared[LIST].len()
    }

    pub fn name<const LIST: usize>(
        &self,
        index: usize,
        allocator: Allocator,
    ) -> Result<*mut c_char> {
        allocator.string(&self.declaration(LIST, index)?.0)
    }

    pub fn type_info<const LIST: usize>(&self, index: usize) -> Result<Box<TypeInfo>> {
        Ok(Box::new(self.declaration(LIST, index)?.1.clone()))
    }

    /// A run takes inputs from the host, and gives outputs there, unless it is told otherwise.
    pub fn memories<const LIST: usize>(
        &self,
        memories: Buffer<*const OrtMemoryInfo>,
        capacity: usize,
    ) -> Result<()> {
        let host = std::ptr::from_ref(MemoryInfo::host()).cast();
        memories.write(capacity, &vec![host; self.count::<LIST>()])
    }

    fn declaration(&self, list: usize, index: usize) -> Result<&(String, TypeInfo)> {
        let list = &self.declared[list];
        list.get(index).ok_or_else(|| invalid!("the index {index} is not below {}", list.len()))
    }

    /// Any GPU's memory means that of the session's device.
    pub fn create_allocator(&self, memory: &MemoryInfo) -> Box<BuiltinAllocator> {
        Box::new(BuiltinAllocator::new(memory.on(&self.gpu), memory.is_gpu(), false))
    }

    /// C#'s binding asks every session for this, whether it profiles or not.
    pub fn profiling_start(&self) -> u64 {
        0
    }

    /// The name of the profile, which is empty since none is written.
    pub fn end_profiling(&self, allocator: Allocator) -> Result<*mut c_char> {
        allocator.string("")
    }

    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    pub fn tier(&self) -> c_int {
        self.runner.session.device().tier().number()
    }
}
