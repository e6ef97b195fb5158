//! Messages over a child's standard streams.

use std::future::ready;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{Notify, mpsc};

use super::frame::{Frame, Lines, join_lines};
use super::{Pace, Seam};
use crate::servers::Cause;

/// Bytes that may wait for a server to read them. Past this, further messages fail at once.
const MAX_UNREAD_BYTES: usize = 16 * 1024 * 1024;
/// A read buffer starts small, since most servers say little, and grows to what a pipe holds.
const FIRST_READ_BYTES: usize = 2 * 1024;
const MAX_READ_BYTES: usize = 64 * 1024;
/// A longer line on stderr is left out whole, since cutting it could leave part of a secret.
const MAX_STDERR_LINE_BYTES: usize = 64 * 1024;

/// rmcp's end of the pipes. A clone serves a second handshake with the same process.
#[derive(Clone)]
pub(in crate::servers) struct StdioTransport {
    pub(super) seam: Arc<Seam>,
    pub(super) outbox: Arc<Outbox>,
    pub(super) inbox: Arc<tokio::sync::Mutex<mpsc::Receiver<ServerJsonRpcMessage>>>,
}

/// Lines on their way to the server. Those that gather during one write go out in the next.
#[derive(Default)]
pub(super) struct Outbox {
    unwritten: Mutex<Vec<u8>>,
    filled: Notify,
}

impl rmcp::transport::Transport<RoleClient> for StdioTransport {
    type Error = Cause;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Cause>> + Send + 'static {
        ready(self.seam.encode(&message).and_then(|line| self.outbox.push(line)))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.inbox.lock().await.recv().await
    }

    async fn close(&mut self) -> Result<(), Cause> {
        Ok(())
    }
}

impl Outbox {
    fn push(&self, mut line: Vec<u8>) -> Result<(), Cause> {
        join_lines(&mut line);
        line.push(b'\n');
        let mut unwritten = self.unwritten.lock();
        match unwritten.len() {
            0 => *unwritten = line,
            1..MAX_UNREAD_BYTES => unwritten.extend_from_slice(&line),
            _ => return Err(Cause::NotReading),
        }
        self.filled.notify_one();
        Ok(())
    }

    /// Writes until the server closes its input.
    pub(super) async fn write_to(&self, mut stdin: ChildStdin) {
        loop {
            self.filled.notified().await;
            let lines = std::mem::take(&mut *self.unwritten.lock());
            if stdin.write_all(&lines).await.is_err() {
                return;
            }
        }
    }
}

/// Reads messages until the server closes its output.
pub(super) async fn read_messages(
    seam: &Seam,
    mut stdout: ChildStdout,
    inbox: &mpsc::Sender<ServerJsonRpcMessage>,
) {
    let (mut lines, mut pace) = (Lines::default(), Pace::default());
    let mut buffer = Vec::with_capacity(FIRST_READ_BYTES);
    let mut line_bytes = 0;
    loop {
        let is_open = read_chunk(&mut stdout, &mut buffer).await;
        let limit = seam.server.shared.max_body_bytes();
        let mut chunk = &buffer[..];
        while !chunk.is_empty() {
            let before = chunk.len();
            let messages = lines.next(&mut chunk, limit, |frame| seam.receive(frame));
            line_bytes += before - chunk.len();
            match &messages {
                Some(messages) if matches!(messages[..], [JsonRpcMessage::Response(_)]) => {
                    line_bytes = 0
                }
                Some(_) => pace.spend(std::mem::take(&mut line_bytes).min(limit)).await,
                None if line_bytes > limit => pace.spend(before / 8).await,
                None => {}
            }
            for message in messages.into_iter().flatten() {
                // The receiver is gone only once the connection is being closed.
                let _ = inbox.send(message).await;
            }
        }
        if !is_open {
            return;
        }
    }
}

/// Logs the server's stderr until it is closed.
pub(super) async fn read_log(seam: &Seam, mut stderr: ChildStderr) {
    let (mut lines, mut pace) = (Lines::default(), Pace::default());
    let mut buffer = Vec::with_capacity(FIRST_READ_BYTES);
    let note = |frame: Frame<'_>| match frame {
        Frame::Whole([]) => {}
        Frame::Whole(line) => seam.note_output(&String::from_utf8_lossy(line)),
        Frame::TooLarge(..) => seam.note_output("porthole: a very long line is left out"),
    };
    loop {
        let is_open = read_chunk(&mut stderr, &mut buffer).await;
        let mut chunk = &buffer[..];
        while lines.next(&mut chunk, MAX_STDERR_LINE_BYTES, note).is_some() {
            pace.spend(0).await;
        }
        if !is_open {
            return;
        }
        pace.spend(buffer.len()).await;
    }
}

/// Refills `buffer`. At the end of the stream it holds a line break, to end an unfinished last line.
async fn read_chunk(stream: &mut (impl AsyncReadExt + Unpin), buffer: &mut Vec<u8>) -> bool {
    let was_full = buffer.len() == buffer.capacity();
    buffer.clear();
    if was_full {
        buffer.reserve(MAX_READ_BYTES);
    }
    let is_open = matches!(stream.read_buf(buffer).await, Ok(1..));
    if !is_open {
        buffer.push(b'\n');
    }
    is_open
}
