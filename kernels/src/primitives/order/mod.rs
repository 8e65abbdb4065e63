//! Work in which elements depend on their order: scans, sorting, selection and inverting indices.

mod invert;
mod scan;
mod select;
mod sort;

pub(crate) use self::invert::{invert_indices, positions_where};
pub(crate) use self::scan::{scan, scan_segments};
pub(crate) use self::sort::{SortOrder, argsort};
