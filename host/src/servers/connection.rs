//! One connection to a server: the handshake, and single exchanges over it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use porthole_protocol::{APP_MIME_TYPE, APPS_EXTENSION};
use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, Implementation, ProtocolVersion,
    ServerNotification, ServerRequest, ServerResult, TASKS_EXTENSION_ID,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, PeerRequestOptions,
    RequestContext, RequestHandle, RunningService, serve_client_with_lifecycle,
};
use rmcp::{ErrorData, Peer, RoleClient, Service, ServiceError};
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::wire::{Call, HttpClient, Params, Process, Seam};
use super::{Cause, elicitation};
use crate::config::{ServerConfig, Transport};

/// How long `server/discover` may go unanswered. Only a broken server takes this long: an older one refuses at once.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long an HTTP server gets to end its session.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A connection that is past its handshake.
pub(super) struct Connection {
    pub(super) seam: Arc<Seam>,
    /// Whether it speaks 2026-07-28 or later.
    pub(super) is_stateless: bool,
    /// The tools that must be called as tasks, under 2025-11-25.
    pub(super) task_tools: Mutex<HashSet<String>>,
    /// Whether rmcp needs to see parameters, to copy some of them into HTTP headers.
    mirrors_params: bool,
    peer: Peer<RoleClient>,
}

/// What a connection holds open. It lives outside the attempt, so an abandoned attempt is closed like any other.
#[derive(Default)]
pub(super) struct Link {
    process: Option<Process>,
    service: Option<Running>,
}

type Running = RunningService<RoleClient, Handler>;

impl Link {
    pub(super) async fn connect(
        &mut self,
        seam: &Arc<Seam>,
        config: &ServerConfig,
    ) -> Result<Arc<Connection>, Cause> {
        let service = match &config.transport {
            Transport::Stdio { command, args, cwd, env } => {
                let process = self
                    .process
                    .insert(Process::spawn(seam, command, args, cwd.as_deref(), env).await?);
                // Older servers may ignore `server/discover` or die of it, while a stateless one
                // refuses `initialize` at once and lives on. So this order never waits or starts twice.
                match initialize(seam, process.transport()).await {
                    Err(refusal @ Cause::Rpc(_)) => discover(seam, process.transport())
                        .await
                        .map_err(|cause| more_telling(refusal, cause))?,
                    outcome => outcome?,
                }
            }
            Transport::Http { url, headers, .. } => {
                let client = HttpClient::new(seam, config, url, headers).await?;
                // Over HTTP every request gets a status, so the newer protocol can be tried first.
                match discover(seam, client.transport()).await {
                    Err(cause) if !matches!(cause, Cause::NeedsSignIn) => {
                        initialize(seam, client.transport())
                            .await
                            .map_err(|refusal| more_telling(refusal, cause))?
                    }
                    outcome => outcome?,
                }
            }
        };
        let peer = self.service.insert(service).peer().clone();
        let is_stateless =
            peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize());
        let mirrors_params = is_stateless && self.process.is_none();
        Ok(Arc::new(Connection {
            seam: seam.clone(),
            is_stateless,
            task_tools: Mutex::default(),
            mirrors_params,
            peer,
        }))
    }

    pub(super) async fn close(self) {
        if let Some(mut service) = self.service {
            let _ = service.close_with_timeout(CLOSE_TIMEOUT).await;
        }
        if let Some(process) = self.process {
            process.stop().await;
        }
    }
}

impl Connection {
    /// A request of our own, with the server's timeout.
    pub(super) async fn ask(&self, method: &str, params: Params) -> Result<Box<RawValue>, Cause> {
        let call = Call::new(&self.seam, method, params, Arc::default());
        Ok(self.send(call, Some(self.seam.server.timeout())).await?.0)
    }

    /// Sends `call` once. Returns the result, and the stand-in that rmcp was given for it.
    pub(super) async fn send(
        &self,
        call: Arc<Call>,
        patience: Option<Duration>,
    ) -> Result<(Box<RawValue>, ServerResult), Cause> {
        let request = call.to_request(self.mirrors_params);
        let handle =
            self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        let mut unanswered = CancelOnDrop(None);
        let handle = unanswered.0.insert(handle.map_err(|error| self.explain(error))?);
        let answer = tokio::select! {
            biased;
            answer = &mut handle.rx => answer.unwrap_or(Err(ServiceError::TransportClosed)),
            cause = self.seam.closed() => {
                return Ok((call.take_outcome().unwrap_or(Err(cause))?, ServerResult::empty(())));
            }
            patience = call.silent_for(patience) => return Err(Cause::Timeout(patience)),
        };
        unanswered.0 = None;
        match (call.take_outcome(), answer) {
            (Some(outcome), Ok(stand_in)) => Ok((outcome?, stand_in)),
            (Some(outcome), Err(_)) => Ok((outcome?, ServerResult::empty(()))),
            (None, answer) => {
                Err(self.explain(answer.err().unwrap_or(ServiceError::UnexpectedResponse)))
            }
        }
    }

