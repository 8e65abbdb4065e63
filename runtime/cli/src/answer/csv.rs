//! Outputs as one table, with a row for each item of their first axis.

use anyhow::{Result, ensure};
use csv::Writer;
use opweave::{Tensor, Value};

use super::ranking::Ranking;
use super::values::Values;
use crate::summary::named_tensors;
use crate::words::count;

/// The columns of one output.
struct Block<'a> {
    name: String,
    headings: Vec<String>,
    rows: usize,
    values: Values<'a>,
}

/// `gaps` counts the empty rows before each row of an input. If the outputs have as many rows, they
/// get the same gaps, so that the two tables can be laid side by side.
pub fn of_outputs(outputs: &[(&str, &Value)], gaps: &[usize]) -> Result<String> {
    let mut blocks = Vec::new();
    for &(name, value) in outputs {
        match value {
            Value::Map(map) => blocks.push(Block::of_maps(name, map.keys(), map.values(), 1)?),
            Value::Maps(maps) => {
                let rows = maps.values().shape()[0];
                blocks.push(Block::of_maps(name, maps.keys(), maps.values(), rows)?);
            }
            _ => {
                for (name, tensor) in named_tensors(name, value) {
                    blocks.push(Block::of_tensor(name, tensor)?);
                }
            }
        }
    }
    blocks.retain(|block| !block.headings.is_empty());
    let Some(first) = blocks.first() else { return Ok(String::new()) };
    for block in &blocks {
        ensure!(
            block.rows == first.rows,
            "the outputs make no table: {:?} has {}, and {:?} has {}; pick some with --output",
            first.name,
            count(first.rows, "row"),
            block.name,
            block.rows,
        );
    }

    let mut writer = Writer::from_writer(Vec::new());
    writer.write_record(blocks.iter().flat_map(|block| &block.headings))?;
    for row in 0..first.rows {
        if gaps.len() == first.rows && gaps[row] > 0 {
            // The writer would quote an empty record, which makes it a missing value.
            let mut text = writer.into_inner()?;
            text.extend(std::iter::repeat_n(b'\n', gaps[row]));
            writer = Writer::from_writer(text);
        }
        let cells = blocks.iter().flat_map(|block| {
            let width = block.headings.len();
            &block.values.cells[row * width..][..width]
        });
        writer.write_record(cells.map(ToString::to_string))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

pub fn of_rankings(rankings: &[Ranking]) -> Result<String> {
    let mut writer = Writer::from_writer(Vec::new());
    writer.write_record(["output", "row", "rank", "index", "label", "score", "softmax"])?;
    for ranking in rankings {
        for (row, classes) in ranking.rows.iter().enumerate() {
            for (rank, class) in (1..).zip(classes) {
                let score = class.score.to_string();
                let fields =
                    (&ranking.name, row, rank, class.index, &class.label, score, class.softmax);
                writer.serialize(fields)?;
            }
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

impl<'a> Block<'a> {
    fn of_tensor(name: String, tensor: &'a Tensor) -> Result<Self> {
        let values = Values::of(tensor)?;
        let rows = tensor.shape().first().copied().unwrap_or(1);
        let headings = match values.cells.len().checked_div(rows).unwrap_or(1) {
            1 => vec![name.clone()],
            width => (0..width).map(|column| format!("{name}.{column}")).collect(),
        };
        Ok(Self { name, headings, rows, values })
    }

    fn of_maps(name: &str, keys: &Tensor, values: &'a Tensor, rows: usize) -> Result<Self> {
        let headings = Values::of(keys)?.cells.iter().map(|key| format!("{name}.{key}")).collect();
        Ok(Self { name: name.to_owned(), headings, rows, values: Values::of(values)? })
    }
}
