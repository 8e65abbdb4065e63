//! A language model, and the streams of its tokens.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use opweave_generate::{Chat, Finish, Progress, Prompt, Settings};
use pyo3::prelude::*;

use crate::device::Device;
use crate::error::{Fail, call_runtime, exception, raised};
use crate::fork::Unforked;
use crate::interrupt::Watch;

#[pyclass(frozen, module = "opweave._native")]
pub struct Generator(Unforked<opweave_generate::Generator>);

#[pyclass(frozen, module = "opweave._native")]
pub struct Stream {
    stream: Unforked<Mutex<opweave_generate::Stream>>,
    watch: Arc<Watch>,
}

/// A chat is its JSON, alone in a tuple.
#[derive(FromPyObject)]
enum Given {
    Text(String),
    Chat((String,)),
    Tokens(Vec<u32>),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    max_tokens: Option<usize>,
    temperature: Option<f32>,
    top_k: Option<usize>,
    top_p: Option<f32>,
    repetition_penalty: Option<f32>,
    seed: Option<u64>,
    stop_tokens: Option<Vec<u32>>,
}

#[pymethods]
impl Generator {
    #[new]
    fn open(
        py: Python<'_>,
        model: PathBuf,
        device: &Device,
        variant: Option<String>,
        revision: Option<String>,
        chunk: usize,
        on_download: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let report = move |Progress { file, done, total, .. }: Progress| {
            let call = |py: Python<'_>| {
                py.check_signals()?;
                on_download.iter().try_for_each(|it| it.call1(py, (file, done, total)).map(drop))
            };
            Python::attach(call).map_err(raised)
        };
        let session = opweave::Session::builder().device(device.0.get()?.clone());
        let mut builder = opweave_generate::Generator::builder().session(session).chunk(chunk);
        builder = variant.into_iter().fold(builder, |builder, name| builder.variant(name));
        builder = revision.into_iter().fold(builder, |builder, name| builder.revision(name));
        Ok(Self(Unforked::new(call_runtime(py, || builder.on_download(report).open(model))?)))
    }

    fn stream(&self, py: Python<'_>, prompts: Vec<Given>, options: Options) -> PyResult<Stream> {
        let (generator, watch) = (self.0.get()?, Watch::start(py, None)?);
        let prompts = prompts.into_iter().map(Given::prompt).collect::<PyResult<Vec<_>>>()?;
        let watched = watch.clone();
        let settings = options.settings().cancel_when(move || watched.is_interrupted());
        let stream = call_runtime(py, || generator.stream_batch(prompts, &settings))?;
        Ok(Stream { stream: Unforked::new(Mutex::new(stream)), watch })
    }

    fn encode(&self, py: Python<'_>, prompt: Given) -> PyResult<Vec<u32>> {
        let (generator, prompt) = (self.0.get()?, prompt.prompt()?);
        call_runtime(py, || generator.encode(prompt))
    }

    fn decode(&self, tokens: Vec<u32>) -> PyResult<String> {
        self.0.get()?.decode(&tokens).map_err(exception)
    }

    fn context_length(&self) -> PyResult<Option<usize>> {
        Ok(self.0.get()?.context_length())
    }

    fn stop_tokens(&self) -> PyResult<&[u32]> {
        Ok(self.0.get()?.stop_tokens())
    }

    fn clear_cache(&self) -> PyResult<()> {
        self.0.get().map(opweave_generate::Generator::clear_cache)
    }
}

#[pymethods]
impl Stream {
    /// The sequence, the token and the text of the next piece.
    fn next(&self, py: Python<'_>) -> PyResult<Option<(usize, u32, String)>> {
        let stream = &mut *self.lock()?;
        match call_runtime(py, || stream.next().transpose()) {
            Ok(piece) => Ok(piece.map(|it| (it.sequence(), it.token(), it.text().into()))),
            Err(error) => self.watch.finish(py).and(Err(error)),
        }
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let stream = &mut *self.lock()?;
        py.detach(|| stream.close());
        Ok(())
    }

    /// The text, the tokens and the finish of each.
    #[expect(clippy::type_complexity, reason = "Python names the parts")]
    fn completions(&self) -> PyResult<Vec<(String, Vec<u32>, Option<&'static str>)>> {
        let stream = self.lock()?;
        let all = stream.completions().iter();
        Ok(all
            .map(|it| (it.text().into(), it.tokens().into(), it.finish().map(Finish::as_str)))
            .collect())
    }

    /// The prompts' tokens, those that were cached, the seconds to the first token, and the rate.
    fn timing(&self) -> PyResult<(usize, usize, f64, Option<f64>)> {
        let timing = self.lock()?.timing();
        let seconds = timing.prompt_time.as_secs_f64();
        Ok((timing.prompt_tokens, timing.cached_tokens, seconds, timing.tokens_per_second()))
    }
}

impl Stream {
    /// It does not wait, since a signal handler may be called from within `next`.
    fn lock(&self) -> PyResult<MutexGuard<'_, opweave_generate::Stream>> {
        self.stream.get()?.try_lock().map_err(|_| Fail::new_err("the stream is being read"))
    }
}

impl Given {
    fn prompt(self) -> PyResult<Prompt> {
        match self {
            Self::Text(text) => Ok(Prompt::Text(text)),
            Self::Chat((json,)) => Chat::from_json(&json).map(Prompt::Chat).map_err(exception),
            Self::Tokens(tokens) => Ok(Prompt::Tokens(tokens)),
        }
    }
}

impl Options {
    fn settings(self) -> Settings {
        let mut settings = Settings::new();
        settings = self.max_tokens.into_iter().fold(settings, Settings::max_tokens);
        settings = self.temperature.into_iter().fold(settings, Settings::temperature);
        settings = self.top_k.into_iter().fold(settings, Settings::top_k);
        settings = self.top_p.into_iter().fold(settings, Settings::top_p);
        settings = self.repetition_penalty.into_iter().fold(settings, Settings::repetition_penalty);
        settings = self.stop_tokens.into_iter().fold(settings, Settings::stop_tokens);
        self.seed.into_iter().fold(settings, Settings::seed)
    }
}
