//! From a table's cells to tensors.

use std::ops::Range;

use anyhow::{Context, Result};
use opweave::{DataType, Tensor};

use super::columns::Columns;
use super::decimals::Decimals;
use super::target::Target;
use crate::files::table::Table;
use crate::inputs::elements::Elements;

pub struct Cells<'t> {
    pub table: &'t Table,
    pub columns: &'t Columns<'t>,
    pub decimals: Decimals,
    /// How many have been empty, and become NaN.
    pub missing: usize,
}

impl Cells<'_> {
    /// The value of `target`, whose columns are `own`.
    pub fn tensor(&mut self, target: &Target, rows: Range<usize>, own: &[usize]) -> Result<Tensor> {
        let shape = target.shape(rows.len(), own.len());
        let shape = shape
            .with_context(|| target.misfit(rows.len(), own.len(), &self.columns.names(own)))?;
        let mut elements = Elements::new(target.dtype)?;
        for (row, &column) in rows.flat_map(|row| own.iter().map(move |it| (row, it))) {
            let cell = self.table.cell(row, column);
            let pushed = match target.dtype {
                DataType::String => elements.push(cell),
                _ => self.decimals.with_point(cell).and_then(|number| elements.push(&number)),
            };
            pushed.with_context(|| {
                format!("line {}, column {}", self.table.line(row), self.columns.names(&[column]))
            })?;
        }
        self.missing += elements.missing();
        elements.finish(&shape).with_context(|| format!("input {:?}", target.input.name()))
    }
}
