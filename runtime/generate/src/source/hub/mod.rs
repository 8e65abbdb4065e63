//! Fetches a model from Hugging Face, into the cache that its other clients use.

mod client;
mod environment;

use std::path::{Component, Path};
use std::{fmt, fs};

use opweave::Result;
use opweave::kernel::{ensure, error};

use self::client::{Client, Listing, Refusal};
use self::environment::Environment;
use super::files::Files;
use super::variants;

/// What is read beside a model.
const COMPANIONS: [&str; 8] = [
    "config.json",
    "generation_config.json",
    "genai_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
];

/// How far the download of a file has got.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// Its path in the repository.
    pub file: &'a str,
    /// The bytes that have arrived.
    pub done: u64,
    /// Its size, if the server tells.
    pub total: Option<u64>,
}

type Report = dyn Fn(Progress) -> Result<()> + Send + Sync;

#[derive(Default)]
pub struct Hub {
    pub revision: Option<String>,
    pub report: Option<Box<Report>>,
}

/// Whether `text` has the form `owner/model`, and is not rather the path of a missing file.
pub fn is_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|it: char| it.is_ascii_alphanumeric())
            && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    let is_pair = |(owner, model)| is_part(owner) && is_part(model);
    text.split_once('/').is_some_and(is_pair) && !text.ends_with(".onnx")
}

impl Hub {
    /// If the hub cannot be reached, what the cache has is taken.
    pub fn fetch(&self, name: &str, variant: Option<&str>) -> Result<Files> {
        let (environment, revision) =
            (Environment::read()?, self.revision.as_deref().unwrap_or("main"));
        ensure!(descends(revision), InvalidInput, "{revision:?} is no revision");
        let repository = environment.cache.join(format!("models--{}", name.replace('/', "--")));
        let (reference, snapshots) =
            (repository.join("refs").join(revision), repository.join("snapshots"));

        let client = Client::new(environment, name);
        let Listing { commit, files, sizes } = match client.list(revision) {
            Ok(listing) => listing,
            Err(Refusal::Final(error)) => return Err(error),
            Err(Refusal::Unreachable(cause)) => {
                let commit = fs::read_to_string(&reference).unwrap_or_else(|_| revision.into());
                return Files::in_folder(&snapshots.join(commit.trim()), variant).map_err(|_| {
                    error!(Io, "it is no folder and has not been downloaded, and {cause}")
                });
            }
        };
        let is_commit = !commit.is_empty() && commit.chars().all(|it| it.is_ascii_hexdigit());
        let is_safe = is_commit && files.iter().all(|file| descends(file));
        ensure!(is_safe, InvalidModel, "its list of files leads out of the cache");

        let (model, snapshot) = (variants::choose(&files, variant)?, snapshots.join(&commit));
        // The model comes last, so that one in the cache has all that it needs.
        let embedder = variants::embedder(&files, model);
        let is_needed =
            |file: &&str| embedder.iter().chain([&model]).any(|it| belongs_to(it, file));
        let needed = files.iter().map(String::as_str).filter(is_needed).chain(embedder);
        for file in needed.chain([model]).filter(|file| !snapshot.join(file).exists()) {
            let report = |done, total| match &self.report {
                Some(report) => report(Progress { file, done, total }),
                None => Ok(()),
            };
            client.download(
                &commit,
                (file, sizes.get(file).copied()),
                &snapshot.join(file),
                report,
            )?;
        }
        if revision != commit && fs::read_to_string(&reference).ok().as_ref() != Some(&commit) {
            let folder = reference.parent().unwrap_or(&repository);
            (fs::create_dir_all(folder).and_then(|()| fs::write(&reference, &commit)))
                .map_err(|cause| error!(Io, "cannot write {}: {cause}", reference.display()))?;
        }
        Ok(Files::new(&snapshot, &files, model))
    }
}

/// Whether `file` has the weights of `model`, as `model.onnx_data_1` has, or is one of its companions.
fn belongs_to(model: &str, file: &str) -> bool {
    let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
    let is_data = file.strip_prefix(model).is_some_and(|ending| !ending.is_empty())
        || Path::new(file) == Path::new(model).with_extension("data");
    is_data || (COMPANIONS.contains(&name) && Path::new(model).starts_with(folder))
}

fn descends(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub").field("revision", &self.revision).finish_non_exhaustive()
    }
}
