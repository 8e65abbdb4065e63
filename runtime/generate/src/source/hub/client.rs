//! The two requests that a model takes: for the list of its files, and for one of them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use opweave::kernel::{bail, error};
use opweave::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::environment::Environment;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Client<'a> {
    agent: Agent,
    environment: Environment,
    name: &'a str,
}

pub struct Listing {
    pub commit: String,
    pub files: Vec<String>,
    /// Of those files whose size the hub tells.
    pub sizes: HashMap<String, u64>,
}

pub enum Refusal {
    /// The hub has answered.
    Final(Error),
    Unreachable(String),
}

#[derive(Deserialize)]
struct Description {
    sha: String,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
    size: Option<u64>,
}

impl<'a> Client<'a> {
    /// It trusts the system's certificates, as a company's proxy needs.
    pub fn new(environment: Environment, name: &'a str) -> Self {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls_graviola::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("opweave/", env!("CARGO_PKG_VERSION")))
            .max_redirects(0)
            .timeout_connect(Some(PATIENCE))
            .timeout_per_read(Some(PATIENCE));
        Self { agent: config.build().into(), environment, name }
    }

    pub fn list(&self, revision: &str) -> Result<Listing, Refusal> {
        let endpoint = &self.environment.endpoint;
        if self.environment.is_offline {
            return Err(Refusal::Unreachable("HF_HUB_OFFLINE is set".into()));
        }
        if endpoint.starts_with("https") && !can_encrypt() {
            let cause = "this processor is too old for opweave's TLS; `hf download` can fetch it";
            return Err(Refusal::Unreachable(cause.into()));
        }
        let revision = utf8_percent_encode(revision, RESERVED);
        let response =
            self.get(&format!("api/models/{}/revision/{revision}?blobs=true", self.name), 0);
        let body = response.and_then(|response| response.into_body().read_to_vec());
        let body = body.map_err(|cause| match cause {
            ureq::Error::StatusCode(401 | 403 | 404) => Refusal::Final(error!(
                NoSuchFile,
                "it is no folder, and {endpoint} has no such model at the revision {revision}. \
                 A private one needs HF_TOKEN"
            )),
            cause => Refusal::Unreachable(format!("{endpoint} cannot be reached: {cause}")),
        })?;
        let Description { sha, siblings } = serde_json::from_slice(&body).map_err(|cause| {
            Refusal::Unreachable(format!("{endpoint} answers as no hub: {cause}"))
        })?;
        let sizes =
            siblings.iter().filter_map(|it| Some((it.rfilename.clone(), it.size?))).collect();
        let files = siblings.into_iter().map(|it| it.rfilename).collect();
        Ok(Listing { commit: sha, files, sizes })
    }

    /// The file gets its name only when it is complete. Until then, another attempt resumes it.
    pub fn download(
        &self,
        commit: &str,
        (file, size): (&str, Option<u64>),
        path: &Path,
        report: impl Fn(u64, Option<u64>) -> Result<()>,
    ) -> Result<()> {
        let unwritable = |cause: io::Error| error!(Io, "cannot write {}: {cause}", path.display());
        let partial_path = path.with_added_extension("incomplete");
        let mut partial = open_alone(&partial_path).map_err(unwritable)?;
        // Another process may have held the lock.
        if path.exists() {
            return Ok(());
        }

        let mut done = partial.metadata().map_err(unwritable)?.len();
        let url = format!(
            "{}/resolve/{commit}/{}",
            self.name,
            utf8_percent_encode(file, RESERVED_IN_PATH)
        );
        let response = match self.get(&url, done) {
            Err(ureq::Error::StatusCode(416)) => self.get(&url, 0),
            response => response,
        };
        let response = response.map_err(|cause| match cause {
            ureq::Error::StatusCode(401 | 403) => error!(
                Io,
                "{file} is gated: accept the model's terms on its page, and set HF_TOKEN"
            ),
            cause => error!(Io, "cannot download {file}: {cause}"),
        })?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            done = 0;
            partial.set_len(0).map_err(unwritable)?;
        }
        partial.seek(SeekFrom::Start(done)).map_err(unwritable)?;

        let total = size.or(response.body().content_length().map(|rest| done + rest));
        let (mut body, mut block) = (response.into_body().into_reader(), vec![0; 1 << 18]);
        loop {
            report(done, total)?;
            let count = match body.read(&mut block) {
                Ok(0) => break,
                Ok(count) => count,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => 0,
                Err(cause) => {
                    return Err(error!(
                        Io,
                        "the download of {file} broke off, and can be resumed: {cause}"
                    ));
                }
            };
            partial.write_all(&block[..count]).map_err(unwritable)?;
            done += count as u64;
        }
        if let Some(total) = total.filter(|&total| total != done) {
            // Nobody knows which bytes are the wrong ones.
            partial.set_len(0).map_err(unwritable)?;
            bail!(Io, "the download of {file} has given {done} bytes instead of {total}");
        }
        fs::rename(&partial_path, path).map_err(unwritable)
    }

    /// The bytes of `path` from `start` on. It follows redirects itself, since ureq would send the
    /// token to another port of the same host.
    fn get(&self, path: &str, start: u64) -> Result<Response<Body>, ureq::Error> {
        const MAX_REDIRECTS: usize = 10;

        let parse = |url: &str| url.parse::<Uri>().map_err(|_| ureq::Error::BadUri(url.into()));
        let origin = |url: &Uri| {
            let authority = url.authority().map_or("", |it| it.as_str());
            format!("{}://{authority}", url.scheme_str().unwrap_or_default())
        };
        let mut url = parse(&format!("{}/{path}", self.environment.endpoint))?;
        let hub = origin(&url);
        for _ in 0..MAX_REDIRECTS {
            let mut request = self.agent.get(&url);
            if let Some(token) = self.environment.token.as_ref().filter(|_| origin(&url) == hub) {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            if start > 0 {
                request = request.header("Range", format!("bytes={start}-"));
            }
            let response = request.call()?;
            if !response.status().is_redirection() {
                return Ok(response);
            }
            let location = response.headers().get("Location").and_then(|it| it.to_str().ok());
            url = match location.ok_or(ureq::Error::RedirectFailed)? {
                path if path.starts_with('/') => parse(&(origin(&url) + path))?,
                whole => parse(whole)?,
            };
        }
        Err(ureq::Error::TooManyRedirects)
    }
}

/// Opens or creates a file, and waits until no other process has it.
fn open_alone(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    Ok(file)
}

/// Graviola panics on a processor without these instructions.
fn can_encrypt() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("aes")
        && is_x86_feature_detected!("adx")
        && is_x86_feature_detected!("avx2");
    #[cfg(target_arch = "aarch64")]
    return std::arch::is_aarch64_feature_detected!("aes")
        && std::arch::is_aarch64_feature_detected!("sha2");
}
