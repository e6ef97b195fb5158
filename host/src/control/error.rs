//! Why a tool call failed.

use serde::Serialize;
use serde_json::{Value, json};

use crate::dsh::LinkError;
use crate::dsh::sessions::Failure;

pub(super) type Result<T = Value> = std::result::Result<T, Error>;

/// A failure, as a client gets it: `{error, code, …}`.
#[derive(Debug)]
pub(super) struct Error {
    pub(super) code: Code,
    pub(super) message: String,
    fields: Value,
}

macro_rules! codes {
    ($($code:ident,)*) => {
        /// The stable name of a cause. The guide explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Serialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        pub(super) enum Code { $($code,)* }

        #[cfg(test)]
        pub(super) const CODES: &[Code] = &[$(Code::$code,)*];
    };
}

codes! {
    InvalidArgument,
    InvalidCwd,
    UnknownPreset,
    UnknownModel,
    ModelNotAllowed,
    SessionNotFound,
    UnknownRequest,
    RequestConflict,
    NotFound,
    NotRunning,
    Busy,
    WrongState,
    NotAnswerable,
    TurnFailed,
    Forbidden,
    WaitCycle,
    LimitReached,
    ServiceUnavailable,
    DshError,
    StoreError,
}

impl Code {
    pub(super) fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), fields: json!({}) }
    }
}

impl Error {
    /// Adds fields beside `error` and `code`.
    pub(super) fn with(mut self, fields: Value) -> Self {
        super::extend(&mut self.fields, fields);
        self
    }

    pub(super) fn into_json(self) -> Value {
        let mut json = json!({"error": self.message, "code": self.code});
        super::extend(&mut json, self.fields);
        json
    }
}

impl From<LinkError> for Error {
    fn from(error: LinkError) -> Self {
        let code = match Failure::of(&error) {
            Failure::NoSession => Code::SessionNotFound,
            Failure::NoQueueItem => Code::NotFound,
            Failure::Busy => Code::Busy,
            Failure::WrongState => Code::WrongState,
            Failure::Unavailable => Code::ServiceUnavailable,
            Failure::Other => Code::DshError,
        };
        code.because(error.to_string()).with(json!({"dshCode": error.code()}))
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Code::StoreError.because(format!("cannot use control.db: {error}"))
    }
}
