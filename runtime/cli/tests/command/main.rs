//! Runs the `opweave` command as a user would, on models and files that the tests make.

mod bench;
mod broken_models;
mod cases;
mod devices;
mod external_data;
mod input_files;
mod inspect;
mod maps;
#[path = "../../../tests/support/onnx.rs"]
pub mod onnx;
mod output_files;
mod own_files;
mod run;
mod scratch;
mod terminal;
