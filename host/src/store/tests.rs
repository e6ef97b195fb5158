use porthole_protocol::api::Outcome;
use serde_json::value::RawValue;
use tempfile::TempDir;

use super::*;

fn scratch() -> (TempDir, StateDir) {
    let folder = tempfile::tempdir().unwrap();
    let state = StateDir::at(folder.path()).unwrap();
    (folder, state)
}

fn call(id: &str, result: &str) -> StoredCall {
    let raw = |json: &str| Arc::from(RawValue::from_string(json.into()).unwrap());
    StoredCall {
        id: id.into(),
        server: "counter".into(),
        tool: "show".into(),
        view_uri: "ui://counter/app".into(),
        input: raw("{}"),
        outcome: Outcome::Result(raw(result)),
    }
}

async fn state_of(store: &Store, session: &str) -> Option<String> {
    store.view_state(session.into(), "a".into()).await.unwrap().map(|state| state.get().to_owned())
}

#[tokio::test]
async fn a_fork_shares_results_and_copies_state() {
    let (_folder, state) = scratch();
    let store = Store::open(&state);
    store.save_call("parent".into(), call("a", "{}")).await.unwrap();
    store.save_view_state("parent".into(), "a".into(), Some("[1]".into())).await.unwrap();
    store.fork("parent".into(), "child".into()).await.unwrap();
    store.save_view_state("parent".into(), "a".into(), Some("[2]".into())).await.unwrap();
    store.save_call("parent".into(), call("b", "{}")).await.unwrap();

    assert_eq!(store.delete(Deletion::Session("parent".into())).await.unwrap(), 1);
    assert!(store.call("child".into(), "a".into()).await.unwrap().is_some());
    assert_eq!(state_of(&store, "child").await.as_deref(), Some("[1]"));
    assert_eq!(state_of(&store, "parent").await, None);
}

#[tokio::test]
async fn deleting_by_age_frees_the_space() {
    let (_folder, state) = scratch();
    let store = Store::open(&state);
    store.save_call("s".into(), call("a", &format!("\"{}\"", "x".repeat(1 << 20)))).await.unwrap();
    assert_eq!(store.delete(Deletion::OlderThanDays(1)).await.unwrap(), 0);
    assert!(store.usage().await.unwrap().sessions[0].bytes > 1 << 20);
    assert_eq!(store.delete(Deletion::OlderThanDays(0)).await.unwrap(), 1);
    assert!(store.usage().await.unwrap().bytes < 1 << 18);
}

#[tokio::test]
async fn a_delivery_names_one_value_of_a_context() {
    let (_folder, state) = scratch();
    let store = Store::open(&state);
    let save = async |content: &str| {
        store.save_context("s".into(), "a".into(), "App".into(), content.into()).await
    };
    let pending = async || store.undelivered_contexts("s".into()).await.unwrap();
    save("[]").await.unwrap();
    assert!(pending().await.is_empty());
    save("[1]").await.unwrap();
    let first = pending().await[0].id;
    save("[2]").await.unwrap();
    store.mark_delivered(vec![first]).await.unwrap();
    assert_eq!(pending().await[0].content, "[2]");
    store.mark_delivered(vec![pending().await[0].id]).await.unwrap();
    save("[2]").await.unwrap();
    assert!(pending().await.is_empty());
}

#[tokio::test]
async fn local_storage_past_its_limit_changes_nothing() {
    let (_folder, state) = scratch();
    let store = Store::open(&state);
    let limit = porthole_protocol::limits::MAX_LOCAL_STORAGE_BYTES;
    let set = async |bytes| {
        store.change_local_storage("site".into(), vec![("k".into(), Some("x".repeat(bytes)))]).await
    };
    assert!(set(limit - 1).await.unwrap());
    assert!(!set(limit).await.unwrap());
    assert_eq!(store.local_storage("site".into()).await.unwrap()["k"].len(), limit - 1);
}

#[tokio::test]
async fn a_newer_store_is_refused_and_left_alone() {
    let (_folder, state) = scratch();
    let path = state.path().join(FILE_NAME);
    Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = std::fs::read(&path).unwrap();
    let error = Store::open(&state).save_call("s".into(), call("a", "{}")).await.unwrap_err();
    assert!(error.to_string().contains("version 999"), "{error}");
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[tokio::test]
async fn everything_in_a_store_of_version_1_is_read() {
    use crate::apps::Block;

    let (_folder, state) = scratch();
    let dump = include_str!("fixtures/store-v1.sql");
    Connection::open(state.path().join(FILE_NAME)).unwrap().execute_batch(dump).unwrap();
    let store = Store::open(&state);
    let session = || "session-be4efd69-36df-453e-9f66-a1aeb83a0790".to_owned();
    let (shown, failed) = ("08b76bc973554c4f8be1622ff7dc57e1", "a57daf246a62442e84b7be320a6cb3d8");
    let identity = "ea7348ce68fc8d2cf767bcda972427133bccd8569416dba3c3fc2b7534478b2e";

    let stored = store.call(session(), shown.into()).await.unwrap().unwrap();
    let result = r#"{"content":[{"type":"text","text":"héllo"}],"structuredContent":{"n":1},"_meta":{"x/y":2}}"#;
    assert!(matches!(&stored.outcome, Outcome::Result(json) if json.get() == result));
    assert_eq!(stored.input.get(), format!(r#"{{"result":{result}}}"#));
    assert_eq!(stored.tool, "show");
    let resource = store.resource(stored.server, stored.view_uri).await.unwrap().unwrap();
    assert_eq!((&resource.html[..], &*resource.identity), (&b"<p>a View"[..], identity));
    let outcome = store.call(session(), failed.into()).await.unwrap().unwrap().outcome;
    assert!(matches!(outcome, Outcome::Cancelled(cause) if cause.contains("out of order")));

    let view_state = store.view_state(session(), shown.into()).await.unwrap().unwrap();
    assert_eq!(view_state.get(), r#"{"page":2}"#);
    let contexts = store.undelivered_contexts(session()).await.unwrap();
    let image = Block::Image { mime_type: "image/png".into(), data: "AA==".into() };
    let blocks: Vec<Block> = serde_json::from_str(&contexts[0].content).unwrap();
    assert_eq!(blocks, [Block::Text("picked".into()), image]);
    let site = "ede2dc4e67b7ccfb7bb3.d616e640265f191dedb4.localhost";
    assert_eq!(store.local_storage(site.into()).await.unwrap()["key"], "value");

    assert!(store.is_granted(identity.into(), "link").await.unwrap());
    assert!(store.guarded_tools().await.unwrap().contains("mcp__probe__plain"));
    let (key, port) = store.profile("web".into(), Vec::new()).await.unwrap();
    assert_eq!((&hex::encode(key)[..8], port), ("b3ea2ddc", Some(23123)));
    store.save_call(session(), call("new", "{}")).await.unwrap();
    assert_eq!(store.usage().await.unwrap().results, 3);
}
