//! A run's outputs in the forms that people and programs read.

pub mod csv;
pub mod joining;
pub mod ranking;
pub mod values;
