//! Cuts a server's output into messages, in bounded memory.

use std::collections::HashMap;

use memchr::{memchr2, memchr2_iter};
use porthole_protocol::limits::MAX_JSON_DEPTH;
use serde_json::value::RawValue;

use super::inbound::read_id;

/// An outline longer than this is not that of a JSON-RPC message.
const MAX_OUTLINE_BYTES: usize = 1024;
/// A buffer that grew past this is given back once its message is done.
const KEPT_BUFFER_BYTES: usize = 16 * 1024;

/// One message.
pub(super) enum Frame<'a> {
    Whole(&'a [u8]),
    /// All that is left of a message past the given limit.
    TooLarge(Outline, usize),
}

/// Collects a message up to a limit, and past it only its outline.
#[derive(Default)]
pub(super) struct Collector {
    bytes: Vec<u8>,
    overflow: Option<(Outline, usize)>,
}

impl Collector {
    pub(super) fn push(&mut self, piece: &[u8], limit: usize) {
        if self.overflow.is_none() && self.bytes.len() + piece.len() > limit {
            self.overflow = Some((Outline::of(&std::mem::take(&mut self.bytes)), limit));
        }
        match &mut self.overflow {
            Some((outline, _)) => outline.push(piece),
            None => self.bytes.extend_from_slice(piece),
        }
    }

    /// Gives up on the message, of which `outline` is what was seen.
    pub(super) fn overflow(&mut self, outline: Outline, limit: usize) {
        *self = Self { bytes: Vec::new(), overflow: Some((outline, limit)) };
    }

    pub(super) fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.overflow.is_none()
    }

    /// Shows the message to `take`, and starts on the next.
    pub(super) fn finish<T>(&mut self, take: impl FnOnce(Frame<'_>) -> T) -> T {
        let taken = take(match self.overflow.take() {
            Some((outline, limit)) => Frame::TooLarge(outline, limit),
            None => Frame::Whole(&self.bytes),
        });
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_BUFFER_BYTES);
        taken
    }
}

/// Splits bytes into lines, which end in LF, CR or CRLF.
#[derive(Default)]
pub(super) struct Lines {
    line: Collector,
    after_cr: bool,
}

impl Lines {
    /// Consumes `input` up to the end of its first line, and shows that line to `take`.
    /// Returns `None` when the input ran out first.
    pub(super) fn next<T>(
        &mut self,
        input: &mut &[u8],
        limit: usize,
        take: impl FnOnce(Frame<'_>) -> T,
    ) -> Option<T> {
        if !input.is_empty() && std::mem::take(&mut self.after_cr) {
            *input = input.strip_prefix(b"\n").unwrap_or(input);
        }
        let Some(end) = memchr2(b'\n', b'\r', input) else {
            self.line.push(std::mem::take(input), limit);
            return None;
        };
        let piece = &input[..end];
        self.after_cr = input[end] == b'\r';
        *input = &input[end + 1..];
        if self.line.is_empty() && piece.len() <= limit {
            return Some(take(Frame::Whole(piece)));
        }
        self.line.push(piece, limit);
        Some(self.line.finish(take))
    }
}

/// The top level of a JSON object, with what is nested left out: `{"result":0,"id":7}`.
///
/// It tells which request an unusable message answers, wherever in it the id stands.
#[derive(Default)]
pub(super) struct Outline {
    text: Vec<u8>,
    depth: usize,
    deepest: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.push(bytes);
        outline
    }

    /// The id of the request that the message answers.
    pub(super) fn answers(&self) -> Option<i64> {
        let members: HashMap<&str, &RawValue> = serde_json::from_slice(&self.text).ok()?;
        let is_answer = members.contains_key("result") || members.contains_key("error");
        read_id(members.get("id").filter(|_| is_answer)?.get())
    }

    fn push(&mut self, mut bytes: &[u8]) {
        loop {
            // Below the top level nothing is kept, so all but the bytes that change the state can be skipped.
            if self.depth > 1 && !self.escaped {
                let next = if self.in_string {
                    memchr2(b'"', b'\\', bytes)
                } else {
                    bytes.iter().position(|byte| matches!(byte, b'"' | b'{' | b'}' | b'[' | b']'))
                };
                bytes = &bytes[next.unwrap_or(bytes.len())..];
            }
            let [byte, rest @ ..] = bytes else { return };
            bytes = rest;
            let depth_before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' if self.depth > 0 => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => {
                    self.depth += 1;
                    self.deepest = self.deepest.max(self.depth);
                }
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            match (depth_before, self.depth) {
                (0, 0) | (2.., _) => {}
                _ if self.text.len() >= MAX_OUTLINE_BYTES => {}
                (_, 2) => self.text.push(b'0'),
                _ => self.text.push(*byte),
            }
        }
    }
}

/// Whether JSON nests past the limit. Text with few brackets, which is most, is spared the exact count.
pub(crate) fn is_too_deep(json: &[u8]) -> bool {
    memchr2_iter(b'{', b'[', json).nth(MAX_JSON_DEPTH).is_some()
        && Outline::of(json).deepest > MAX_JSON_DEPTH
}

/// Puts pretty-printed JSON on one line, as line-delimited streams need it. There, a line break can only be white space.
pub(super) fn join_lines(json: &mut [u8]) {
    if let Some(first) = memchr2(b'\n', b'\r', json) {
        json[first..]
            .iter_mut()
            .filter(|byte| matches!(byte, b'\n' | b'\r'))
            .for_each(|byte| *byte = b' ');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines of `input`, with `#id` for one past the limit. Every chunk size must give the same.
    fn check(input: &str, limit: usize, expected: &[&str]) {
        for size in 1..=input.len() {
            let (mut lines, mut seen) = (Lines::default(), Vec::new());
            for mut chunk in input.as_bytes().chunks(size) {
                while let Some(line) = lines.next(&mut chunk, limit, |frame| match frame {
                    Frame::Whole(line) => String::from_utf8(line.to_vec()).unwrap(),
                    Frame::TooLarge(outline, _) => format!("#{:?}", outline.answers()),
                }) {
                    seen.push(line);
                }
            }
            assert_eq!(seen, expected, "chunks of {size}");
        }
    }

    #[test]
    fn lines_end_in_any_of_three_ways() {
        check("a\r\nb\rc\n\nd", 9, &["a", "b", "c", ""]);
    }

    #[test]
    fn the_limit_is_inclusive_and_costs_one_line() {
        check("1234\n12345\nok\n", 4, &["1234", "#None", "ok"]);
    }

    #[test]
    fn an_oversized_answer_is_traced_to_its_request() {
        check(
            "{\"result\":{\"id\":1,\"t\":\"\\\"}]\\\\\",\"a\":[[]]},\"id\":7}\n",
            9,
            &["#Some(7)"],
        );
        check("data: {\"id\":\"8\",\"error\":{\"code\":NaN}}\n", 9, &["#Some(8)"]);
        check("{\"id\":9,\"method\":\"ping\",\"params\":{}}\n", 9, &["#None"]);
    }

    #[test]
    fn nesting_is_counted_outside_strings() {
        let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
        assert!(!is_too_deep(nested(512).as_bytes()));
        assert!(is_too_deep(nested(513).as_bytes()));
        assert!(!is_too_deep(format!("[\"{}\",{}0]", nested(600), "{},".repeat(600)).as_bytes()));
    }
}
