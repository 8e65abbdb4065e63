//! Runs the generators as a user does, on folders of made-up source.

mod checkout;
mod enums;
mod freshness;
mod scan;
mod table;
