//! Server-sent events, passed through the seam before rmcp reads them.
//!
//! The usual parser holds an event of any size, and gives up on a stream at one unknown field.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::stream::{self, BoxStream, StreamExt};
use rmcp::model::{JsonRpcMessage, ServerJsonRpcMessage};
use sse_stream::Sse;

use super::frame::{Collector, Frame, Lines};
use super::{Pace, Seam};

const DATA_FIELD_BYTES: usize = "data: ".len();

/// The events of `response`, each holding a stand-in or no data at all.
pub(super) fn events(
    seam: Arc<Seam>,
    response: reqwest::Response,
) -> BoxStream<'static, Result<Sse, sse_stream::Error>> {
    let reader = Reader {
        seam,
        response,
        chunk: Bytes::new(),
        parser: Parser::default(),
        pace: Pace::default(),
        unpaced: 0,
    };
    let batches = stream::unfold(reader, |mut reader| async move {
        let events = match reader.next().await.transpose()? {
            Ok(events) => events.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(sse_stream::Error::Body(error.without_url().into()))],
        };
        Some((stream::iter(events), reader))
    });
    batches.flatten().boxed()
}

struct Reader {
    seam: Arc<Seam>,
    response: reqwest::Response,
    chunk: Bytes,
    parser: Parser,
    pace: Pace,
    /// Bytes read since the last pause or answer.
    unpaced: usize,
}

impl Reader {
    async fn next(&mut self) -> reqwest::Result<Option<Vec<Sse>>> {
        let limit = self.seam.server.shared.max_body_bytes();
        loop {
            let mut rest = &self.chunk[..];
            let event = self.parser.next(&mut rest, limit, |data| self.seam.receive(data));
            let read = self.chunk.len() - rest.len();
            self.chunk.advance(read);
            self.unpaced += read;
            if let Some((event, messages)) = event {
                let unpaced = std::mem::take(&mut self.unpaced);
                if !matches!(messages.as_deref(), Some([JsonRpcMessage::Response(_)])) {
                    self.pace.spend(unpaced.min(limit)).await;
                }
                return Ok(Some(
                    std::iter::once(event)
                        .chain(messages.into_iter().flatten().map(to_event))
                        .collect(),
                ));
            }
            if self.unpaced > limit {
                self.pace.spend(read / 8).await;
            }
            let Some(chunk) = self.response.chunk().await? else { return Ok(None) };
            self.chunk = chunk;
        }
    }
}

fn to_event(message: ServerJsonRpcMessage) -> Sse {
    Sse { data: serde_json::to_string(&message).ok(), ..Sse::default() }
}

#[derive(Default)]
struct Parser {
    lines: Lines,
    event: Sse,
    data: Collector,
}

impl Parser {
    /// Consumes `input` up to the end of an event. Returns its other fields, and what `take` made of its message.
    fn next<T>(
        &mut self,
        input: &mut &[u8],
        limit: usize,
        take: impl FnOnce(Frame<'_>) -> T,
    ) -> Option<(Sse, Option<T>)> {
        let Self { lines, event, data } = self;
        while !lines.next(input, limit.saturating_add(DATA_FIELD_BYTES), |line| {
            read_field(line, event, data, limit)
        })? {}
        let mut event = std::mem::take(event);
        let is_message = matches!(event.event.take().as_deref(), None | Some("" | "message"));
        Some((event, data.finish(|frame| is_message.then(|| take(frame)))))
    }
}

/// Returns whether the line ends the event.
fn read_field(line: Frame<'_>, event: &mut Sse, data: &mut Collector, limit: usize) -> bool {
    let line = match line {
        Frame::Whole([]) => return true,
        Frame::Whole(line) => line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line),
        Frame::TooLarge(outline, _) => {
            data.overflow(outline, limit);
            return false;
        }
    };
    let (name, value) = memchr::memchr(b':', line)
        .map_or((line, &[][..]), |colon| (&line[..colon], &line[colon + 1..]));
    let value = value.strip_prefix(b" ").unwrap_or(value);
    let text = || String::from_utf8_lossy(value).into_owned();
    match name {
        b"data" => {
            // A space is as good as a line break between JSON tokens, and keeps the result on one line.
            if !data.is_empty() {
                data.push(b" ", limit);
            }
            data.push(value, limit);
        }
        b"event" => event.event = Some(text()),
        b"id" if !value.contains(&0) => event.id = Some(text()),
        b"retry" => event.retry = text().parse().ok().or(event.retry),
        _ => {}
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(stream: &str, limit: usize) -> Vec<String> {
        let (mut parser, mut input) = (Parser::default(), stream.as_bytes());
        let describe = |frame: Frame<'_>| match frame {
            Frame::Whole(data) => String::from_utf8(data.to_vec()).unwrap(),
            Frame::TooLarge(outline, _) => format!("#{:?}", outline.answers()),
        };
        std::iter::from_fn(|| parser.next(&mut input, limit, describe))
            .map(|(event, data)| {
                format!(
                    "{}|{}|{}",
                    event.id.unwrap_or_default(),
                    event.retry.unwrap_or(0),
                    data.unwrap_or_default()
                )
            })
            .collect()
    }

    #[test]
    fn odd_fields_cost_nothing() {
        let stream = "\u{feff}id: 1\r\nretry: 5\r\nwhat\r\n: note\r\ndata:a\r\ndata: b\r\n\r\nevent: other\ndata: x\n\ndata: cut";
        assert_eq!(parse(stream, 99), ["1|5|a b", "|0|"]);
    }

    #[test]
    fn an_oversized_event_costs_only_itself() {
        let stream = "data: {\"result\":{},\"id\":1}\n\ndata: {\"result\":\ndata: {},\"id\":2}\n\ndata: 1234567890\n\n";
        assert_eq!(parse(stream, 10), ["|0|#Some(1)", "|0|#Some(2)", "|0|1234567890"]);
    }
}
