//! Runs the generators as a user does, on folders of made-up source.

mod checkout;
mod compiler;
mod enums;
mod exports;
mod freshness;
mod modules;
mod new_kernel;
mod scan;
mod table;
