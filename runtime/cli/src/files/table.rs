//! CSV and TSV, as programs and spreadsheets save them.

use anyhow::{Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord};

use crate::words::count;

/// The likeliest comes first: decimal commas stand between semicolons, and never the reverse.
const SEPARATORS: [u8; 4] = *b"\t;,|";

/// Cells of text: at least one row, and as many in each.
pub struct Table {
    cells: StringRecord,
    /// The line on which each row starts.
    lines: Vec<usize>,
    /// How many empty rows lie between each and the one before it.
    gaps: Vec<usize>,
    width: usize,
}

impl Table {
    /// Leaves out empty rows, empty columns at the right, and the spaces around a cell.
    pub fn parse(text: &str) -> Result<Self> {
        let (separator, skipped_lines) = match text.as_bytes() {
            // Excel's way to state it.
            [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => (*separator, 1),
            _ => (separator_of(text), 0),
        };
        let (cells, lines, gaps) = Default::default();
        let mut table = Self { cells, lines, gaps, width: 0 };
        let mut next_line = None;
        for Row { line, cells: row, rest } in rows(text, separator).skip(skipped_lines) {
            ensure!(
                !has_stray_quote(&row, rest),
                "line {line} opens a quote that does not close at the end of its cell; put quotes \
                 around all of that cell, and double those within"
            );
            if let [first, ..] = table.lines[..]
                && row.len() != table.width
            {
                bail!(
                    "line {line} has {}, but line {first} has {}; the file must hold one table \
                     and no title, with quotes around a cell that holds a {:?}",
                    count(row.len(), "cell"),
                    table.width,
                    char::from(separator),
                );
            }
            table.width = row.len();
            table.lines.push(line);
            table.gaps.push(line.saturating_sub(next_line.unwrap_or(line)));
            next_line = Some(line + line_breaks(row.as_slice()) + 1);
            table.cells.extend(row.iter().map(trim));
        }
        ensure!(table.height() > 0, "the file has no rows");
        Ok(table)
    }

    pub fn height(&self) -> usize {
        self.lines.len()
    }

    pub fn width(&self) -> usize {
        let is_used = |&column: &usize| self.column(column).any(|cell| !cell.is_empty());
        (0..self.width).rfind(is_used).unwrap_or(0) + 1
    }

    pub fn line(&self, row: usize) -> usize {
        self.lines[row]
    }

    pub fn gaps(&self) -> &[usize] {
        &self.gaps
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        &self.cells[row * self.width + column]
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> {
        (0..self.height()).map(move |row| self.cell(row, column))
    }
}

/// The separator that cuts the first rows alike, or else the one that cuts them most.
fn separator_of(text: &str) -> u8 {
    const SAMPLE: usize = 20;
    let widths = |separator| -> Vec<usize> {
        rows(text, separator).take(SAMPLE).map(|row| row.cells.len()).collect()
    };
    let candidates = SEPARATORS.map(|separator| (separator, widths(separator)));
    let is_even = |widths: &[usize]| widths.iter().all(|&width| width > 1 && width == widths[0]);
    // A separator that cuts none of the first two rows is a character of a text.
    let cuts = |widths: &[usize]| widths.iter().take(2).sum::<usize>();
    let even = candidates.iter().find(|(_, widths)| is_even(widths));
    let best = candidates.iter().max_by_key(|(separator, it)| (cuts(it), *separator == b','));
    even.or(best).map_or(b',', |(separator, _)| *separator)
}

struct Row<'a> {
    line: usize,
    cells: StringRecord,
    /// The text from the start of the row on.
    rest: &'a str,
}

/// The rows that hold something.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row<'_>> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    let (mut line, mut counted) = (1, 0);
    // Text in memory has none of the faults that a flexible reader reports.
    let records = builder.from_reader(text.as_bytes()).into_records().flatten();
    records.filter(holds_something).map(move |row| {
        // The reader's position lies before the line ends that it skips.
        let position = row.position().map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[position..].trim_start_matches(['\r', '\n']).len();
        line += line_breaks(&text[counted..start]);
        counted = start;
        Row { line, cells: row, rest: &text[start..] }
    })
}

fn line_breaks(text: &str) -> usize {
    text.matches('\n').count().max(text.matches('\r').count())
}

/// Whether a cell starts with a quote, and does not end with it. The reader would drop that quote,
/// and take all rows up to the next one for a part of the cell.
fn has_stray_quote(cells: &StringRecord, mut text: &str) -> bool {
    for cell in cells {
        let mut written = cell.len();
        if let Some(quoted) = text.strip_prefix('"') {
            let escaped = cell.replace('"', r#""""#);
            let after = quoted.strip_prefix(escaped.trim_end());
            if !after.is_some_and(|after| after.trim_start().starts_with('"')) {
                return true;
            }
            written = escaped.len() + 2;
        }
        text = text.get(written + 1..).unwrap_or_default();
    }
    false
}

/// A lone `""` is how a table of one column holds a missing value.
fn holds_something(row: &StringRecord) -> bool {
    (row.len() == 1 && row[0].is_empty()) || row.iter().any(|cell| !cell.trim().is_empty())
}

/// The reader leaves quotes in place that follow a space, as in `1, "red"`.
fn trim(cell: &str) -> &str {
    let trimmed = cell.trim();
    let unquoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.filter(|_| cell.starts_with(' ')).unwrap_or(trimmed)
}
