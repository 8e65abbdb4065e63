//! Downloads files from Hugging Face, once.
//!
//! The crate hf-hub 1.0 would add 150 others to every build of the tests, and its earlier versions
//! fail behind a mirror that sends a file's ETag only for a HEAD request.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use tempfile::NamedTempFile;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

/// The path of a repository's file in the cache. `HF_ENDPOINT` names a mirror to download from.
pub fn fetch(repository: &str, file: &str) -> Result<PathBuf> {
    let path = cache()?.join(repository).join(file);
    if !path.exists() {
        let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!("{}/{repository}/resolve/main/{file}", endpoint.trim_end_matches('/'));
        eprintln!("downloading {file} to {}", path.display());
        download(&url, &path).with_context(|| format!("cannot download {url}"))?;
    }
    Ok(path)
}

fn cache() -> Result<PathBuf> {
    let base = match env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()) {
        Some(folder) => PathBuf::from(folder),
        None => env::home_dir().context("no home folder; set XDG_CACHE_HOME")?.join(".cache"),
    };
    Ok(base.join("opweave"))
}

/// The file gets its name only when complete, so a broken download is never taken for the model.
fn download(url: &str, path: &Path) -> Result<()> {
    let folder = path.parent().context("the path has no folder")?;
    fs::create_dir_all(folder)?;
    let mut partial = NamedTempFile::new_in(folder)?;

    let body = agent().get(url).call()?.into_body();
    let bar = ProgressBar::new(body.content_length().unwrap_or(0))
        .with_style(ProgressStyle::with_template("{bar:40} {bytes} of {total_bytes}")?);
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut partial)?;
    partial.persist(path)?;
    Ok(())
}

/// Trusts the system's certificates, as a company's proxy needs.
#[expect(deprecated, reason = "ring builds several times faster than the default provider")]
fn agent() -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build();
    let config = Agent::config_builder().timeout_connect(Some(Duration::from_secs(30)));
    config.tls_config(tls).build().into()
}
