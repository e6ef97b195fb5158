//! Where the binary's messages go under dsh: all to a bounded file, and errors to dsh's output too.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use super::Link;

/// The size at which the log is moved aside, replacing the one moved aside before.
const MAX_LOG_BYTES: u64 = 1024 * 1024;
/// Characters of one message in dsh's output. The log has the rest.
const MAX_REPORT_CHARS: usize = 1000;

/// Sends this process's `tracing` events to `porthole.log` in `folder`, and shows each distinct
/// `error!` once in dsh's output.
pub(super) fn install(link: &Link, folder: &Path) {
    let path = folder.join("porthole.log");
    let file = fmt::layer().with_ansi(false).log_internal_errors(false);
    let file = file.with_writer(move || LogFile { path: path.clone(), limit: MAX_LOG_BYTES });
    // Libraries log URLs and headers, which may hold secrets.
    let ours = Targets::new().with_target("porthole", Level::INFO);
    tracing_subscriber::registry().with(ours).with(file).with(Reports(link.clone())).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// Opened for each record, since two dsh may share the file and either may move it aside.
struct LogFile {
    path: PathBuf,
    limit: u64,
}

impl Write for LogFile {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let kept = &record[..record.len().min(self.limit as usize)];
        if fs::metadata(&self.path).is_ok_and(|log| log.len() + kept.len() as u64 > self.limit) {
            fs::rename(&self.path, self.path.with_extension("log.1"))?;
        }
        File::options().create(true).append(true).open(&self.path)?.write_all(kept)?;
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Reports(Link);

impl<S: Subscriber> Layer<S> for Reports {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() != Level::ERROR {
            return;
        }
        let mut message = String::new();
        event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        self.0.peer.notify("report", &json!({ "message": one_line(&message) }));
    }
}

/// A server's words must not move the terminal's cursor, or pass for a line of dsh's own.
fn one_line(message: &str) -> String {
    let mut characters = message.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = characters.by_ref().take(MAX_REPORT_CHARS).collect();
    line.extend(characters.next().map(|_| '…'));
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_keeps_the_newest_records_in_two_bounded_files() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = LogFile { path: folder.path().join("porthole.log"), limit: 10 };
        for record in ["one\n", "two\n", "three\n", "far past the limit\n", "five\n"] {
            log.write_all(record.as_bytes()).unwrap();
        }
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(read("porthole.log"), "five\n");
        assert_eq!(read("porthole.log.1"), "far past t");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_report_is_one_bounded_line_without_control_characters() {
        assert_eq!(one_line("a\nb\u{1b}[2Jc"), "a b [2Jc");
        assert_eq!(one_line(&"é".repeat(MAX_REPORT_CHARS)), "é".repeat(MAX_REPORT_CHARS));
        assert!(one_line(&"é".repeat(MAX_REPORT_CHARS + 1)).ends_with("é…"));
    }
}
