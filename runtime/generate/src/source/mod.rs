//! Finds a model's files, in a folder or on Hugging Face, and reads its settings.

mod config;
mod files;
#[cfg(feature = "hub")]
mod hub;
mod variants;

use std::path::Path;

use opweave::Result;
use opweave::kernel::bail;

pub use self::config::Config;
pub use self::files::Files;
#[cfg(feature = "hub")]
pub use self::hub::Progress;

#[derive(Debug, Default)]
pub struct Finder {
    pub variant: Option<String>,
    #[cfg(feature = "hub")]
    pub hub: hub::Hub,
}

impl Finder {
    pub fn find(&self, model: &Path) -> Result<Files> {
        let variant = self.variant.as_deref();
        if model.is_file() {
            return Files::of_model(model);
        }
        if model.is_dir() {
            return Files::in_folder(model, variant).map_err(|error| error.within(model.display()));
        }
        #[cfg(feature = "hub")]
        if let Some(name) = model.to_str().filter(|name| hub::is_name(name)) {
            return self.hub.fetch(name, variant).map_err(|error| error.within(name));
        }
        bail!(NoSuchFile, "there is no file or folder {}", model.display())
    }
}
