//! Writes files whose names come from a model: inside one folder, and all of them or none.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::terminal::is_control;

/// File systems allow 255 bytes, of which a counter and the extension need some.
const LONGEST_STEM: usize = 240;

/// Writes each item to `folder/NAME.extension`, and returns the paths in the items' order.
///
/// Nothing in `folder` is replaced before the last file is complete.
pub fn write_all<T>(
    folder: &Path,
    extension: &str,
    items: &[(String, T)],
    write: impl Fn(&T, &mut BufWriter<File>) -> Result<()>,
) -> Result<Vec<PathBuf>> {
    let cannot_write = |path: &Path| format!("cannot write to {}", path.display());
    let staging = fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(".opweave-").tempdir_in(folder))
        .with_context(|| cannot_write(folder))?;

    // A name that is fit for a file keeps it, whichever other name comes to resemble it.
    let mut order: Vec<_> = items.iter().enumerate().collect();
    order.sort_by_cached_key(|(_, (name, _))| file_stem(name) != *name);

    let mut file_names = vec![String::new(); items.len()];
    for (index, (name, item)) in order {
        let (file_name, file) = create_unique(staging.path(), &file_stem(name), extension)
            .with_context(|| cannot_write(folder))?;
        let path = folder.join(&file_name);
        ensure!(!path.is_dir(), "{}: it is a folder", cannot_write(&path));
        let mut writer = BufWriter::new(file);
        write(item, &mut writer)
            .and_then(|()| Ok(writer.into_inner()?.sync_all()?))
            .with_context(|| cannot_write(&path))?;
        file_names[index] = file_name;
    }

    let publish = |file_name: &String| {
        let path = folder.join(file_name);
        fs::rename(staging.path().join(file_name), &path).with_context(|| cannot_write(&path))?;
        Ok(path)
    };
    file_names.iter().map(publish).collect()
}

/// Lets the file system judge which names collide, since some ignore case or accents.
fn create_unique(folder: &Path, stem: &str, extension: &str) -> io::Result<(String, File)> {
    let mut name = format!("{stem}.{extension}");
    let mut copies = 1;
    loop {
        match File::create_new(folder.join(&name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                copies += 1;
                name = format!("{stem}-{copies}.{extension}");
            }
            file => return Ok((name, file?)),
        }
    }
}

/// Puts `_` for whatever would make `name` a path, a hidden file or no file at all.
fn file_stem(name: &str) -> String {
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
    use std::io::Write;

    use super::*;

    #[test]
    fn a_failure_leaves_the_folder_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let first = folder.path().join("first.txt");
        fs::write(&first, "old").unwrap();

        let items = [("first".to_owned(), true), ("second".to_owned(), false)];
        let result = write_all(folder.path(), "txt", &items, |&fits, file| {
            file.write_all(b"new")?;
            ensure!(fits, "the disk is full");
            Ok(())
        });

        assert!(format!("{:#}", result.unwrap_err()).ends_with("second.txt: the disk is full"));
        assert_eq!(fs::read_to_string(first).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn knows_the_device_names_of_windows() {
        assert!(["nul", "Con.1", "COM3", "lpt1"].into_iter().all(is_windows_device));
        assert!(!["null", "conv", "COM", "com10"].into_iter().any(is_windows_device));
    }
}
