//! From a table to the inputs that its columns are for.

mod cells;
mod columns;
mod decimals;
mod header;
mod options;
mod target;

use anyhow::{Result, ensure};
use opweave::{DataType, ValueInfo};

use self::cells::Cells;
use self::columns::Columns;
use self::decimals::Decimals;
pub use self::options::Options;
use self::target::Target;
use super::declared::Runs;
use crate::files::table::Table;
use crate::files::text;
use crate::terminal;
use crate::words::count;

/// Gives each of `inputs` its columns, and tells in one line which. The result has all rows at
/// once, or each on its own for a model that takes only one.
pub fn read(bytes: &[u8], origin: &str, inputs: &[&ValueInfo], options: &Options) -> Result<Runs> {
    ensure!(!inputs.is_empty(), "every input is given already");
    let table = Table::parse(&text::decode(bytes)?)?;
    let targets: Vec<_> = inputs.iter().map(|input| Target::new(input)).collect::<Result<_>>()?;
    let picks = options.picks(inputs)?;
    let has_header = match options.has_header() {
        Some(has_header) => has_header,
        None => header::detect(&table, &targets, &picks)?,
    };
    let columns = Columns::new(&table, has_header);
    let assigned = columns.assign(&targets, &picks)?;
    let rows = usize::from(has_header)..table.height();
    ensure!(!rows.is_empty(), "the file has a header, and no rows below it");
    refuse_totals(&table)?;

    let numeric = targets.iter().zip(&assigned).filter(|(it, _)| it.dtype != DataType::String);
    let numeric: Vec<_> = numeric.flat_map(|(_, columns)| columns).collect();
    let cells = rows.clone().flat_map(|row| numeric.iter().map(move |&&column| (row, column)));
    let decimals = match options.decimal_comma {
        true => Decimals::Comma,
        false => Decimals::of(cells.map(|(row, column)| table.cell(row, column))),
    };

    let pairs = || targets.iter().zip(&assigned);
    let takes = |rows| pairs().all(|(target, own)| target.shape(rows, own.len()).is_some());
    let is_single = targets.iter().any(Target::has_fixed_batch);
    let batch = if is_single && takes(1) && !takes(rows.len()) { 1 } else { rows.len() };
    let mut cells = Cells { table: &table, columns: &columns, decimals, missing: 0 };
    let mut runs = Vec::new();
    for start in rows.clone().step_by(batch) {
        let input = |(target, own): (&Target, &Vec<usize>)| {
            let tensor = cells.tensor(target, start..start + batch, own)?;
            Ok((target.input.name().to_owned(), tensor.into()))
        };
        runs.push(pairs().map(input).collect::<Result<_>>()?);
    }

    let gaps = table.gaps()[rows.clone()].to_vec();
    let missing = cells.missing;
    let mut steps = columns.describe(&targets, &assigned);
    steps.extend((decimals == Decimals::Comma).then(|| "read decimal commas".to_owned()));
    steps.extend((missing > 0).then(|| format!("took {} as NaN", count(missing, "missing value"))));
    let empty: usize = gaps.iter().sum();
    steps.extend((empty > 0).then(|| format!("skipped {}", count(empty, "empty row"))));
    steps.extend((runs.len() > 1).then(|| "the model takes one row at a time".to_owned()));
    let header = if has_header { "below its header" } else { "which has no header" };
    let rows = count(rows.len(), "row");
    terminal::notice(format_args!("read {rows} of {origin}, {header}: {}", steps.join("; ")));
    Ok(Runs { inputs: runs, gaps })
}

/// A spreadsheet's sums would be scored like any other row.
fn refuse_totals(table: &Table) -> Result<()> {
    let last = table.height() - 1;
    let is_total = |cell: &&str| {
        let word = cell.trim_end_matches(':');
        ["total", "totals", "grand total"].iter().any(|total| total.eq_ignore_ascii_case(word))
    };
    for column in 0..table.width() {
        let label = table.cell(last, column);
        let is_sum =
            last > 1 && is_total(&label) && table.column(column).filter(is_total).count() == 1;
        ensure!(!is_sum, "line {} is a row of totals, {label:?}; remove it", table.line(last));
    }
    Ok(())
}
