//! The files that a turn changed.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Result, Sessions, read};
use crate::dsh::Arg;
use crate::dsh::link::if_present;

/// The files that one turn changed.
#[derive(Default, Deserialize, Serialize)]
pub struct Changes {
    /// The files, up to dsh's own limit.
    pub files: Vec<ChangedFile>,
    /// How many there are in all.
    pub total: usize,
}

/// One changed file.
#[derive(Deserialize, Serialize)]
pub struct ChangedFile {
    /// Its path, relative to the session's directory if it is inside.
    pub path: String,
    /// Lines added.
    pub added: u64,
    /// Lines deleted.
    pub deleted: u64,
}

impl Sessions {
    /// The changes announced by the event at `seq`, while dsh still has them.
    pub async fn changes(&self, session: &str, seq: u64) -> Result<Option<Changes>> {
        let args = [Arg::json(session), Arg::json(seq)];
        read(if_present(self.link.call("workspaceChanges.summary", &args).await)?.into())
    }

    /// The unified diff of the file at `index` in those changes.
    pub async fn diff(&self, session: &str, seq: u64, index: usize) -> Result<String> {
        let args = [Arg::json(session), Arg::json(seq), Arg::json(index), Arg::Signal];
        Ok(unified(&self.link.call("workspaceChanges.diff", &args).await?))
    }
}

fn unified(diff: &Value) -> String {
    let Some(path) = diff["path"].as_str() else { return String::new() };
    let Some(hunks) = diff["hunks"].as_array() else {
        let kind = diff["kind"].as_str().unwrap_or_default();
        return format!("Files a/{path} and b/{path} differ ({kind})\n");
    };
    let side = |exists: &Value, prefix| match exists.as_bool() {
        Some(false) => "/dev/null".to_owned(),
        _ => format!("{prefix}/{path}"),
    };
    let mut text =
        format!("--- {}\n+++ {}\n", side(&diff["before"], 'a'), side(&diff["after"], 'b'));
    for hunk in hunks {
        let range = |start: &str, lines: &str| {
            let (start, lines) = (hunk[start].as_u64(), hunk[lines].as_u64().unwrap_or(0));
            // An empty range is named by the line before it.
            format!("{},{lines}", start.unwrap_or(0).saturating_sub(u64::from(lines == 0)))
        };
        let (old, new) = (range("oldStart", "oldLines"), range("newStart", "newLines"));
        text += &format!("@@ -{old} +{new} @@\n");
        for line in hunk["lines"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            text.extend([line, "\n"]);
        }
    }
    text
}
