//! A request from start to final result, through rounds of user input and tasks.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use memchr::memmem;
use rmcp::model::DEFAULT_MRTR_MAX_ROUNDS;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use tokio::time::sleep;

use super::connection::Connection;
use super::server::Server;
use super::wire::{Call, Params, read_error};
use super::{Cause, elicitation};

/// The error of a 2025-11-25 server that wants the user to visit a page first.
const URL_ELICITATION_REQUIRED: i32 = -32042;
/// The pause before a server that asked for nothing is asked again.
const ROUND_PAUSE: Duration = Duration::from_millis(100);
const DEFAULT_POLL_MS: f64 = 500.0;
const MIN_POLL_MS: f64 = 50.0;
const MAX_POLL_MS: f64 = 60_000.0;

/// What goes with a request besides its parameters.
#[derive(Default)]
pub struct RequestOptions {
    /// Gets the `params` of each progress notification, in order and before the result. It must not block.
    pub progress: Option<Box<dyn Fn(Value) + Send + Sync>>,
    /// The session in which to show questions that the request leads to.
    pub session: Option<String>,
}

/// The fields of a result that is not final.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Interim {
    result_type: Option<String>,
    input_requests: Option<Map<String, Value>>,
    request_state: Option<Box<RawValue>>,
    task_id: Option<String>,
    status: Option<String>,
    status_message: Option<String>,
    #[serde(alias = "pollInterval")]
    poll_interval_ms: Option<f64>,
    result: Option<Box<RawValue>>,
    error: Option<Box<RawValue>>,
    task: Option<Box<Interim>>,
}

pub(super) async fn run(
    server: &Server,
    method: &str,
    params: Option<&RawValue>,
    options: RequestOptions,
) -> Result<Box<RawValue>, Cause> {
    let mut params = Params::parse(params, server.shared.max_body_bytes())?;
    let request = Request { connection: server.connection().await?, options: Arc::new(options) };
    if request.connection.is_stateless {
        return request.run_in_rounds(method, params).await;
    }
    let as_task = method == "tools/call" && {
        let task_tools = request.connection.task_tools.lock();
        !task_tools.is_empty() && params.text("name").is_some_and(|name| task_tools.contains(&name))
    };
    if as_task {
        params.set("task", &json!({}));
    }
    let result =
        request.send(method, params).await.inspect_err(|cause| request.offer_pages(cause))?;
    match as_task.then(|| read_interim(&result)).transpose()?.and_then(|created| created.task) {
        Some(task) => Box::pin(request.follow_task(*task)).await,
        None => Ok(result),
    }
}

struct Request {
    connection: Arc<Connection>,
    options: Arc<RequestOptions>,
}

impl Request {
    async fn send(&self, method: &str, params: Params) -> Result<Box<RawValue>, Cause> {
        let seam = &self.connection.seam;
        let call = Call::new(seam, method, params, self.options.clone());
        Ok(self.connection.send(call, Some(seam.server.timeout())).await?.0)
    }

    /// A stateless server gets input by having the request sent again with the answers.
    async fn run_in_rounds(&self, method: &str, first: Params) -> Result<Box<RawValue>, Cause> {
        let mut params = first.clone();
        for _ in 0..DEFAULT_MRTR_MAX_ROUNDS {
            let result = self.send(method, params).await?;
            // Searching for the words is far cheaper than parsing a large result.
            let mentions =
                |word: &str| memmem::find(result.get().as_bytes(), word.as_bytes()).is_some();
            if !mentions("\"input_required\"") && !mentions("\"taskId\"") {
                return Ok(result);
            }
            let Ok(interim) = read_interim(&result) else { return Ok(result) };
            match interim.result_type.as_deref() {
                Some("task") => return Box::pin(self.follow_task(interim)).await,
                Some("input_required") => {}
                _ => return Ok(result),
            }
            params = first.clone();
            if let Some(state) = &interim.request_state {
                params.set("requestState", state);
            }
            match interim.input_requests.filter(|requests| !requests.is_empty()) {
                Some(requests) => params.set("inputResponses", &self.gather_input(requests).await?),
                None => sleep(ROUND_PAUSE).await,
            }
        }
        Err(Cause::Protocol(format!(
            "it still wanted input after {DEFAULT_MRTR_MAX_ROUNDS} rounds"
        )))
    }

