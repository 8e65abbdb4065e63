//! The options for tables.

use anyhow::{Result, bail};
use opweave::ValueInfo;

#[derive(clap::Args)]
#[group(id = "tables")]
pub struct Options {
    /// The columns of an input in their order, by name or by number from 1 [default: the column of
    /// the input's name, or else all]
    #[arg(long, value_name = "[NAME=]A,B,C", help_heading = "Tables")]
    columns: Vec<String>,
    /// The first row names the columns [default: as it looks]
    #[arg(long, help_heading = "Tables")]
    header: bool,
    /// The first row is data
    #[arg(long, conflicts_with = "header", help_heading = "Tables")]
    no_header: bool,
    /// 1,234 is a little above 1, and a point separates thousands
    #[arg(long, help_heading = "Tables")]
    pub decimal_comma: bool,
}

/// The columns that the user has picked for an input.
pub type Pick<'a> = Vec<&'a str>;

impl Options {
    pub fn has_header(&self) -> Option<bool> {
        (self.header || self.no_header).then_some(self.header)
    }

    /// For each input, in their order. Those with another `NAME=` are for another file.
    pub fn picks(&self, inputs: &[&ValueInfo]) -> Result<Vec<Pick<'_>>> {
        let mut picks = vec![Pick::new(); inputs.len()];
        for argument in &self.columns {
            let named = inputs.iter().enumerate().find_map(|(index, input)| {
                Some((index, argument.strip_prefix(input.name())?.strip_prefix('=')?))
            });
            let (index, columns) = match named {
                Some(found) => found,
                None if argument.contains('=') => continue,
                None if inputs.len() == 1 => (0, &**argument),
                None => bail!("write --columns NAME={argument}, where NAME is one of the inputs"),
            };
            picks[index].extend(columns.split(',').map(str::trim));
        }
        Ok(picks)
    }

    /// The `NAME` of each `--columns NAME=`.
    pub fn named_inputs(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter_map(|argument| Some(argument.rsplit_once('=')?.0))
    }
}
