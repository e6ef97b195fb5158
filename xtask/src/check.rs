//! `./dev test` and `./dev lint`. A failed step does not stop the later ones.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::run::{announce, command, run, run_observed};

const LINTERS: [&str; 5] = [
    "cargo fmt --all --check",
    "node_modules/.bin/oxlint --deny-warnings",
    "node_modules/.bin/tsc --project tsconfig.node.json",
    "node_modules/.bin/tsc --project tsconfig.browser.json",
    "cargo clippy --locked --workspace --all-targets -- -D warnings",
];

/// With the tests' features, so that `cargo test` has nothing left to compile.
const BUILD: &str = "cargo build --locked --workspace --all-targets";

/// The timeout and the forced exit keep one stuck test from holding up the rest.
const NODE_TEST: &str = "node --test --test-reporter=spec --test-timeout=600000 --test-force-exit";

pub(crate) fn everything() -> Result<()> {
    let mut report = Report::default();
    report.run_linters()?;
    if report.step(BUILD, &mut command(BUILD)) {
        let unit_tests = "cargo test --locked --workspace --no-fail-fast";
        report.step(unit_tests, &mut command(unit_tests));
        report.run_files(&test_files(Path::new("tests"))?);
    }
    report.finish()
}

/// Only the files whose path contains one of `parts`.
pub(crate) fn end_to_end(parts: &[&str]) -> Result<()> {
    let mut files = test_files(Path::new("tests"))?;
    files.retain(|file| parts.iter().any(|part| file.to_string_lossy().contains(part)));
    ensure!(!files.is_empty(), "no test file's path contains {}", parts.join(" or "));
    run(&mut command(BUILD))?;
    let mut report = Report::default();
    report.run_files(&files);
    report.finish()
}

pub(crate) fn lint() -> Result<()> {
    let mut report = Report::default();
    report.run_linters()?;
    ensure!(report.failed_steps.is_empty(), "failed: {}", report.failed_steps.join("; "));
    Ok(())
}

#[derive(Default)]
struct Report {
    tally: Tally,
    failed_steps: Vec<String>,
}

impl Report {
    fn run_linters(&mut self) -> Result<()> {
        for linter in LINTERS {
            self.step(linter, &mut command(linter));
        }
        let mut clippy = command("cargo clippy --locked --target wasm32-unknown-unknown");
        clippy.args(browser_packages()?.iter().map(|name| format!("--package={name}")));
        self.step("cargo clippy, for wasm", clippy.args(["--", "-D", "warnings"]));
        Ok(())
    }

    /// One at a time, since each starts a dsh and a browser.
    fn run_files(&mut self, files: &[PathBuf]) {
        for file in files {
            self.step(&file.to_string_lossy(), command(NODE_TEST).arg(file));
        }
    }

    /// Returns whether it passed.
    fn step(&mut self, name: &str, command: &mut Command) -> bool {
        announce(name);
        let (started, failed_before) = (Instant::now(), self.tally.failed);
        let outcome = run_observed(command.env("NODE_DISABLE_COLORS", "1"), |line| {
            self.tally.read(line);
        });
        announce(&format!("took {:.0?}\n", started.elapsed()));
        let Err(error) = outcome else { return true };
        self.failed_steps.push(format!("{name} ({error:#})"));
        // A linter, or a crash, fails without counting a test.
        self.tally.failed = self.tally.failed.max(failed_before + 1);
        false
    }

    fn finish(self) -> Result<()> {
        let Tally { passed, failed, skipped } = self.tally;
        self.failed_steps.iter().for_each(|step| println!("FAILED {step}"));
        println!("{passed} passed, {failed} failed, {skipped} skipped");
        ensure!(failed == 0, "not everything passed");
        ensure!(skipped == 0 && passed > 0, "every test must run");
        Ok(())
    }
}

/// The sum of the test runners' own counts.
#[derive(Debug, Default, PartialEq)]
struct Tally {
    passed: u32,
    failed: u32,
    skipped: u32,
}

impl Tally {
    fn read(&mut self, line: &str) {
        if let Some((outcome, count)) = line.strip_prefix("ℹ ").and_then(|it| it.split_once(' '))
        {
            self.add(outcome, count);
        } else if let Some(counts) = line.strip_prefix("test result: ") {
            let words: Vec<_> = counts.split([' ', ';']).collect();
            words.windows(2).for_each(|pair| self.add(pair[1], pair[0]));
        }
    }

    fn add(&mut self, outcome: &str, count: &str) {
        let Ok(count) = count.parse::<u32>() else { return };
        match outcome {
            "pass" | "passed" => self.passed += count,
            "fail" | "failed" | "cancelled" => self.failed += count,
            "skipped" | "todo" | "ignored" => self.skipped += count,
            _ => {}
        }
    }
}

fn test_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && !path.ends_with("node_modules") {
            files.extend(test_files(&path)?);
        } else if path.to_string_lossy().ends_with(".test.mjs") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// The shared protocol, and each crate that has a page for trunk.
fn browser_packages() -> Result<Vec<String>> {
    let mut names = vec!["porthole-protocol".to_owned()];
    for entry in fs::read_dir(".")? {
        let folder = entry?.path();
        if folder.join("index.html").exists() && folder.join("Cargo.toml").exists() {
            let manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
            let name = manifest.lines().find_map(|line| line.strip_prefix("name = "));
            names.extend(name.map(|name| name.trim_matches('"').to_owned()));
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_of_both_runners_add_up() {
        let output = "test result: FAILED. 7 passed; 1 failed; 2 ignored; 0 measured; 9 filtered out\n\
                      ✔ 5 passed in a name\nℹ tests 6\nℹ pass 3\nℹ fail 1\nℹ cancelled 1\nℹ skipped 1";
        let mut tally = Tally::default();
        output.lines().for_each(|line| tally.read(line));
        assert_eq!(tally, Tally { passed: 10, failed: 3, skipped: 3 });
    }

    #[test]
    fn a_step_that_fails_without_a_count_is_one_failure() {
        let mut report = Report::default();
        assert!(!report.step("missing", &mut command("no-such-linter")));
        assert_eq!(report.tally.failed, 1);
    }
}
