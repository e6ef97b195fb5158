//! The tasks of `./dev`, which has found the tools and runs this in the workspace's root.

mod check;
mod pack;
mod run;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, bail};

use run::{Profile, announce, command, run};

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        ["demo"] => demo(),
        ["test"] => check::everything(),
        ["test", ref parts @ ..] => check::end_to_end(parts),
        ["lint"] => check::lint(),
        ["pack"] => pack::pack(Profile::Release),
        ["pack", "--debug"] => pack::pack(Profile::Debug),
        ["bench", ref options @ ..] => bench(options),
        _ => unknown(&arguments),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("dev: {error:#}");
    ExitCode::FAILURE
}

fn demo() -> Result<()> {
    announce("building Porthole and the counter; the first time takes some minutes");
    run(&mut command("cargo build --package dsh-porthole --package porthole-counter"))?;
    run::hand_over(&mut command("node tests/demo/demo.mjs"))
}

fn bench(options: &[&str]) -> Result<()> {
    let mut bench = command("node tests/bench/support/main.mjs");
    if env::var_os("PORTHOLE_BIN").is_none() && !options.contains(&"--help") {
        bench.env("PORTHOLE_BIN", Profile::Release.build_host()?);
    }
    run::hand_over(bench.args(options))
}

fn unknown(arguments: &[&str]) -> Result<()> {
    bail!("cannot do `{}`; see ./dev help", arguments.join(" "))
}
