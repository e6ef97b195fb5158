//! The `porthole` command line. Each subcommand has its own file.

mod check;
mod completions;
mod connect;
mod doctor;
mod drive;
mod dsh;
mod install;
mod mcp;
mod observe;
mod open;
mod serve;
mod target;
mod token;

use std::convert::Infallible;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Connects DeepSeek Harness to MCP both ways.
#[derive(Parser)]
#[command(name = "porthole", version)]
#[command(after_help = "\
Examples:
  porthole install                   Add Porthole to dsh
  porthole open -- node server.js    Try a server's Apps without dsh
  porthole check -- node server.js   Find what would break them")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// How much to log on stderr: off, error, warn, info, debug or trace
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
}

/// Declares the subcommands, in the order of `--help`. Each one's help is its struct's comment.
macro_rules! commands {
    ($($name:ident($args:ty),)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($name($args),)*
        }

        impl Command {
            async fn run(self) -> anyhow::Result<ExitCode> {
                match self {
                    $(Self::$name(args) => args.run().await,)*
                }
            }
        }
    };
}

commands! {
    Install(install::Args),
    Uninstall(install::UninstallArgs),
    Doctor(doctor::Args),
    Open(open::Args),
    Check(check::Args),
    Serve(serve::Args),
    Connect(connect::Args),
    Token(token::Args),
    Mcp(mcp::Args),
    Observe(observe::Args),
    Completions(completions::Args),
    Dsh(dsh::Args),
    Drive(drive::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| target::with_tip(error).exit());
    match cli.command {
        // Under dsh, stderr is dsh's own output, and the log goes to a file.
        Command::Dsh(_) => {}
        // What goes wrong with a server is in the report.
        Command::Check(_) => log_to_stderr(cli.log, "porthole::cli"),
        _ => log_to_stderr(cli.log, "porthole"),
    }
    run(cli.command).unwrap_or_else(|error| {
        // A reader such as `head` has seen all that it wants.
        let kind = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
        if kind != Some(std::io::ErrorKind::BrokenPipe) {
            eprintln!("porthole: {error:#}");
        }
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command.run());
    // Dropping the runtime would wait for a pending read of stdin, which cannot be cancelled.
    runtime.shutdown_background();
    outcome
}

/// Ends at Ctrl-C or SIGTERM. Neither kills the process from this call on.
fn interrupted() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Code outside `module` repeats what that explains, so it is heard only when debugging.
fn log_to_stderr(level: LevelFilter, module: &str) {
    let others = if level >= LevelFilter::DEBUG { level } else { LevelFilter::OFF };
    let output = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(level >= LevelFilter::DEBUG)
        .without_time();
    let filter = Targets::new().with_target(module, level).with_default(others);
    tracing_subscriber::registry().with(output).with(filter).init();
}

/// A program that is not found keeps its name, and running it says so.
fn program(name: &str) -> Result<PathBuf, Infallible> {
    Ok(crate::program::find(name, None, None).unwrap_or_else(|| name.into()))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_arguments_are_consistent() {
        Cli::command().debug_assert();
    }
}