    async fn gather_input(
        &self,
        requests: Map<String, Value>,
    ) -> Result<Map<String, Value>, Cause> {
        let answers = requests.into_iter().map(|(key, request)| async move {
            if request["method"] != "elicitation/create" {
                return Err(Cause::Protocol(format!(
                    "it asked for {}, which Porthole does not offer",
                    request["method"]
                )));
            }
            let answer = elicitation::ask(
                &self.connection.seam,
                self.options.session.clone(),
                request["params"].clone(),
            );
            Ok((key, answer.await.map_err(|error| Cause::Protocol(error.message.into_owned()))?))
        });
        Ok(try_join_all(answers).await?.into_iter().collect())
    }

    /// Polls a task to its end. Each answered poll counts as progress, so only a silent server times out.
    async fn follow_task(&self, mut task: Interim) -> Result<Box<RawValue>, Cause> {
        let id = task
            .task_id
            .take()
            .ok_or_else(|| Cause::Protocol("it began a task without an id".to_owned()))?;
        let params = Params::from_object(&json!({ "taskId": id }));
        let mut running = CancelTaskOnDrop(Some((self.connection.clone(), params.clone())));
        let mut answered = Vec::new();
        let outcome = loop {
            if task.status.as_deref().is_none_or(|status| status == "working") {
                let pause = task
                    .poll_interval_ms
                    .unwrap_or(DEFAULT_POLL_MS)
                    .clamp(MIN_POLL_MS, MAX_POLL_MS);
                tokio::select! {
                    () = sleep(Duration::from_secs_f64(pause / 1000.0)) => {}
                    cause = self.connection.seam.closed() => return Err(cause),
                }
            }
            task = read_interim(&self.send("tasks/get", params.clone()).await?)?;
            let note = task
                .status_message
                .as_ref()
                .map(|message| format!(": {message}"))
                .unwrap_or_default();
            match task.status.as_deref() {
                Some("working") => {}
                Some("cancelled") => {
                    break Err(Cause::Protocol(format!("it cancelled the task{note}")));
                }
                // Under 2025-11-25 this request also carries the task's questions, and lasts until its end.
                Some("input_required") if !self.connection.is_stateless => {
                    let call = Call::new(
                        &self.connection.seam,
                        "tasks/result",
                        params,
                        self.options.clone(),
                    );
                    break self.connection.send(call, None).await.map(|(result, _)| result);
                }
                _ if !self.connection.is_stateless => {
                    break self.send("tasks/result", params).await;
                }
                Some("input_required") => {
                    let mut requests = task.input_requests.take().unwrap_or_default();
                    requests.retain(|key, _| !answered.contains(key));
                    answered.extend(requests.keys().cloned());
                    task.status = None;
                    if !requests.is_empty() {
                        let mut update = params.clone();
                        update.set("inputResponses", &self.gather_input(requests).await?);
                        self.send("tasks/update", update).await?;
                    }
                }
                _ => {
                    let failure = task.error.as_deref().map(|error| Cause::rpc(read_error(error)));
                    let failure = failure.unwrap_or_else(|| {
                        Cause::Protocol(format!("the task ended without a result{note}"))
                    });
                    break task.result.ok_or(failure);
                }
            }
        };
        running.0 = None;
        outcome
    }

    /// Shows the pages that an error asks the user to visit. The request is not repeated behind their back.
    fn offer_pages(&self, cause: &Cause) {
        let Cause::Rpc(error) = cause else { return };
        let pages = error.data.as_ref().and_then(|data| data["elicitations"].as_array());
        for page in pages
            .filter(|_| error.code.0 == URL_ELICITATION_REQUIRED)
            .into_iter()
            .flatten()
            .take(elicitation::MAX_OPEN)
        {
            let (seam, session, page) =
                (self.connection.seam.clone(), self.options.session.clone(), page.clone());
            tokio::spawn(async move { elicitation::ask(&seam, session, page).await });
        }
    }
}

struct CancelTaskOnDrop(Option<(Arc<Connection>, Params)>);

impl Drop for CancelTaskOnDrop {
    fn drop(&mut self) {
        if let (Some((connection, params)), Ok(runtime)) =
            (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { connection.ask("tasks/cancel", params).await });
        }
    }
}

fn read_interim(result: &RawValue) -> Result<Interim, Cause> {
    serde_json::from_str(result.get())
        .map_err(|error| Cause::Protocol(format!("its task cannot be read: {error}")))
}
