//! From the names in a model to names of files.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use opweave::Value;

use crate::terminal::is_control;

/// File systems allow 255 bytes, of which a counter, an index and the extension need some.
const LONGEST_STEM: usize = 240;

/// A stem for each value, such that no two meet: a tensor takes `STEM`, and a sequence `STEM.N`
/// for every number N. Maps count as sequences, with `keys` and `values` for N.
///
/// Some file systems ignore case or accents, so each stem is tried as a file in `scratch`.
pub fn distinct_stems(values: &[(&str, &Value)], scratch: &Path) -> io::Result<Vec<String>> {
    let is_sequence =
        |value: &Value| matches!(value, Value::Sequence(_) | Value::Map(_) | Value::Maps(_));
    // A name that is fit for a file keeps it, whichever other name comes to resemble it.
    let mut order: Vec<_> = values.iter().enumerate().collect();
    order.sort_by_cached_key(|(_, (name, value))| (!is_sequence(value), file_stem(name) != *name));

    let mut stems = vec![String::new(); values.len()];
    let mut attempts = HashMap::<String, usize>::new();
    for (index, (name, value)) in order {
        let wanted = file_stem(name);
        let attempt = attempts.entry(wanted.clone()).or_default();
        stems[index] = loop {
            *attempt += 1;
            let stem = if *attempt == 1 { wanted.clone() } else { format!("{wanted}-{attempt}") };
            if claim(scratch, &stem, is_sequence(value))? {
                break stem;
            }
        };
    }
    Ok(stems)
}

/// Whether the stem was still free. Sequences must claim theirs first.
fn claim(scratch: &Path, stem: &str, is_sequence: bool) -> io::Result<bool> {
    let marker = |stem, is_sequence| {
        scratch.join(format!("{stem}.{}", if is_sequence { "many" } else { "one" }))
    };
    if !is_sequence
        && let Some((sequence, index)) = stem.rsplit_once('.')
        && (index.parse::<usize>().is_ok() || matches!(&*index.to_lowercase(), "keys" | "values"))
        && marker(sequence, true).exists()
    {
        return Ok(false);
    }
    match File::create_new(marker(stem, is_sequence)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        created => created.map(|_| true),
    }
}

/// Puts `_` for whatever would make `name` a path, a hidden file or no file at all.
pub fn file_stem(name: &str) -> String {
    let forbidden = if cfg!(windows) { r#"/\<>:"|?*"# } else { r"/\" };
    let visible = name.trim_start_matches('.');
    let mut stem = "_".repeat(name.len() - visible.len());
    stem +=
        &visible.replace(|character| is_control(character) || forbidden.contains(character), "_");
    if stem.is_empty() || (cfg!(windows) && is_windows_device(&stem)) {
        stem.insert(0, '_');
    }
    stem.truncate(stem.floor_char_boundary(LONGEST_STEM));
    stem
}

fn is_windows_device(stem: &str) -> bool {
    let base = stem.split('.').next().unwrap_or(stem).trim_end().to_ascii_uppercase();
    matches!(base.as_str(), "CON" | "PRN" | "AUX" | "NUL")
        || matches!(base.strip_suffix(char::is_numeric), Some("COM" | "LPT"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_the_device_names_of_windows() {
        assert!(["nul", "Con.1", "COM3", "lpt1"].into_iter().all(is_windows_device));
        assert!(!["null", "conv", "COM", "com10"].into_iter().any(is_windows_device));
    }
}
