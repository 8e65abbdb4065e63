//! One case in the ONNX backend-test layout.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use file_id::{FileId, get_file_id};
use opweave::{Outputs, SessionBuilder};

use super::data_set;
use crate::compare::Tolerance;
use crate::{files, terminal};

const MODEL: &str = "model.onnx";
const SETTINGS: &str = "data.json";

/// A folder with a model, data sets and perhaps `data.json`.
pub struct Case {
    folder: PathBuf,
    name: String,
}

impl Case {
    /// The case that `root` is, or else the cases that it holds at any depth.
    pub fn find(root: &Path) -> Result<Vec<Self>> {
        let entries = files::list(root)?;
        if is_case(&entries) {
            return Ok(vec![Self { folder: root.to_owned(), name: files::name(root) }]);
        }
        let folders = cases_among(entries, &mut get_file_id(root).into_iter().collect());
        ensure!(
            !folders.is_empty(),
            "found no case: neither {} nor a folder in it holds a {MODEL} or a test_data_set_0",
            root.display(),
        );
        let case = |folder: PathBuf| {
            let name = folder.strip_prefix(root).unwrap_or(&folder).display().to_string();
            Self { folder, name }
        };
        Ok(folders.into_iter().map(case).collect())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs every data set in one session, and fails with the first difference.
    pub fn check(&self, builder: &SessionBuilder) -> Result<()> {
        let entries = files::list(&self.folder)?;
        let tolerance = self.tolerance()?;
        let data_sets = data_set::among(&entries);
        ensure!(!data_sets.is_empty(), "there is no test_data_set_0");
        let session = builder.clone().open(model_among(&entries)?)?;

        // All run before any is compared, which catches a run that touches an earlier answer.
        let answers: Vec<Outputs> = data_sets
            .iter()
            .map(|folder| data_set::run(&session, folder).with_context(|| files::name(folder)))
            .collect::<Result<_>>()?;
        data_sets.iter().zip(&answers).try_for_each(|(folder, outputs)| {
            data_set::verify(&session, outputs, folder, tolerance)
                .with_context(|| files::name(folder))
        })
    }

    fn tolerance(&self) -> Result<Tolerance> {
        let path = self.folder.join(SETTINGS);
        if !files::is_present(&path) {
            return Ok(Tolerance::default());
        }
        match &files::read(&path)?[..] {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                bail!("{SETTINGS} is in UTF-16; save it as UTF-8")
            }
            // Editors on Windows start with a byte order mark.
            [0xef, 0xbb, 0xbf, json @ ..] | json => serde_json::from_slice(json).context(SETTINGS),
        }
    }
}

/// Half of a case counts too, so that it fails rather than goes unnoticed.
fn is_case(entries: &[PathBuf]) -> bool {
    entries.iter().any(|path| path.ends_with(MODEL)) || !data_set::among(entries).is_empty()
}

/// `searched` keeps a link from leading in a circle.
fn cases_among(entries: Vec<PathBuf>, searched: &mut HashSet<FileId>) -> Vec<PathBuf> {
    let mut cases = Vec::new();
    for path in entries {
        if path.is_file() && is_model(&path) {
            terminal::notice(format_args!("{} has no test_data_set_0 beside it", path.display()));
        }
        if path.metadata().is_ok_and(|metadata| !metadata.is_dir()) {
            continue;
        }
        match files::list(&path) {
            Ok(inner) if is_case(&inner) => cases.push(path),
            _ if is_clutter(&path) => {}
            Ok(inner) if get_file_id(&path).is_ok_and(|id| searched.insert(id)) => {
                cases.extend(cases_among(inner, searched));
            }
            Ok(_) => {}
            // It may be a case, which then fails with this error.
            Err(_) => cases.push(path),
        }
    }
    cases
}

/// `model.onnx`, or else the only model there is.
fn model_among(entries: &[PathBuf]) -> Result<&PathBuf> {
    let models: Vec<_> = entries.iter().filter(|path| is_model(path)).collect();
    match (models.iter().find(|path| path.ends_with(MODEL)), &models[..]) {
        (Some(model), _) | (None, [model]) => Ok(model),
        (None, []) => bail!("there is no {MODEL}"),
        (None, _) => {
            let names: Vec<_> = models.iter().map(|path| files::name(path)).collect();
            bail!("there are several models, {names:?}; call the one to test {MODEL}")
        }
    }
}

fn is_model(path: &Path) -> bool {
    files::has_extension(path, "onnx") && !is_clutter(path)
}

/// What editors, version control and the archiver of macOS leave behind.
fn is_clutter(path: &Path) -> bool {
    files::name(path).starts_with('.') || path.ends_with("__MACOSX")
}
