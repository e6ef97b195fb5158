//! What `porthole check` and `porthole doctor` look at, and their reports.

mod installation;
mod servers;
mod view;

use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;

pub use self::installation::check_installation;
pub use self::servers::check_servers;

/// Findings in the order in which they were made.
#[derive(Default)]
pub struct Report(Vec<Finding>);

#[derive(Serialize)]
struct Finding {
    level: Level,
    /// A word that scripts can rely on.
    rule: &'static str,
    subject: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    /// It works here, but may not elsewhere, or not as meant.
    Warning,
    Error,
}

/// Adds findings about one thing.
struct Subject<'a> {
    report: &'a mut Report,
    name: String,
}

impl Report {
    /// Prints to stdout, and gives 1 if there is an error.
    pub fn print(&self, as_json: bool) -> io::Result<ExitCode> {
        let (errors, warnings) = (self.count(Level::Error), self.count(Level::Warning));
        let mut out = io::stdout().lock();
        if as_json {
            let report = json!({ "errors": errors, "warnings": warnings, "findings": self.0 });
            writeln!(out, "{report:#}")?;
        } else {
            self.0.iter().try_for_each(|finding| writeln!(out, "{finding}"))?;
            writeln!(out, "\n{}, {}", counted(errors, "error"), counted(warnings, "warning"))?;
        }
        Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// Adds what is wrong with a config file.
    pub fn add_file(&mut self, path: &std::path::Path, problems: &[crate::config::Located]) {
        for located in problems {
            let level = if located.fatal { Level::Error } else { Level::Warning };
            let place = format!("{}:{}", path.display(), located.line);
            self.about(place).add(level, "config", &located.problem);
        }
    }

    /// Adds why there was nothing to check.
    pub fn add_failure(&mut self, error: &anyhow::Error) {
        self.about("config").add(Level::Error, "config", error);
    }

    fn about(&mut self, name: impl fmt::Display) -> Subject<'_> {
        Subject { report: self, name: name.to_string() }
    }

    fn count(&self, level: Level) -> usize {
        self.0.iter().filter(|finding| finding.level == level).count()
    }
}

impl Subject<'_> {
    fn ok(&mut self, rule: &'static str, message: impl fmt::Display) {
        self.add(Level::Ok, rule, message);
    }

    fn warning(&mut self, rule: &'static str, message: impl fmt::Display, fix: impl fmt::Display) {
        self.add(Level::Warning, rule, message).fix = Some(fix.to_string());
    }

    fn error(&mut self, rule: &'static str, message: impl fmt::Display, fix: impl fmt::Display) {
        self.add(Level::Error, rule, message).fix = Some(fix.to_string());
    }

    fn add(
        &mut self,
        level: Level,
        rule: &'static str,
        message: impl fmt::Display,
    ) -> &mut Finding {
        let (subject, message) = (self.name.clone(), message.to_string());
        self.report.0.push_mut(Finding { level, rule, subject, message, fix: None })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = format!("{:?}", self.level).to_lowercase();
        let mut text = format!("{}: {}", self.subject, self.message);
        text.extend(self.fix.iter().map(|fix| format!("\nfix: {fix}")));
        write!(f, "{level:8} ")?;
        // A server's words must not steer the terminal, or pass for a finding.
        text.chars().try_for_each(|character| match character {
            '\n' => write!(f, "\n{:9}", ""),
            control if control.is_control() => write!(f, "{}", control.escape_default()),
            plain => write!(f, "{plain}"),
        })
    }
}

fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_words_stay_inside_their_finding() {
        let mut report = Report::default();
        report.about("a").error("connect", "x\u{1b}[2J\nok", "y");
        assert_eq!(
            report.0[0].to_string(),
            "error    a: x\\u{1b}[2J\n         ok\n         fix: y"
        );
    }
}
