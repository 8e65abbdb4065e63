//! An input that a table is to fill.

use anyhow::{Context, Result};
use opweave::{DataType, Dim, ValueInfo};

use crate::inputs::axes::fits;
use crate::inputs::declared::{fixed, tensor_type};
use crate::words::count;

pub struct Target<'m> {
    pub input: &'m ValueInfo,
    pub dtype: DataType,
    dims: Option<&'m [Dim]>,
}

impl<'m> Target<'m> {
    pub fn new(input: &'m ValueInfo) -> Result<Self> {
        let (dtype, dims) =
            tensor_type(input).with_context(|| format!("input {:?}", input.name()))?;
        Ok(Self { input, dtype, dims })
    }

    /// The shape of one row, if the model fixes it.
    fn row(&self) -> Option<Vec<usize>> {
        self.dims?.iter().skip(1).map(fixed).collect()
    }

    /// How many columns it takes, if the model says.
    pub fn width(&self) -> Option<usize> {
        self.row()?.into_iter().try_fold(1, usize::checked_mul)
    }

    /// Whether the model leaves no choice of the first axis.
    pub fn has_fixed_batch(&self) -> bool {
        self.dims.is_some_and(|dims| dims.first().is_none_or(|dim| fixed(dim).is_some()))
    }

    /// The shape in which the model takes so many cells, if it does.
    pub fn shape(&self, rows: usize, columns: usize) -> Option<Vec<usize>> {
        let Some(dims) = self.dims else { return Some(vec![rows, columns]) };
        let by_rows = self.row().filter(|_| self.width() == Some(columns));
        let by_rows = by_rows.map(|row| [vec![rows], row].concat());
        // All of the table may be one item of a batch, such as a series or a vector.
        let whole = match dims.len() {
            0 if rows * columns == 1 => vec![],
            1 if rows == 1 => vec![columns],
            rank => [vec![1; rank.saturating_sub(2)], vec![rows, columns]].concat(),
        };
        by_rows.into_iter().chain([whole]).find(|shape| fits(shape, dims))
    }

    /// Why it takes no shape of these cells. `names` are those of the columns.
    pub fn misfit(&self, rows: usize, columns: usize, names: &str) -> String {
        let takes = format!("input {:?} takes {}", self.input.name(), self.input.value_type());
        let has = count(columns, "column");
        match self.width() {
            Some(width) if width < columns => {
                format!("{takes}, but the file has {has}: {names}; pick {width} with --columns")
            }
            Some(width) if width > columns => format!(
                "{takes}, but the file gives {has}: {names}; commas, semicolons or tabs separate them"
            ),
            _ => format!("{takes}, but the file has {} of {has}", count(rows, "row")),
        }
    }
}
