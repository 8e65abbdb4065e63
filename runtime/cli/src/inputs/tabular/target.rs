//! An input that a table is to fill.

use anyhow::{Context, Result, bail};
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

    /// The shape in which the model takes these cells. `names` are those of the columns.
    pub fn shape(&self, rows: usize, columns: usize, names: &str) -> Result<Vec<usize>> {
        let Some(dims) = self.dims else { return Ok(vec![rows, columns]) };
        let by_rows = self.row().filter(|_| self.width() == Some(columns));
        let by_rows = by_rows.map(|row| [vec![rows], row].concat());
        // All of the table may be one item of a batch, such as a series or a vector.
        let whole = match dims.len() {
            0 if rows * columns == 1 => vec![],
            1 if rows == 1 => vec![columns],
            rank => [vec![1; rank.saturating_sub(2)], vec![rows, columns]].concat(),
        };
        if let Some(shape) = by_rows.into_iter().chain([whole]).find(|shape| fits(shape, dims)) {
            return Ok(shape);
        }
        let takes = format!("input {:?} takes {}", self.input.name(), self.input.value_type());
        match self.width() {
            Some(width) if width < columns => bail!(
                "{takes}, but the file has {columns} columns: {names}; pick {width} with --columns"
            ),
            Some(width) if width > columns => bail!(
                "{takes}, but the file gives {}: {names}; commas, semicolons or tabs separate them",
                count(columns, "column"),
            ),
            _ => bail!(
                "{takes}, but the file has {} of {}",
                count(rows, "row"),
                count(columns, "column"),
            ),
        }
    }
}
