//! Whether anything is kept, and where.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use etcetera::base_strategy::choose_native_strategy;

use super::store::Store;
use crate::gpu::environment::switch;

/// What is not set comes from the environment.
#[derive(Clone, Debug, Default)]
pub(in crate::gpu) struct Settings {
    pub is_enabled: Option<bool>,
    pub folder: Option<PathBuf>,
}

impl Settings {
    /// It touches no file.
    pub fn open(&self, info: &wgpu::AdapterInfo) -> Option<Store> {
        let is_enabled = self.is_enabled.or_else(|| switch("OPWEAVE_TUNING")).unwrap_or(true);
        is_enabled.then(|| Store::new(self.folder(), identity(info)))
    }

    fn folder(&self) -> Option<PathBuf> {
        let named = || std::env::var_os("OPWEAVE_CACHE_DIR").filter(|it| !it.is_empty());
        let usual = || Some(choose_native_strategy().ok()?.cache_dir().join("opweave"));
        let folder = self.folder.clone().or_else(|| named().map(PathBuf::from)).or_else(usual)?;
        // The program may change its directory later.
        std::path::absolute(folder).ok()
    }
}

/// All that a file is valid for.
fn identity(info: &wgpu::AdapterInfo) -> String {
    let wgpu::AdapterInfo { name, vendor, device, backend, driver, driver_info, .. } = info;
    let (release, architecture) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    format!(
        "{release} {architecture} {name:?} {vendor:x}:{device:x} {backend} {driver:?} {driver_info:?}"
    )
}