    fn explain(&self, error: ServiceError) -> Cause {
        let cause = self.seam.cause().unwrap_or_else(|| match error {
            ServiceError::TransportSend(error) => Cause::from_transport(error),
            ServiceError::TransportClosed => {
                Cause::Http("the connection closed before the answer came".to_owned())
            }
            ServiceError::McpError(error) => Cause::Http(error.message.into_owned()),
            other => Cause::Protocol(other.to_string()),
        });
        match cause {
            Cause::NeedsSignIn => self.seam.refused.notify_one(),
            Cause::Http(_) => self.seam.doubted.notify_one(),
            _ => {}
        }
        cause
    }
}

/// Tells the server that nobody waits for a request any more.
struct CancelOnDrop(Option<RequestHandle<RoleClient>>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let (Some(handle), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(handle.cancel(None));
        }
    }
}

async fn initialize<T>(seam: &Arc<Seam>, transport: T) -> Result<Running, Cause>
where
    T: rmcp::transport::Transport<RoleClient> + 'static,
{
    handshake(seam, transport, ClientLifecycleMode::Initialize).await
}

async fn discover<T>(seam: &Arc<Seam>, transport: T) -> Result<Running, Cause>
where
    T: rmcp::transport::Transport<RoleClient> + 'static,
{
    let stateless =
        ProtocolVersion::KNOWN_VERSIONS.iter().rev().filter(|version| !version.has_initialize());
    let mode = ClientLifecycleMode::Discover { preferred_versions: stateless.cloned().collect() };
    timeout(DISCOVER_TIMEOUT, handshake(seam, transport, mode))
        .await
        .unwrap_or(Err(Cause::ConnectTimeout(DISCOVER_TIMEOUT)))
}

async fn handshake<T>(
    seam: &Arc<Seam>,
    transport: T,
    mode: ClientLifecycleMode,
) -> Result<Running, Cause>
where
    T: rmcp::transport::Transport<RoleClient> + 'static,
{
    let outcome =
        Box::pin(serve_client_with_lifecycle(Handler(seam.clone()), transport, mode)).await;
    outcome.map_err(|error| {
        seam.cause().unwrap_or_else(|| match error {
            ClientInitializeError::JsonRpcError(error) => Cause::rpc(error),
            ClientInitializeError::TransportError { error, .. } => Cause::from_transport(error),
            ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
                Cause::Protocol(format!(
                    "it speaks only protocol versions that Porthole does not: {}",
                    json!(server_supported)
                ))
            }
            other => Cause::Protocol(format!("the handshake failed: {other}")),
        })
    })
}

/// Of two failed handshakes, `initialize` says what is wrong, unless the server does not have it at all.
fn more_telling(initialize: Cause, discover: Cause) -> Cause {
    let unknown = [
        ErrorCode::METHOD_NOT_FOUND,
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        ErrorCode::HEADER_MISMATCH,
    ];
    match &initialize {
        Cause::Rpc(error) if unknown.contains(&error.code) => discover,
        _ => initialize,
    }
}

/// Answers a server's own requests. Its notifications never get here: the seam deals with them.
struct Handler(Arc<Seam>);

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let seam = &self.0;
        match request.method() {
            "ping" => Ok(ClientResult::empty(())),
            "elicitation/create" => {
                let _clocks_stopped = seam.stop_clocks();
                let question = elicitation::ask(
                    seam,
                    seam.only_session(),
                    seam.take_request_params(&context.id),
                );
                let answer = context.ct.run_until_cancelled(question).await;
                Ok(ClientResult::CustomResult(CustomResult(
                    answer.unwrap_or_else(|| Ok(elicitation::cancelled()))?,
                )))
            }
            method => Err(ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                format!("Porthole does not offer {method}"),
                None,
            )),
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let capabilities = json!({
            "elicitation": { "form": {}, "url": {} },
            "extensions": { APPS_EXTENSION: { "mimeTypes": [APP_MIME_TYPE] }, TASKS_EXTENSION_ID: {} },
        });
        let capabilities =
            serde_json::from_value(capabilities).expect("these are valid capabilities");
        ClientConfig::new(capabilities, Implementation::new("porthole", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
