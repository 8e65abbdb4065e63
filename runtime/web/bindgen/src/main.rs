//! Writes `opweave_bg.wasm` with its JavaScript and its types.
//!
//! wasm-bindgen's command must have exactly the version of its library. As a member of the
//! workspace, this stand-in has it, and builds without that command's HTTP server and client.

use std::env;

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let (module, folder, keeps_names) = match &arguments[..] {
        [module, folder] => (module, folder, false),
        [module, folder, flag] if flag == "--keep-names" => (module, folder, true),
        _ => bail!("usage: opweave-bindgen MODULE FOLDER [--keep-names]"),
    };
    Bindgen::new()
        .input_path(module)
        .out_name("opweave")
        .web(true)?
        .typescript(true)
        .omit_default_module_path(false)
        .remove_name_section(!keeps_names)
        .remove_producers_section(true)
        .generate(folder)
}
