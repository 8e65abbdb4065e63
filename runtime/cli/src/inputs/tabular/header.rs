//! Tells whether a table's first row is data. A wrong guess would lose a row or add one.

use anyhow::{Result, bail, ensure};
use opweave::DataType;

use super::columns::is_same_name;
use super::options::Pick;
use super::target::Target;
use crate::files::table::Table;
use crate::inputs::elements::{is_missing, is_number};
use crate::words::excerpt;

const ADVICE: &str = "give --header or --no-header";

pub fn detect(table: &Table, targets: &[Target], picks: &[Pick]) -> Result<bool> {
    let line = table.line(0);
    let first: Vec<_> = (0..table.width()).map(|column| table.cell(0, column)).collect();
    if targets.iter().any(|target| target.dtype != DataType::String) {
        refuse_second_header(table)?;
    }
    let wanted = targets.iter().map(|target| target.input.name()).chain(picks.concat());
    let mut names = wanted.filter(|name| !is_numeric(name));
    let has_number = first.iter().any(|cell| is_number(cell));
    if !has_number && names.any(|name| first.iter().any(|cell| is_same_name(cell, name))) {
        return Ok(true);
    }

    // pandas numbers columns that have no names, and leaves the name of its index empty.
    let counts_up = |cells: &[&str]| cells.iter().enumerate().all(|(at, it)| *it == at.to_string());
    match first[..] {
        ["", ref rest @ ..] if !rest.is_empty() && counts_up(rest) => return Ok(true),
        [_, _, ..] if table.height() > 1 && counts_up(&first) => {
            bail!("line {line} counts from 0, like a header of pandas; {ADVICE}")
        }
        _ => {}
    }

    // Above a column of text, a name looks like any other cell.
    let takes_text = targets.iter().any(|target| target.dtype == DataType::String);
    let has_numbers = |column| table.column(column).skip(1).any(is_numeric);
    let is_telling = |&(column, cell): &(usize, &str)| {
        !is_missing(cell) && (is_numeric(cell) || has_numbers(column))
    };
    let telling = first.iter().copied().enumerate().filter(is_telling).map(|(_, cell)| cell);
    let (numbers, words): (Vec<_>, Vec<_>) = telling.partition(|cell| is_numeric(cell));
    match (numbers.first(), words.first()) {
        (Some(number), Some(word)) => bail!(
            "line {line} holds both the word {} and the number {number}; correct it, or {ADVICE}",
            excerpt(word),
        ),
        (None, None) => {
            ensure!(!takes_text, "line {line} may be a header or a text for the model; {ADVICE}");
            Ok(!first.iter().all(|cell| is_missing(cell)))
        }
        (_, word) => Ok(word.is_some()),
    }
}

/// A title, the names of groups and a row of units all put two rows of words above the numbers.
fn refuse_second_header(table: &Table) -> Result<()> {
    let row = |row| (0..table.width()).map(move |column| table.cell(row, column));
    let is_words = |at| !row(at).any(is_numeric) && !row(at).all(is_missing);
    let is_worded =
        |column| !is_missing(table.cell(1, column)) && is_numeric(table.cell(2, column));
    if table.height() > 2 && is_words(0) && is_words(1) && (0..table.width()).any(is_worded) {
        bail!(
            "neither line {} nor line {} holds a number; keep one row of names, and remove a title \
             or a row of units",
            table.line(0),
            table.line(1),
        );
    }
    Ok(())
}

/// Also a number in a spelling that will be refused, such as `1,234.5` or `12 kg`.
fn is_numeric(cell: &str) -> bool {
    let bare = cell.trim_start_matches(['-', '−', '+', '(', '.', ',', '$', '€', '£']);
    is_number(cell) || bare.starts_with(char::is_numeric)
}
