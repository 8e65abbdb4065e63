//! The `opweave` command. It is a library so that the Python package can share its runtime with it.

mod answer;
mod commands;
mod compare;
mod files;
mod generation;
mod host_nodes;
mod inputs;
mod load;
mod numbers;
mod summary;
mod terminal;
mod words;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use opweave::LogLevel;

use crate::commands::{bench, chat, check, devices, generate, inspect, run, test, tune};
pub use crate::inputs::complete_inputs;

/// Runs ONNX models on any GPU.
#[derive(Parser)]
#[command(name = "opweave", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run a model on images, sound, tables or arrays
    Run(run::Args),
    /// Talk with a language model
    Chat(chat::Args),
    /// Continue a text with a language model
    Generate(generate::Args),
    /// List a model's inputs, outputs, opsets and unsupported operators
    Inspect(inspect::Args),
    /// Time a model, from inputs on the host to outputs on the host
    Bench(bench::Args),
    /// Measure the GPU, and find the fastest shaders for a model's shapes
    Tune(tune::Args),
    /// Run a model node by node, and name the first that goes wrong
    Check(check::Args),
    /// Run cases in the ONNX backend-test layout
    Test(test::Args),
    /// List the GPUs, best first, or check one
    Devices(devices::Args),
}

/// What every command takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Options {
    /// The GPU to use: its number in `opweave devices`, or a part of its name [env: OPWEAVE_DEVICE]
    #[arg(long, global = true)]
    device: Option<String>,
    /// Fail where the GPU would be a software driver [env: OPWEAVE_REQUIRE_HARDWARE]
    #[arg(long, global = true)]
    require_hardware: bool,
    /// Let float32 products round their operands to float16, for cooperative matrices
    #[arg(long, global = true)]
    float16_products: bool,
    /// Compute these nodes of a float16 model in float32, as `opweave check` advises
    #[arg(long, global = true, value_name = "NODES", value_delimiter = ',')]
    float32: Vec<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

/// Runs the command line `args`, which starts with the program's name.
///
/// It takes over the process's logger and signals, so the process should end when it returns.
pub fn main(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(message) => {
            // Not `message.exit()`: its status for a mistake is 2, and ours is always 1.
            message.print().ok();
            return if message.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    opweave::log_to_stderr(LogLevel::Warning);
    match execute(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(&error);
            ExitCode::FAILURE
        }
    }
}

fn execute(Cli { command, options }: Cli) -> Result<()> {
    match command {
        Command::Run(args) => run::execute(&args, &options),
        Command::Chat(args) => chat::execute(&args, &options),
        Command::Generate(args) => generate::execute(&args, &options),
        Command::Inspect(args) => inspect::execute(&args, &options),
        Command::Bench(args) => bench::execute(&args, &options),
        Command::Tune(args) => tune::execute(&args, &options),
        Command::Check(args) => check::execute(&args, &options),
        Command::Test(args) => test::execute(&args, &options),
        Command::Devices(args) => devices::execute(&args, &options),
    }
}
