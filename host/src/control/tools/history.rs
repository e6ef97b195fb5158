//! Tools that read a session's log: a page of history, and the whole of a text that was cut.

use serde_json::{Value, json};

use super::Call;
use crate::control::cut::{Cursor, Source, head, set_part};
use crate::control::error::{Code, Result};
use crate::control::limits::PAGE_BYTES;
use crate::control::report::{Transcript, failure};
use crate::control::{Core, changes, extend};
use crate::dsh::sessions::{Event, Kind, Pick};

/// How far back the first read looks. Each further one looks twice as far.
const FIRST_REACH: u64 = 100;
const MAX_REACH: u64 = 3200;

pub(super) async fn history(call: &Call) -> Result {
    let session = call.session().await?;
    let (total, live) = {
        let state = session.state();
        (state.ledger.next, state.is_live())
    };
    let (limit, roles) = (call.number("limit").unwrap_or(10) as usize, call.list("roles"));
    let mut end = call.number("beforeIndex").map_or(total, |before| before.min(total));
    let (mut entries, mut bytes, mut reach, mut has_more) = (Vec::new(), 0, FIRST_REACH, false);
    while end > 0 && !has_more {
        let start = end.saturating_sub(reach);
        let events = session.read(start..end, Pick::Transcript).await?;
        let newest_first = events.iter().rev().filter_map(|event| entry(&session.id, event));
        for entry in
            newest_first.filter(|e| roles.is_empty() || roles.iter().any(|r| e["role"] == *r))
        {
            bytes += entry.to_string().len();
            has_more = entries.len() == limit || (bytes > PAGE_BYTES && !entries.is_empty());
            if has_more {
                break;
            }
            entries.push(entry);
        }
        (end, reach) = (start, MAX_REACH.min(reach * 2));
    }
    entries.reverse();
    let mut page = json!({
        "sessionId": session.id,
        "source": if live { "live" } else { "persisted" },
        "totalEvents": total,
        "turns": entries,
        "hasMore": has_more,
    });
    extend(&mut page, json!({"nextBeforeIndex": has_more.then(|| &entries[0]["index"])}));
    Ok(page)
}

pub(super) async fn read_more(call: &Call) -> Result {
    let cursor = Cursor::parse(call.text("cursor"))?;
    let text = whole_text(&call.core, &cursor.0).await?;
    cursor.page(&text)
}

async fn whole_text(core: &Core, source: &Source) -> Result<String> {
    let gone = || Code::NotFound.because("the cursor names nothing in this session");
    Ok(match *source {
        Source::Answer(ref id, start, end) => {
            Transcript::of(read(core, id, start, end).await?).answer
        }
        Source::Tools(ref id, start, end) => {
            Transcript::of(read(core, id, start, end).await?).tools().to_string()
        }
        Source::Entry(ref id, seq) => {
            match read(core, id, seq, seq.saturating_add(1)).await?.pop().ok_or_else(gone)?.kind {
                Kind::User { text }
                | Kind::Assistant { text, .. }
                | Kind::ToolReturned { text } => text,
                Kind::ToolCalled { arguments, .. } => arguments,
                Kind::TurnEnded(ending) => failure(&ending).unwrap_or_default(),
                _ => return Err(gone()),
            }
        }
        Source::Event(ref id, seq) => {
            let mut page = core.dsh.raw_events(id, seq..seq.saturating_add(1)).await?;
            page.events.pop().ok_or_else(gone)?.get().into()
        }
        Source::Diff(ref id, seq) => changes::diff(core, id, seq).await?,
        Source::Kept(ref id) => core.kept.get(id)?.to_string(),
    })
}

async fn read(core: &Core, id: &str, start: u64, end: u64) -> Result<Vec<Event>> {
    let session = core.tracker.get(id).await?;
    let end = end.min(session.state().ledger.next);
    session
        .read(start..end, if end.saturating_sub(start) > 1 { Pick::Transcript } else { Pick::All })
        .await
}

fn entry(session: &str, event: &Event) -> Option<Value> {
    let (mut entry, field, whole, chars) = match &event.kind {
        Kind::User { text } => (json!({"role": "user"}), "text", text, 200),
        Kind::Assistant { text, .. } if !text.is_empty() => {
            (json!({"role": "assistant"}), "text", text, 600)
        }
        Kind::ToolCalled { name, arguments, .. } => {
            (json!({"role": "tool_call", "name": name}), "args", arguments, 200)
        }
        Kind::ToolReturned { text } => (json!({"role": "tool_result"}), "text", text, 300),
        Kind::TurnEnded(ending) => {
            (json!({"role": "turn_end"}), "kind", &ending.reason, usize::MAX)
        }
        _ => return None,
    };
    entry["index"] = event.seq.into();
    set_part(
        &mut entry,
        field,
        head(whole, chars),
        whole,
        Source::Entry(session.into(), event.seq),
    );
    Some(entry)
}
