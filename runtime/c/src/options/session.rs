//! `OrtSessionOptions`, and the model and session that they lead to.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use opweave::ort::{Config, ProviderOptions, Reading};
use opweave::{AdapterKind, Device, ModelSource, SaveOptions, Session};
use ort_sys::{
    OrtErrorCode, OrtExecutionProviderDevicePolicy as Policy, OrtSessionOptions, os_char,
};

use super::pairs::Pairs;
use crate::boundary::{Array, Buffer, Names, Opaque, Out, Result, Status, invalid, require};
use crate::value::{Value, Values};

/// The numbers of `GraphOptimizationLevel`. All but the first mean the same here.
const LEVELS: [c_int; 5] = [0, 1, 2, 3, 99];

#[derive(Clone, Default)]
pub struct SessionOptions {
    entries: Pairs,
    /// What the providers say about the device.
    pub(super) device: Pairs,
    /// It follows from the first provider.
    pub(super) reading: Option<Reading>,
    saves_power: bool,
    skips_rewrites: bool,
    save_path: PathBuf,
    named_sizes: BTreeMap<String, usize>,
    denoted_sizes: BTreeMap<String, usize>,
    initializers: BTreeMap<String, Value>,
    shared_initializers: BTreeMap<String, Value>,
    data_files: BTreeMap<String, Vec<u8>>,
    is_cancelled: Arc<AtomicBool>,
    // These two are only kept for the program to read back.
    execution_mode: c_int,
    lacks_memory_pattern: bool,
}

impl Opaque<OrtSessionOptions> for SessionOptions {}

impl SessionOptions {
    /// Reads the model, makes its session, and saves it if that is asked for.
    pub fn build(&self, source: ModelSource) -> Result<Session> {
        let (config, optimizes) = (Config::parse(self.entries.iter())?, !self.skips_rewrites);
        config.warnings().iter().for_each(|warning| tracing::warn!(target: "opweave", "{warning}"));
        let saving = (!self.save_path.as_os_str().is_empty())
            .then(|| config.save_options(&self.save_path, optimizes))
            .transpose()?;
        let source = self.with_weights(config.apply_to(source))?;
        let model = source.load()?;
        if self.is_cancelled.load(Relaxed) {
            let code = OrtErrorCode::ORT_MODEL_LOAD_CANCELED;
            return Err(Status::new(code, "loading the model was cancelled"));
        }
        let builder = config.session_builder().device(self.gpu()?.open()?).optimize(optimizes);
        let session = builder.build(model)?;
        if let Some(saving) = saving {
            source.save(&self.save_path, &self.with_sizes(saving))?;
        }
        Ok(session)
    }

    fn with_weights(&self, mut source: ModelSource) -> Result<ModelSource> {
        for (location, contents) in &self.data_files {
            source = source.data_file(location, contents.clone());
        }
        for (name, value) in &self.initializers {
            source = source.initializer(name, &value.host_tensor()?)?;
        }
        for (name, value) in &self.shared_initializers {
            source = source.shared_initializer(name, &value.host_tensor()?)?;
        }
        Ok(source)
    }

    fn with_sizes(&self, mut saving: SaveOptions) -> SaveOptions {
        for (name, &size) in &self.named_sizes {
            saving = saving.fix_named_size(name, size);
        }
        for (denotation, &size) in &self.denoted_sizes {
            saving = saving.fix_denoted_size(denotation, size);
        }
        saving
    }

    /// A policy counts only if neither a provider nor the environment has chosen.
    pub fn gpu(&self) -> Result<ProviderOptions> {
        let is_chosen = self.reading.is_some()
            || self.device.get("adapter").is_some()
            || std::env::var_os("OPWEAVE_DEVICE").is_some();
        let frugal = (self.saves_power && !is_chosen && has_two_kinds_of_gpu())
            .then_some(("adapter", AdapterKind::Integrated.as_str()));
        Ok(ProviderOptions::parse(self.device.iter().chain(frugal))?)
    }

    /// Without a provider, ONNX Runtime runs on the CPU.
    pub fn reading(&self) -> Reading {
        self.reading.unwrap_or(Reading::AtEachRun)
    }

    pub fn named_sizes(&self) -> &BTreeMap<String, usize> {
        &self.named_sizes
    }

    pub fn duplicate(&self) -> Box<Self> {
        let is_cancelled = Arc::new(self.is_cancelled.load(Relaxed).into());
        Box::new(Self { is_cancelled, ..self.clone() })
    }

