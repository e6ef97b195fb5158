//! The link against a scripted Node half, over real pipes.

use std::io::{BufRead, BufReader, PipeWriter, Write, pipe};

use futures_util::{FutureExt, StreamExt};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::*;

struct Node {
    output: PipeWriter,
    input: mpsc::UnboundedReceiver<Value>,
}

impl Node {
    async fn connect() -> (Self, Link) {
        let ((link_input, output), (from_link, link_output)) = (pipe().unwrap(), pipe().unwrap());
        let (sender, input) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let mut lines = BufReader::new(from_link).lines();
            lines.try_for_each(|line| sender.send(serde_json::from_str(&line.unwrap()).unwrap()))
        });
        let mut node = Self { output, input };
        node.send(
            json!({ "method": "start", "params": { "row": null, "profile": "web", "held": [] } }),
        );
        (node, Link::connect(link_input, link_output).await.unwrap())
    }

    fn send(&mut self, message: Value) {
        writeln!(self.output, "{message}").unwrap();
    }

    async fn next(&mut self) -> Value {
        self.input.recv().await.unwrap()
    }

    /// Answers the link's next request, and returns its parameters.
    async fn answer(&mut self, mut answer: Value) -> Value {
        let mut request = self.next().await;
        answer["id"] = request["id"].take();
        self.send(answer);
        request["params"].take()
    }
}

#[tokio::test]
async fn errors_keep_their_code_and_a_missing_service_is_told_apart() {
    let (mut node, link) = Node::connect().await;
    let error = |code| json!({ "error": { "message": "no", "data": { "code": code } } });
    let (answer, _) = tokio::join!(link.call("a.b", &[]), node.answer(error("session/not-found")));
    assert_eq!(answer.unwrap_err().code(), Some("session/not-found"));
    let (answer, _) = tokio::join!(link.call("a.b", &[]), node.answer(error("porthole/missing")));
    assert_eq!(answer, Err(LinkError::Missing("no".into())));
}

#[tokio::test]
async fn data_cannot_pass_for_a_reference() {
    let (mut node, link) = Node::connect().await;
    let args = [Arg::json("signal"), Arg::Signal, Arg::json(json!({ "agent": "s" }))];
    let (_, params) = tokio::join!(link.call("a.b", &args), node.answer(json!({})));
    assert_eq!(
        params["args"],
        json!([{ "json": "signal" }, "signal", { "json": { "agent": "s" } }])
    );
}

#[tokio::test]
async fn pretty_printed_json_stays_on_one_line() {
    let (mut node, link) = Node::connect().await;
    link.peer.notify("a", &RawValue::from_string("{\n\"b\": \"c\\nd\"\n}".into()).unwrap());
    assert_eq!(node.next().await["params"], json!({ "b": "c\nd" }));
}

#[tokio::test]
async fn dropping_a_stream_cancels_it() {
    let (mut node, link) = Node::connect().await;
    let mut items = link.stream("workspace", "follow", json!({}));
    let id = node.next().await["id"].take();
    node.send(json!({ "method": "$/item", "params": { "id": id, "value": 7 } }));
    assert_eq!(items.next().await, Some(Ok(json!(7))));
    drop(items);
    let cancel = node.next().await;
    assert_eq!((&cancel["method"], &cancel["params"]["id"]), (&json!("$/cancel"), &id));
}

#[tokio::test]
async fn calls_fail_once_dsh_has_gone_but_not_for_a_bad_line() {
    let (mut node, link) = Node::connect().await;
    writeln!(node.output, "not JSON").unwrap();
    let (answer, _) = tokio::join!(link.call("a.b", &[]), node.answer(json!({ "result": 1 })));
    assert_eq!(answer, Ok(json!(1)));
    let (answer, ()) = tokio::join!(link.call("a.b", &[]), async { drop(node) });
    assert_eq!(answer, Err(LinkError::Closed));
    assert_eq!(link.call("a.b", &[]).await, Err(LinkError::Closed));
}

#[tokio::test]
async fn a_race_that_dsh_wins_drops_our_answer() {
    let (mut node, link) = Node::connect().await;
    let (alive, mut dropped) = mpsc::unbounded_channel::<()>();
    let alive = parking_lot::Mutex::new(Some(alive));
    let hook = link.hook("approval/request", move |_| {
        let alive = alive.lock().take();
        Verdict::Race(std::future::pending().map(move |()| alive.map(|_| Value::Null)).boxed())
    });
    let (_listener, params) = tokio::join!(hook, node.answer(json!({})));
    node.send(json!({ "id": 1, "method": params["method"], "params": { "data": {} } }));
    assert_eq!(node.next().await["params"], json!({ "id": 1, "value": "race" }));
    node.send(json!({ "method": "$/cancel", "params": { "id": 1 } }));
    assert_eq!(dropped.recv().await, None);
}

#[tokio::test]
async fn a_tool_that_panics_fails_only_its_call() {
    let (mut node, link) = Node::connect().await;
    link.tool_set("set", |call| async move {
        assert_eq!(call.name, "good");
        ToolOutput::text("fine")
    });
    let call = |id, name| {
        let params = json!({ "name": name, "callId": "c", "arguments": {} });
        json!({ "id": id, "method": "tools/set", "params": params })
    };
    node.send(call(1, "bad"));
    assert_eq!(node.next().await["error"]["message"], "Porthole failed; its log has the cause");
    node.send(call(2, "good"));
    assert_eq!(node.next().await["result"]["content"][0]["text"], "fine");
}
