//! A server's log: its stderr, stray stdout, log notifications, and what befell its connection.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use parking_lot::Mutex;

use super::secrets::Secrets;
use crate::config::StateDir;

/// Past this size the file becomes `<name>.log.1`, so a server's logs take twice this at most.
const MAX_FILE_BYTES: u64 = 1024 * 1024;
/// The rest of a longer line is dropped.
const MAX_LINE_BYTES: usize = 2048;
/// Lines kept in memory for the settings page.
const TAIL_LINES: usize = 40;

pub(super) struct Log {
    pub(super) secrets: Secrets,
    path: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Opened at the first line, since most servers write none.
    file: Option<File>,
    size: u64,
    tail: VecDeque<String>,
}

impl Log {
    pub(super) fn new(state: &StateDir, server: &str) -> Self {
        let path = state.path().join("logs").join(format!("server-{server}.log"));
        Self { secrets: Secrets::default(), path, state: Mutex::default() }
    }

    /// Records one line without its secrets, and returns it as recorded.
    pub(super) fn write(&self, line: &str) -> String {
        let line = self.secrets.redact(line);
        let line = without_controls(&line[..line.floor_char_boundary(MAX_LINE_BYTES)]);

        let mut state = self.state.lock();
        // A full disk costs the file's copy and nothing else.
        let _ = self.append(&mut state, &line);
        if state.tail.len() == TAIL_LINES {
            state.tail.pop_front();
        }
        state.tail.push_back(line.clone());
        line
    }

    pub(super) fn tail(&self) -> String {
        self.state.lock().tail.make_contiguous().join("\n")
    }

    fn append(&self, state: &mut State, line: &str) -> io::Result<()> {
        if state.size > MAX_FILE_BYTES {
            (state.file, state.size) = (None, 0);
            fs::rename(&self.path, self.path.with_extension("log.1"))?;
        }
        let file = match &mut state.file {
            Some(file) => file,
            closed => {
                self.path.parent().map(fs::create_dir_all).transpose()?;
                let file = File::options().create(true).append(true).open(&self.path)?;
                state.size = file.metadata()?.len();
                closed.insert(file)
            }
        };
        state.size += line.len() as u64 + 1;
        file.write_all(format!("{line}\n").as_bytes())
    }
}

/// Drops colour codes, and whatever else would steer the terminal that shows the line.
fn without_controls(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next();
    let after_codes = pieces.map(|piece| {
        piece.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest)
    });
    first.into_iter().chain(after_codes).collect::<String>().replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_stays_one_line_of_plain_text() {
        assert_eq!(without_controls("\x1b[1;31mError\x1b[0m: a\nb\x07"), "Error: a b ");
    }

    #[test]
    fn a_flood_is_bounded_in_memory_and_on_disk() {
        let home = tempfile::tempdir().unwrap();
        let log = Log {
            secrets: Secrets::default(),
            path: home.path().join("logs/s.log"),
            state: Mutex::default(),
        };
        for number in 0..2000 {
            log.write(&format!("{number} {}", "é".repeat(2000)));
        }
        assert!(
            log.tail().starts_with("1960 é")
                && log.tail().len() <= TAIL_LINES * (MAX_LINE_BYTES + 1)
        );
        let sizes: Vec<_> = fs::read_dir(home.path().join("logs"))
            .unwrap()
            .map(|f| f.unwrap().metadata().unwrap().len())
            .collect();
        assert_eq!(sizes.len(), 2);
        assert!(sizes.iter().all(|size| *size <= MAX_FILE_BYTES + MAX_LINE_BYTES as u64 + 1));
    }
}
