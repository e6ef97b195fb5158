//! The servers that `porthole open` and `porthole check` work on.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use serde_json::{Map, Value, json};

use crate::config::{Config, Import, StateDir};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("server").required(true).args(["url", "command", "config"]))]
pub(super) struct Target {
    /// A server's Streamable HTTP address
    url: Option<String>,

    /// A server's command, with its arguments
    #[arg(last = true)]
    command: Vec<String>,

    /// A file of servers, in the format of dsh's row, Claude, Cursor, Cline or VS Code
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,

    /// A variable for the command. Those that look secret are passed on only when named here
    #[arg(long, value_name = "NAME[=VALUE]", conflicts_with_all = ["url", "config"])]
    env: Vec<String>,

    /// A header for the URL
    #[arg(long, value_name = "NAME: VALUE", conflicts_with_all = ["command", "config"])]
    header: Vec<String>,
}

impl Target {
    /// The servers as a row. Only a file can give problems as well.
    pub(super) fn read(&self) -> Result<Import> {
        if let Some(path) = &self.config {
            return Ok(Import::from_file(path)?);
        }
        let server = match (&self.url, self.command.split_first()) {
            (_, Some((command, args))) => {
                json!({ "serverName": "server", "command": command, "args": args, "env": self.env() })
            }
            (Some(word), None) if !word.contains("://") => {
                bail!("{word:?} is no URL; put a command after --, or a file after --config")
            }
            (url, None) => {
                json!({ "serverName": "server", "url": url, "headers": self.headers()? })
            }
        };
        let row = json!({ "servers": [server] });
        if let Some(problem) = Config::from_row(&row).problems.first() {
            bail!("{} {}", problem.field, problem.message);
        }
        Ok(Import { row, problems: Vec::new(), placeholders: Vec::new() })
    }

    fn env(&self) -> Map<String, Value> {
        let entry = |text: &String| match text.split_once('=') {
            Some((name, value)) => (name.to_owned(), literal(value)),
            None => (text.clone(), format!("${{env:{text}}}").into()),
        };
        self.env.iter().map(entry).collect()
    }

    fn headers(&self) -> Result<Map<String, Value>> {
        let entry = |text: &String| {
            let (name, value) = text.split_once(':').context("--header takes \"NAME: VALUE\"")?;
            Ok((name.trim().to_owned(), literal(value.trim())))
        };
        self.header.iter().map(entry).collect()
    }
}

/// Without `--`, a command's first word passes for the URL, and clap blames what follows it.
pub(super) fn with_tip(mut error: clap::Error) -> clap::Error {
    let words: Vec<_> = std::env::args_os().collect();
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    if matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::ArgumentConflict)
        && !has("--")
        && let Some(name) = ["check", "open"].into_iter().find(|name| has(name))
    {
        let tip = format!("a server's command goes after '--': porthole {name} -- node server.js");
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// A folder apart from dsh's data, so that neither its saved servers nor its consents apply.
pub(super) fn standalone_state() -> Result<StateDir> {
    Ok(StateDir::at(StateDir::from_env()?.path().join("standalone"))?)
}

/// The shell has had its turn at the value, so nothing in it is a reference.
fn literal(value: &str) -> Value {
    value.replace("${", "$${").into()
}
