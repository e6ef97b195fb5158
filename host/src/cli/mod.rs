//! The `porthole` command line. Each subcommand has its own file.

use std::process::ExitCode;

use clap::Parser;

/// Connects DeepSeek Harness to MCP both ways.
#[derive(Parser)]
#[command(name = "porthole", version)]
struct Cli {}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    Cli::parse();
    ExitCode::SUCCESS
}
