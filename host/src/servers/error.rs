//! Why a request to a server failed.

use std::time::Duration;

use porthole_protocol::limits::MAX_JSON_DEPTH;
use rmcp::ErrorData;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::Value;

use super::secrets::Secrets;

/// A failed request. Its text names the server and the cause, and holds no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("MCP server \"{server}\": {cause}")]
pub struct ServerError {
    server: String,
    cause: Cause,
}

impl ServerError {
    pub(super) fn new(server: &str, cause: Cause) -> Self {
        Self { server: server.to_owned(), cause }
    }

    /// The code, message and data, if the server answered with a JSON-RPC error.
    pub fn rpc(&self) -> Option<(i32, &str, Option<&Value>)> {
        match &self.cause {
            Cause::Rpc(error) => Some((error.code.0, &error.message, error.data.as_ref())),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("no such server is configured")]
    NotConfigured,
    #[error("it is disabled")]
    Disabled,
    #[error("it was stopped")]
    Stopped,
    #[error("it needs you to sign in, which you can do in Porthole's settings")]
    NeedsSignIn,
    #[error("{} (error {})", .0.message, .0.code.0)]
    Rpc(Box<ErrorData>),
    #[error("timed out after {0:?} without an answer")]
    Timeout(Duration),
    #[error("timed out after {0:?} while connecting")]
    ConnectTimeout(Duration),
    #[error("the {0} is larger than maxBodyBytes ({1} bytes)")]
    TooLarge(&'static str, usize),
    #[error("the {0} is past the JSON nesting limit ({MAX_JSON_DEPTH} levels)")]
    TooDeep(&'static str),
    #[error("it has stopped reading its input")]
    NotReading,
    /// The server's process is gone.
    #[error("{0}")]
    Exited(String),
    /// An HTTP exchange broke, or ended in an error status.
    #[error("{0}")]
    Http(String),
    /// A message broke the protocol's rules.
    #[error("{0}")]
    Protocol(String),
    /// The configuration, the machine or a sign-in is at fault.
    #[error("{0}")]
    Setup(String),
}

impl Cause {
    pub(super) fn rpc(error: ErrorData) -> Self {
        Self::Rpc(Box::new(error))
    }

    /// Takes our own cause back out of rmcp's wrapping.
    pub(super) fn from_transport(error: DynamicTransportError) -> Self {
        if let Some(cause) = error.error.downcast_ref::<Self>() {
            return cause.clone();
        }
        match error.error.downcast_ref::<StreamableHttpError<Self>>() {
            Some(StreamableHttpError::Client(cause)) => cause.clone(),
            _ => Self::Http(error.error.to_string()),
        }
    }

    pub(super) fn redacted(self, secrets: &Secrets) -> Self {
        match self {
            Self::Rpc(mut error) => {
                error.message = secrets.redact(&error.message).into();
                error.data = error
                    .data
                    .and_then(|data| serde_json::from_str(&secrets.redact(&data.to_string())).ok());
                Self::Rpc(error)
            }
            Self::Http(text) => Self::Http(secrets.redact(&text)),
            Self::Protocol(text) => Self::Protocol(secrets.redact(&text)),
            Self::Setup(text) => Self::Setup(secrets.redact(&text)),
            other => other,
        }
    }
}

/// An error's text followed by that of its sources.
pub(super) fn with_sources(error: impl std::error::Error + Send + Sync + 'static) -> String {
    format!("{:#}", anyhow::Error::new(error))
}