    pub fn set_optimization_level(&mut self, level: c_int) -> Result<()> {
        require!(LEVELS.contains(&level), "the level {level} is none of {LEVELS:?}");
        self.skips_rewrites = level == 0;
        Ok(())
    }

    /// The policies that save power prefer an integrated GPU, and all others the best.
    pub fn set_policy(&mut self, policy: c_int) {
        self.saves_power = policy
            == Policy::OrtExecutionProviderDevicePolicy_MAX_EFFICIENCY as c_int
            || policy == Policy::OrtExecutionProviderDevicePolicy_MIN_OVERALL_POWER as c_int;
    }

    pub fn set_save_path(&mut self, path: PathBuf) {
        self.save_path = path;
    }

    pub fn set_cancelled(&self, is_cancelled: bool) {
        self.is_cancelled.store(is_cancelled, Relaxed);
    }

    pub fn set_entry(&mut self, key: &str, value: &str) {
        self.entries.set(key, value);
    }

    pub fn has_entry(&self, key: &str) -> bool {
        self.entries.get(key).is_some()
    }

    /// The `size` comes back as that of the value with its zero. A null buffer asks only for that.
    pub fn entry(&self, key: &str, buffer: Option<Buffer<c_char>>, size: Out<usize>) -> Result<()> {
        let value = self.entries.get(key).ok_or_else(|| invalid!("there is no entry {key:?}"))?;
        let value: Vec<_> = value.to_bytes_with_nul().iter().map(|&byte| byte as c_char).collect();
        let written = buffer.map_or(Ok(()), |buffer| buffer.write(size.given(), &value));
        size.set(value.len()).and(written)
    }

    pub fn entries(&self) -> Box<Pairs> {
        Box::new(self.entries.clone())
    }

    pub fn fix_named_size(&mut self, name: &str, size: i64) -> Result<()> {
        fix_size(&mut self.named_sizes, name, size)
    }

    pub fn fix_denoted_size(&mut self, denotation: &str, size: i64) -> Result<()> {
        fix_size(&mut self.denoted_sizes, denotation, size)
    }

    pub fn add_shared_initializer(&mut self, name: &str, value: &Value) -> Result<()> {
        add_initializer(&mut self.shared_initializers, name, value)
    }

    pub fn add_initializers(&mut self, names: Names, values: Values, len: usize) -> Result<()> {
        let mut pairs = names.each::<&str>(len)?.into_iter().zip(values.each::<&Value>(len)?);
        pairs.try_for_each(|(name, value)| add_initializer(&mut self.initializers, name, value))
    }

    pub fn add_data_files(
        &mut self,
        names: Array<*const os_char>,
        buffers: Array<*mut c_char>,
        sizes: Array<usize>,
        len: usize,
    ) -> Result<()> {
        let contents = buffers.each::<Array<c_char>>(len)?.into_iter().zip(sizes.slice(len)?);
        for (name, (buffer, &size)) in names.each::<PathBuf>(len)?.into_iter().zip(contents) {
            let bytes = buffer.slice(size)?.iter().map(|&byte| byte as u8).collect();
            self.data_files.insert(name.to_string_lossy().into(), bytes);
        }
        Ok(())
    }

    pub fn execution_mode(&self) -> c_int {
        self.execution_mode
    }

    pub fn set_execution_mode(&mut self, mode: c_int) {
        self.execution_mode = mode;
    }

    pub fn has_memory_pattern(&self) -> bool {
        !self.lacks_memory_pattern
    }

    pub fn set_memory_pattern<const IS_ON: bool>(&mut self) {
        self.lacks_memory_pattern = !IS_ON;
    }
}

fn has_two_kinds_of_gpu() -> bool {
    static HAS_BOTH: LazyLock<bool> = LazyLock::new(|| {
        let kinds: Vec<_> = Device::adapters().iter().map(opweave::Adapter::kind).collect();
        kinds.contains(&AdapterKind::Discrete) && kinds.contains(&AdapterKind::Integrated)
    });
    *HAS_BOTH
}

fn fix_size(sizes: &mut BTreeMap<String, usize>, name: &str, size: i64) -> Result<()> {
    require!(size >= 0, "the free dimension {name:?}: expected a size, got {size}");
    sizes.insert(name.into(), size as usize);
    Ok(())
}

fn add_initializer(values: &mut BTreeMap<String, Value>, name: &str, value: &Value) -> Result<()> {
    require!(value.is_tensor(), "initializer {name:?}: expected a tensor");
    require!(!values.contains_key(name), "initializer {name:?} has already been added");
    values.insert(name.into(), value.clone());
    Ok(())
}
