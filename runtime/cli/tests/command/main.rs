//! Runs the `opweave` command as a user would, on models and files that the tests make.

mod answers;
mod bench;
mod broken_models;
mod cases;
mod check;
mod devices;
mod external_data;
mod input_files;
mod inspect;
mod maps;
mod media;
#[path = "../../../tests/support/onnx.rs"]
pub mod onnx;
mod output_files;
mod own_files;
mod run;
mod scratch;
mod terminal;
mod tune;
