//! The two WebSockets: a page's, for every operation, and a proxy's lane, for one View's server requests.

use std::sync::Arc;

use axum::extract::ws::{Message, Utf8Bytes, WebSocket};
use futures_util::stream::{FuturesUnordered, SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::Api;
use super::throttle::Throttle;
use crate::apps::{Error, Frame, Outbox, Page, Route, View};

/// Requests that one socket may have unanswered or unread. At the limit it is not read until some are done.
const MAX_OPEN_REQUESTS: usize = 8192;
/// Frames written with one flush.
const BATCH: usize = 64;

#[derive(Deserialize)]
struct Request<'a> {
    id: u64,
    method: &'a str,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

pub(super) async fn serve_page(api: Api, mut page: Page, socket: WebSocket) {
    let (outbox, frames) = Outbox::new();
    page.outbox = Some(outbox.clone());
    let answer = async |text: Utf8Bytes| {
        let request = match serde_json::from_str::<Request>(&text) {
            Ok(request) => request,
            Err(error) => {
                return Some(json!({ "error": Error::from(error).to_rpc() }).to_string().into());
            }
        };
        Some(
            match api
                .dispatch(&page, request.method, request.params.map_or("{}", RawValue::get))
                .await
            {
                Ok(answer) => Frame {
                    text: format!(r#"{{"id":{},"result":{}}}"#, request.id, answer.text),
                    ..answer
                },
                Err(error) => {
                    json!({ "id": request.id, "error": error.to_rpc() }).to_string().into()
                }
            },
        )
    };
    tokio::select! {
        () = serve(socket, &outbox, frames, None, &answer) => {}
        () = push(&api, &outbox) => {}
        () = api.0.apps.open_ahead(&page, &outbox) => {}
    }
    api.0.apps.close_views_of(&outbox);
}

pub(super) async fn serve_lane(api: Api, view: Arc<View>, socket: WebSocket) {
    let (outbox, frames) = Outbox::new();
    let route = Route::Lane(outbox.clone());
    let answer =
        async |text: Utf8Bytes| api.0.apps.handle_message(&view, &text, &route).await.into_reply();
    view.run_lane(serve(socket, &outbox, frames, Some(Throttle::new()), &answer)).await;
}

/// Starts with the catalogue, so that a page has it without asking.
async fn push(api: &Api, outbox: &Outbox) {
    let mut pushes = api.0.pushes.subscribe();
    let mut catalog = api.0.apps.page_catalog();
    outbox
        .send(
            json!({ "method": "limits", "params": { "maxBodyBytes": api.max_body_bytes() } })
                .to_string()
                .into(),
        )
        .await;
    catalog.mark_changed();
    loop {
        let text = tokio::select! {
            Ok(()) = catalog.changed() => json!({ "method": "catalog", "params": *catalog.borrow_and_update() }).to_string(),
            push = pushes.recv() => match push {
                Ok(text) => text.to_string(),
                Err(_too_far_behind) => return,
            },
        };
        outbox.send(text.into()).await;
    }
}

/// Answers requests side by side until the socket closes, which cancels those still running.
async fn serve<F: Future<Output = Option<Frame>>>(
    socket: WebSocket,
    outbox: &Outbox,
    frames: mpsc::Receiver<Frame>,
    mut throttle: Option<Throttle>,
    answer: impl Fn(Utf8Bytes) -> F,
) {
    let (sink, mut stream) = socket.split();
    let read = async {
        let mut running = FuturesUnordered::new();
        let mut paused_until = None;
        loop {
            tokio::select! {
                // Requests start in the order of their arrival, and before more are read.
                biased;
                Some(wasted) = running.next() => {
                    let until = Option::and_then(wasted, |bytes| throttle.as_mut()?.after_waste(bytes));
                    paused_until = paused_until.max(until);
                }
                message = next_message(&mut stream, outbox, &mut paused_until), if running.len() < MAX_OPEN_REQUESTS => match message {
                    Some(Ok(Message::Text(text))) => {
                        paused_until = throttle.as_mut().and_then(Throttle::after_message);
                        let (bytes, answer) = (text.len(), answer(text));
                        running.push(async move {
                            let Some(frame) = answer.await else { return Some(bytes) };
                            let wasted = frame._charge.is_none().then_some(bytes);
                            outbox.send(frame).await;
                            wasted
                        });
                    }
                    Some(Ok(Message::Binary(_))) => return,
                    Some(Ok(_)) => {}
                    Some(Err(_)) | None => return,
                },
            }
        }
    };
    tokio::select! {
        () = read => {}
        _ = write(sink, outbox, frames) => {}
    }
}

/// Only the reading waits. Answers go on being taken from servers, or they would pile up uncounted.
async fn next_message(
    stream: &mut SplitStream<WebSocket>,
    outbox: &Outbox,
    paused_until: &mut Option<Instant>,
) -> Option<Result<Message, axum::Error>> {
    if let Some(end) = *paused_until {
        sleep_until(end).await;
        *paused_until = None;
    }
    outbox.caught_up().await;
    stream.next().await
}

async fn write(
    mut sink: SplitSink<WebSocket, Message>,
    outbox: &Outbox,
    mut frames: mpsc::Receiver<Frame>,
) -> Result<(), axum::Error> {
    let mut batch = Vec::new();
    while frames.recv_many(&mut batch, BATCH).await > 0 {
        let bytes = batch.iter().map(|frame| frame.text.len()).sum();
        for frame in &mut batch {
            sink.feed(Message::text(std::mem::take(&mut frame.text))).await?;
        }
        sink.flush().await?;
        // Only now do these stop counting against their Views.
        batch.clear();
        outbox.note_written(bytes);
    }
    Ok(())
}
