//! Writes generated files, or checks that they are fresh.

use std::path::PathBuf;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use similar::TextDiff;

/// A file and what it should hold.
pub struct Generated {
    pub path: PathBuf,
    pub text: String,
}

impl Generated {
    /// What the file holds now, if that is anything else. Git may have changed the line endings.
    fn stale_text(&self) -> Result<Option<String>> {
        let old = match fs::read(&self.path) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).replace("\r\n", "\n"),
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            Err(error) => {
                return Err(error).context(format!("cannot read {}", self.path.display()));
            }
        };
        Ok((old != self.text).then_some(old))
    }
}

/// Writes the files that are stale. The others keep their times, so that cargo rebuilds nothing.
pub fn write(files: &[Generated]) -> Result<()> {
    for file in files {
        if file.stale_text()?.is_some() {
            let folder = file.path.parent().map_or(Ok(()), fs::create_dir_all);
            folder
                .and_then(|()| fs::write(&file.path, &file.text))
                .with_context(|| format!("cannot write {}", file.path.display()))?;
            eprintln!("wrote {}", file.path.display());
        }
    }
    Ok(())
}

/// Prints a diff for each stale file, and then fails with the command that mends them.
pub fn check(files: &[Generated]) -> Result<()> {
    let mut stale = Vec::new();
    for file in files {
        if let Some(old) = file.stale_text()? {
            let name = file.path.display().to_string();
            let diff = TextDiff::from_lines(&old, &file.text);
            print!("{}", diff.unified_diff().header(&name, &format!("{name} (generated)")));
            stale.push(name);
        }
    }
    ensure!(stale.is_empty(), "out of date: {}\nrun `{}`", stale.join(", "), mending_command());
    Ok(())
}

/// This very command, less `--check`.
fn mending_command() -> String {
    let run_by_cargo = env::var("CARGO_PKG_NAME").is_ok_and(|name| name == env!("CARGO_PKG_NAME"));
    let mut command = String::from(if run_by_cargo { "cargo xtask" } else { "opweave-xtask" });
    for argument in env::args_os().skip(1).filter(|argument| argument != "--check") {
        let argument = argument.to_string_lossy();
        let quote = if argument.contains(' ') { "\"" } else { "" };
        command.extend([" ", quote, &argument, quote]);
    }
    command
}
