//! Packs the command and the C library.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::target::Target;
use crate::tasks::process::Run;
use crate::tasks::python::Venv;

/// A file, and the paths that it has in the archive.
type Entry = (&'static str, &'static [&'static str]);

const SOURCES: [Entry; 5] = [
    ("LICENSE-APACHE", &["LICENSE-APACHE"]),
    ("LICENSE-MIT", &["LICENSE-MIT"]),
    ("docs/c.md", &["docs/c.md"]),
    ("docs/command-line.md", &["docs/command-line.md"]),
    ("runtime/c/include/opweave.h", &["include/opweave.h"]),
];

fn command(target: Target) -> Entry {
    match target {
        Target::Windows => ("opweave.exe", &["bin/opweave.exe"]),
        _ => ("opweave", &["bin/opweave"]),
    }
}

fn libraries(target: Target, built: &Path) -> Vec<Entry> {
    match target {
        Target::LinuxX86 | Target::LinuxArm => {
            vec![("libonnxruntime.so", &["lib/libonnxruntime.so.1", "lib/libonnxruntime.so"])]
        }
        Target::MacOs => vec![("libonnxruntime.dylib", &["lib/libonnxruntime.dylib"])],
        Target::Windows => {
            // Microsoft's linker and MinGW's give the import library different names.
            let by_msvc = "onnxruntime.dll.lib";
            let imports =
                if built.join(by_msvc).exists() { by_msvc } else { "libonnxruntime.dll.a" };
            vec![("onnxruntime.dll", &["lib/onnxruntime.dll"]), (imports, &["lib/onnxruntime.lib"])]
        }
    }
}

/// Writes the archive for `target` into `out`. The command was `built` in one folder, and the
/// `library` in another.
pub fn write(target: Target, built: &Path, library: &Path, tools: &Venv, out: &Path) -> Result<()> {
    let name = format!("opweave-{}-{target}", env!("CARGO_PKG_VERSION"));
    let root = built.join(&name);
    if root.exists() {
        fs::remove_dir_all(&root)?;
    }
    let (file, paths) = command(target);
    place(&built.join(file), paths, &root)?;
    for (file, paths) in libraries(target, library) {
        place(&library.join(file), paths, &root)?;
    }
    for (file, paths) in SOURCES {
        place(Path::new(file), paths, &root)?;
    }

    let (module, ending) =
        if target == Target::Windows { ("zipfile", "zip") } else { ("tarfile", "tar.gz") };
    let archive = out.join(format!("{name}.{ending}"));
    tools.module(module).current_dir(built).arg("--create").arg(archive).arg(name).run()
}

/// Copies `file` to the first of `paths`. The others are links, which take no room in a tar file.
fn place(file: &Path, paths: &[&str], root: &Path) -> Result<()> {
    let first = root.join(paths[0]);
    fs::create_dir_all(first.parent().unwrap_or(root))?;
    fs::copy(file, &first).with_context(|| format!("cannot copy {}", file.display()))?;
    paths[1..].iter().try_for_each(|path| Ok(fs::hard_link(&first, root.join(path))?))
}
