//! Decimal commas, which spreadsheets write in much of the world.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use crate::inputs::elements::is_number;

/// What stands before the fraction in a table's numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decimals {
    Point,
    Comma,
}

impl Decimals {
    /// A comma, if some comma cannot separate thousands and every point can.
    pub fn of<'a>(mut cells: impl Iterator<Item = &'a str> + Clone) -> Self {
        let is_decimal = |cell: &str, mark| cell.contains(mark) && !groups_thousands(cell, mark);
        let has_comma =
            cells.clone().any(|cell| is_decimal(cell, ',') && is_number(&of_comma(cell)));
        if has_comma && !cells.any(|cell| is_decimal(cell, '.')) {
            Self::Comma
        } else {
            Self::Point
        }
    }

    /// The number as a program spells it.
    pub fn with_point(self, cell: &str) -> Result<Cow<'_, str>> {
        if self == Self::Comma {
            ensure!(
                !cell.contains('.') || groups_thousands(cell, '.'),
                "{cell:?} has a decimal point, among decimal commas"
            );
            return Ok(of_comma(cell).into());
        }
        ensure!(
            !cell.contains(',') || !is_number(&of_comma(cell)),
            "the comma in {cell:?} is ambiguous; give --decimal-comma, or save the numbers with \
             decimal points and no separator of thousands"
        );
        Ok(cell.into())
    }
}

fn of_comma(cell: &str) -> String {
    cell.replace('.', "").replace(',', ".")
}

/// As the commas do in `1,234` and `-12,345,678.9`.
fn groups_thousands(cell: &str, mark: char) -> bool {
    let other = if mark == ',' { '.' } else { ',' };
    let (whole, fraction) = cell.split_once(other).unwrap_or((cell, ""));
    let mut groups = whole.trim_start_matches(['-', '+']).split(mark);
    let leads = |group: &str| (1..=3).contains(&group.len()) && !group.starts_with('0');
    let follows = |group: &str| group.len() == 3 && group.bytes().all(|it| it.is_ascii_digit());
    groups.next().is_some_and(leads) && groups.all(follows) && !fraction.contains(mark)
}
