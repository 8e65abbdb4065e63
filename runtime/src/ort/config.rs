//! The config entries of sessions and of runs.

use std::path::{Path, PathBuf};

use opweave_kernels::{Result, ensure};

use super::keys::{self, Effect};
use crate::graph::Limits;
use crate::session::SessionBuilder;
use crate::source::{ModelSource, SaveOptions};

/// ONNX Runtime's names for what is done to a saved model. Here they are one pass.
const SIMPLIFICATIONS: [&str; 6] = [
    "CastElimination",
    "CommonSubexpressionElimination",
    "ConstantFolding",
    "EliminateIdentity",
    "EliminateSlice",
    "ExpandElimination",
];

/// What the config entries of a session ask for.
///
/// ```
/// use opweave::ort::Config;
///
/// let builder = Config::parse([("opweave.float16_products", "1")])?.session_builder();
/// let misspelt = Config::parse([("opweave.float16_product", "1")]).unwrap_err();
/// assert!(misspelt.to_string().ends_with(r#"did you mean "opweave.float16_products"?"#));
/// # Ok::<_, opweave::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Config {
    session: SessionBuilder,
    limits: Limits,
    data_folder: Option<PathBuf>,
    save: SaveOptions,
    names_onnx_format: bool,
    keeps_nodes: bool,
    warnings: Vec<String>,
}

impl Config {
    /// Fails for an entry that would change results and cannot be honoured, for a bad value, and
    /// for an unknown key that starts with `opweave`.
    pub fn parse(
        entries: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        entries.into_iter().try_fold(Self::default(), |config, (key, value)| {
            config.with(key.as_ref(), value.as_ref())
        })
    }

    fn with(mut self, key: &str, value: &str) -> Result<Self> {
        let blame = |error: opweave_kernels::Error| error.within(format!("config entry {key:?}"));
        match keys::effect("config entry", key, value)? {
            Some(Effect::Session(set)) => self.session = set(self.session, value).map_err(blame)?,
            Some(Effect::Limit(set)) => self.limits = set(self.limits, value).map_err(blame)?,
            Some(Effect::Save(set)) => self.save = set(self.save, value).map_err(blame)?,
            Some(Effect::DataFolder) if !value.is_empty() => self.data_folder = Some(value.into()),
            Some(Effect::Warned(reason)) if !keys::OFF.contains(&value) => {
                self.warnings.push(format!("{key} has no effect: {reason}"));
            }
            _ => {}
        }
        self.names_onnx_format |= key == keys::SAVE_FORMAT && value == "ONNX";
        self.keeps_nodes |= key == keys::DISABLED_OPTIMIZERS
            && value.split([',', ';']).any(|name| SIMPLIFICATIONS.contains(&name));
        Ok(self)
    }

    /// What the user should be told about entries that have no effect.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Gives `source` the limits, and the folder of its external data.
    pub fn apply_to(&self, source: ModelSource) -> ModelSource {
        self.data_folder.iter().fold(source.limits(self.limits), ModelSource::data_folder)
    }

    /// A builder with the settings of the session.
    pub fn session_builder(&self) -> SessionBuilder {
        self.session.clone()
    }

    /// How the model of a session that `optimizes`, or does not, is written to `path`.
    pub fn save_options(&self, path: &Path, optimizes: bool) -> Result<SaveOptions> {
        let implies_ort = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("ort"));
        ensure!(
            self.names_onnx_format || !implies_ort,
            Unsupported,
            "opweave cannot write {} in the format ORT; name a .onnx file",
            path.display()
        );
        Ok(self.save.clone().optimize(optimizes && !self.keeps_nodes))
    }
}

/// What the config entries of a run ask for.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunConfig {
    releases_memory: bool,
}

impl RunConfig {
    /// Fails for a key that starts with `opweave`, since those belong to a session.
    pub fn parse(
        entries: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        let mut config = Self::default();
        for (key, value) in entries {
            let (key, value) = (key.as_ref(), value.as_ref());
            ensure!(
                !keys::is_ours(key),
                InvalidInput,
                "unknown config entry {key:?} of a run; opweave's own entries belong to a session"
            );
            // The value lists devices, and whichever a program names, its runs are on the GPU.
            config.releases_memory |=
                key == "memory.enable_memory_arena_shrinkage" && !value.is_empty();
        }
        Ok(config)
    }

    /// Whether the run ends with [`Session::release_memory`](crate::Session::release_memory).
    pub fn releases_memory(self) -> bool {
        self.releases_memory
    }
}
