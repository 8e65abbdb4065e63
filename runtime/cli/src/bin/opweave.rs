//! The `opweave` command.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    opweave_cli::main(env::args_os())
}
