//! Which columns go to which input.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::options::Pick;
use super::target::Target;
use crate::files::table::Table;
use crate::words::list;

pub struct Columns<'t> {
    header: Option<Vec<&'t str>>,
    width: usize,
}

impl<'t> Columns<'t> {
    pub fn new(table: &'t Table, has_header: bool) -> Self {
        let width = table.width();
        let header = has_header.then(|| (0..width).map(|column| table.cell(0, column)).collect());
        Self { header, width }
    }

    /// The columns of each target.
    pub fn assign(&self, targets: &[Target], picks: &[Pick]) -> Result<Vec<Vec<usize>>> {
        let is_only = targets.len() == 1;
        if !is_only && self.header.is_none() && picks.iter().all(Pick::is_empty) {
            return self.in_order(targets);
        }
        let columns = |(target, pick): (&Target, &Pick)| {
            let name = target.input.name();
            if !pick.is_empty() {
                return pick.iter().map(|column| self.picked(column)).collect();
            }
            match (self.find(name)?, target.width()) {
                (Some(column), Some(1)) => Ok(vec![column]),
                _ if is_only => Ok(self.data()),
                (Some(column), None) => Ok(vec![column]),
                _ => bail!(
                    "the columns {} hold no input {name:?} ({}); give --columns {name}=A,B,C",
                    self.names(&self.data()),
                    target.input.value_type(),
                ),
            }
        };
        targets.iter().zip(picks).map(columns).collect()
    }

    fn in_order(&self, targets: &[Target]) -> Result<Vec<Vec<usize>>> {
        let widths: Option<Vec<_>> = targets.iter().map(Target::width).collect();
        let fills = |widths: &Vec<usize>| {
            widths.iter().copied().try_fold(0, usize::checked_add) == Some(self.width)
        };
        let widths = widths.filter(fills).with_context(|| {
            format!(
                "the file has no header, and its {} columns are not those of the inputs {}; \
                 give --columns NAME=1,2,3 for each",
                self.width,
                list(targets.iter().map(|target| target.input.name())),
            )
        })?;
        let mut columns = 0..self.width;
        Ok(widths.into_iter().map(|width| columns.by_ref().take(width).collect()).collect())
    }

    /// All but the index that pandas and R write first, without a name.
    fn data(&self) -> Vec<usize> {
        let has_index = matches!(self.header.as_deref(), Some(["" | "Unnamed: 0", _, ..]));
        (usize::from(has_index)..self.width).collect()
    }

    fn picked(&self, name: &str) -> Result<usize> {
        let by_number = name.parse().ok().filter(|number| (1..=self.width).contains(number));
        self.find(name)?.or(by_number.map(|number| number - 1)).with_context(|| {
            format!("there is no column {name:?}; the columns are {}", self.names(&self.data()))
        })
    }

    /// An exact name comes before a like one.
    fn find(&self, name: &str) -> Result<Option<usize>> {
        let header = self.header.as_deref().unwrap_or_default();
        let has_exact = header.contains(&name);
        let matches = |cell| if has_exact { cell == name } else { is_same_name(cell, name) };
        let found: Vec<_> = (0..header.len()).filter(|&column| matches(header[column])).collect();
        ensure!(found.len() <= 1, "{name:?} may mean each of the columns {}", self.names(&found));
        Ok(found.first().copied())
    }

    /// Their names, or their numbers from 1.
    pub fn names(&self, columns: &[usize]) -> String {
        match &self.header {
            Some(header) => list(columns.iter().map(|&column| header[column])),
            None => list(columns.iter().map(|column| column + 1)),
        }
    }

    /// What became of the columns, for a person to read.
    pub fn describe(&self, targets: &[Target], assigned: &[Vec<usize>]) -> Vec<String> {
        let (mut steps, mut by_name) = (Vec::new(), Vec::new());
        for (target, columns) in targets.iter().zip(assigned) {
            let name = target.input.name();
            match (&self.header, &columns[..]) {
                (Some(header), &[column]) if is_same_name(header[column], name) => {
                    by_name.push(column)
                }
                _ => steps.push(format!("gave columns {} to {name:?}", self.names(columns))),
            }
        }
        if !by_name.is_empty() {
            steps.push(format!(
                "gave columns {} to the inputs of their names",
                self.names(&by_name)
            ));
        }
        let used: HashSet<_> = assigned.iter().flatten().collect();
        let spare: Vec<_> = (0..self.width).filter(|column| !used.contains(column)).collect();
        if !spare.is_empty() {
            steps.push(format!("ignored {}", self.names(&spare)));
        }
        steps
    }
}

/// Whatever the case and the punctuation: skl2onnx makes `sepal_length__cm_` of `Sepal length (cm)`.
pub fn is_same_name(a: &str, b: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
    a == b || (letters(a) == letters(b) && !letters(a).is_empty())
}
