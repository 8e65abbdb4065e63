//! Opens a model for generation.

use std::path::Path;
use std::sync::{Arc, Mutex};

use opweave::kernel::ensure;
use opweave::{Result, SessionBuilder};

use crate::decoder::Decoder;
use crate::generator::Generator;
use crate::run::Engine;
use crate::sampler::Sampler;
#[cfg(feature = "hub")]
use crate::source::Progress;
use crate::source::{Config, Finder};
use crate::text::Tokenizer;

impl Generator {
    /// Opens a folder, a `.onnx` file in one, or else the model of that name on Hugging Face.
    pub fn open(model: impl AsRef<Path>) -> Result<Self> {
        Self::builder().open(model)
    }

    /// Starts a generator with a variant, a device or other settings of your own.
    pub fn builder() -> GeneratorBuilder {
        GeneratorBuilder {
            finder: Finder::default(),
            session: SessionBuilder::default(),
            chunk: 512,
        }
    }
}

/// The settings of a [`Generator`].
#[derive(Debug)]
#[must_use]
pub struct GeneratorBuilder {
    finder: Finder,
    session: SessionBuilder,
    chunk: usize,
}

impl GeneratorBuilder {
    /// Picks one of several exports: by the end of its file's name, such as `q4f16`, by its folder,
    /// or by its path. `fp32` is the file without such an ending.
    ///
    /// The default is the first there is of `q4`, `q4f16`, `fp16` and `fp32`.
    pub fn variant(mut self, name: impl Into<String>) -> Self {
        self.finder.variant = Some(name.into());
        self
    }

    /// Takes this branch, tag or commit from Hugging Face, and not `main`.
    #[cfg(feature = "hub")]
    pub fn revision(mut self, revision: impl Into<String>) -> Self {
        self.finder.hub.revision = Some(revision.into());
        self
    }

    /// Calls `report` as a file arrives from Hugging Face. Its error ends the download, which the
    /// next attempt resumes.
    #[cfg(feature = "hub")]
    pub fn on_download(
        mut self,
        report: impl Fn(Progress) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.finder.hub.report = Some(Box::new(report));
        self
    }

    /// Makes the model's session with these settings, such as a device.
    pub fn session(self, session: SessionBuilder) -> Self {
        Self { session, ..self }
    }

    /// Reads a prompt so many tokens at a time, and not 512. More are faster, and take more memory.
    pub fn chunk(self, tokens: usize) -> Self {
        Self { chunk: tokens, ..self }
    }

    /// Opens a folder, a `.onnx` file in one, or else the model of that name on Hugging Face.
    pub fn open(self, model: impl AsRef<Path>) -> Result<Generator> {
        ensure!(self.chunk > 0, InvalidInput, "a chunk must have at least one token");
        let files = self.finder.find(model.as_ref())?;
        let (config, tokenizer) = (Config::read(&files)?, Tokenizer::open(&files)?);
        let decoder = Decoder::new(&files, &config, self.session)?;

        let mut stop_tokens = config.stop_tokens.clone();
        stop_tokens.extend(tokenizer.as_ref().and_then(Tokenizer::end_token));
        stop_tokens.sort_unstable();
        stop_tokens.dedup();
        let sampler = Sampler::new(decoder.session.device())?;
        let (chunk, memory) = (self.chunk, Mutex::default());
        let engine = Engine { decoder, sampler, config, tokenizer, stop_tokens, chunk, memory };
        Ok(Generator(Arc::new(engine)))
    }
}
