//! One request on the wire, with its parameters and result kept as text.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ClientRequest, CustomRequest};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tokio::time::{Instant, sleep};

use super::Seam;
use super::frame::is_too_deep;
use crate::servers::{Cause, RequestOptions};

/// The members of a request's `params`. Clones share their text.
#[derive(Clone, Default)]
pub(in crate::servers) struct Params(BTreeMap<String, Arc<RawValue>>);

impl Params {
    pub(in crate::servers) fn parse(
        params: Option<&RawValue>,
        max_bytes: usize,
    ) -> Result<Self, Cause> {
        let text = params.map_or("null", RawValue::get);
        if text.len() > max_bytes {
            return Err(Cause::TooLarge("request", max_bytes));
        }
        if is_too_deep(text.as_bytes()) {
            return Err(Cause::TooDeep("request"));
        }
        let members: Option<_> = serde_json::from_str(text).map_err(|error| {
            Cause::Protocol(format!("the request's params are not an object: {error}"))
        })?;
        Ok(Self(members.unwrap_or_default()))
    }

    pub(in crate::servers) fn from_object(object: &Value) -> Self {
        let mut params = Self::default();
        object.as_object().into_iter().flatten().for_each(|(name, value)| params.set(name, value));
        params
    }

    pub(in crate::servers) fn set(&mut self, name: &str, value: &impl Serialize) {
        self.0.insert(
            name.to_owned(),
            to_raw_value(value).expect("JSON values always serialise").into(),
        );
    }

    pub(in crate::servers) fn text(&self, name: &str) -> Option<String> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }
}

/// A request that has been, or is about to be, sent once.
pub(in crate::servers) struct Call {
    pub(super) method: String,
    pub(super) options: Arc<RequestOptions>,
    params: Params,
    seam: Arc<Seam>,
    /// Set when the call is first written, and listed in the seam.
    pub(super) id: OnceLock<i64>,
    last_heard: Mutex<Instant>,
    outcome: Mutex<Option<Result<Box<RawValue>, Cause>>>,
}

impl Call {
    pub(in crate::servers) fn new(
        seam: &Arc<Seam>,
        method: &str,
        params: Params,
        options: Arc<RequestOptions>,
    ) -> Arc<Self> {
        Arc::new(Self {
            method: method.to_owned(),
            options,
            params,
            seam: seam.clone(),
            id: OnceLock::new(),
            last_heard: Mutex::new(Instant::now()),
            outcome: Mutex::new(None),
        })
    }

    /// The message for rmcp, which carries this call and, only if asked, a parsed copy of its parameters.
    pub(in crate::servers) fn to_request(self: &Arc<Self>, with_params: bool) -> ClientRequest {
        // A member that serde will not parse, such as a very deep one, still reaches the server in the body.
        let parse = |(name, raw): (&String, &Arc<RawValue>)| {
            Some((name.clone(), serde_json::from_str::<Value>(raw.get()).ok()?))
        };
        let copy = with_params.then(|| {
            self.params.0.iter().filter(|(name, _)| *name != "_meta").filter_map(parse).collect()
        });
        let mut request = CustomRequest::new(&self.method, copy);
        request.extensions.insert(self.clone());
        ClientRequest::CustomRequest(request)
    }

    /// Writes the request. `protocol_meta` is what rmcp wants in `_meta`, and wins over the caller's.
    pub(super) fn encode(
        &self,
        id: i64,
        protocol_meta: &serde_json::Map<String, Value>,
    ) -> serde_json::Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Message<'a> {
            jsonrpc: &'static str,
            id: i64,
            method: &'a str,
            params: &'a BTreeMap<String, Arc<RawValue>>,
        }
        let given =
            self.params.0.get("_meta").and_then(|meta| serde_json::from_str(meta.get()).ok());
        let mut meta = Params(given.unwrap_or_default());
        protocol_meta.iter().for_each(|(name, value)| meta.set(name, value));
        // With the id as the token, one table serves both results and progress.
        meta.set("progressToken", &id);
        let mut params = self.params.clone();
        params.set("_meta", &meta.0);
        let mut bytes = Vec::with_capacity(
            128 + params.0.values().map(|raw| raw.get().len() + 16).sum::<usize>(),
        );
        serde_json::to_writer(
            &mut bytes,
            &Message { jsonrpc: "2.0", id, method: &self.method, params: &params.0 },
        )?;
        Ok(bytes)
    }

    pub(super) fn restart_clock(&self) {
        *self.last_heard.lock() = Instant::now();
    }

    /// Resolves once nothing has been heard of the call for `patience`, not counting time spent asking the user.
    pub(in crate::servers) async fn silent_for(&self, patience: Option<Duration>) -> Duration {
        let Some(patience) = patience else { return std::future::pending().await };
        loop {
            if self.seam.are_clocks_stopped() {
                self.restart_clock();
            }
            let left = patience.saturating_sub(self.last_heard.lock().elapsed());
            if left.is_zero() {
                return patience;
            }
            sleep(left).await;
        }
    }

    pub(super) fn finish(&self, outcome: Result<Box<RawValue>, Cause>) {
        *self.outcome.lock() = Some(outcome);
    }

    pub(in crate::servers) fn take_outcome(&self) -> Option<Result<Box<RawValue>, Cause>> {
        self.outcome.lock().take()
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if let Some(id) = self.id.get() {
            self.seam.calls.lock().remove(id);
        }
    }
}
