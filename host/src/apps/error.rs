//! Why a page's or a View's request failed, and its JSON-RPC code.

use porthole_protocol::methods::{INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, REFUSED};
use serde_json::{Value, json};

use crate::servers::ServerError;
use crate::store::StoreError;

/// Why one request failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Its parameters are wrong.
    #[error("invalid parameters: {0}")]
    Invalid(String),
    /// Porthole does not offer the method.
    #[error("no method {0}")]
    NoSuchMethod(String),
    /// Its handle is not open.
    #[error("this View is closed")]
    Closed,
    /// A rule or the user forbids it.
    #[error("{0}")]
    Refused(String),
    /// It is past a limit, which the text names.
    #[error("{0}")]
    Limit(String),
    /// The server failed, or answered with an error.
    #[error(transparent)]
    Server(std::sync::Arc<ServerError>),
    /// The server's resource is no View.
    #[error("{0}")]
    BadResource(String),
    /// dsh or a View failed to do its part.
    #[error("{0}")]
    Failed(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Error {
    pub(crate) fn message_too_large(limit: usize) -> Self {
        Self::Limit(format!("the message is larger than maxBodyBytes ({limit})"))
    }

    /// The `error` member of a JSON-RPC response. A server's own error passes unchanged.
    pub(crate) fn to_rpc(&self) -> Value {
        let code = match self {
            Self::Invalid(_) => INVALID_PARAMS,
            Self::NoSuchMethod(_) => METHOD_NOT_FOUND,
            Self::Store(_) => INTERNAL_ERROR,
            Self::Server(error) => match error.rpc() {
                Some((code, message, Some(data))) => {
                    return json!({ "code": code, "message": message, "data": data });
                }
                Some((code, message, None)) => return json!({ "code": code, "message": message }),
                None => REFUSED,
            },
            Self::Closed
            | Self::Refused(_)
            | Self::Limit(_)
            | Self::BadResource(_)
            | Self::Failed(_) => REFUSED,
        };
        json!({ "code": code, "message": self.to_string() })
    }
}

impl From<ServerError> for Error {
    fn from(error: ServerError) -> Self {
        Self::Server(error.into())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}
