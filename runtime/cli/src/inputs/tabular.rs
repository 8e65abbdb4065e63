//! From a table to the inputs that its columns are for.

mod columns;
mod decimals;
mod header;
mod options;
mod target;

use anyhow::{Context, Result, ensure};
use opweave::{DataType, Tensor, ValueInfo};

use self::columns::Columns;
use self::decimals::Decimals;
pub use self::options::Options;
use self::target::Target;
use super::declared::Inputs;
use super::elements::Elements;
use crate::files::table::Table;
use crate::files::text;
use crate::terminal;
use crate::words::count;

/// Gives each of `inputs` its columns, and tells in one line which.
pub fn read(
    bytes: &[u8],
    origin: &str,
    inputs: &[&ValueInfo],
    options: &Options,
) -> Result<Inputs> {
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

    let mut missing = 0;
    let mut fill = |target: &Target, own: &[usize]| -> Result<Tensor> {
        let shape = target.shape(rows.len(), own.len(), &columns.names(own))?;
        let mut elements = Elements::new(target.dtype)?;
        for (row, &column) in rows.clone().flat_map(|row| own.iter().map(move |it| (row, it))) {
            let cell = table.cell(row, column);
            let pushed = match target.dtype {
                DataType::String => elements.push(cell),
                _ => decimals.with_point(cell).and_then(|number| elements.push(&number)),
            };
            let place = || format!("line {}, column {}", table.line(row), columns.names(&[column]));
            pushed.with_context(place)?;
        }
        missing += elements.missing();
        elements.finish(&shape).with_context(|| format!("input {:?}", target.input.name()))
    };
    let mut values = Inputs::new();
    for (target, own) in targets.iter().zip(&assigned) {
        values.push((target.input.name().to_owned(), fill(target, own)?.into()));
    }

    let mut steps = columns.describe(&targets, &assigned);
    steps.extend((decimals == Decimals::Comma).then(|| "read decimal commas".to_owned()));
    steps.extend((missing > 0).then(|| format!("took {} as NaN", count(missing, "missing value"))));
    let header = if has_header { "below its header" } else { "which has no header" };
    let rows = count(rows.len(), "row");
    terminal::notice(format_args!("read {rows} of {origin}, {header}: {}", steps.join("; ")));
    Ok(values)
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
