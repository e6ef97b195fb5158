//! The control server: MCP clients create and steer real dsh sessions.

#[expect(dead_code, reason = "read by the server")]
mod settings;
mod snippets;
mod status;
#[cfg_attr(not(test), expect(dead_code, reason = "read by the server"))]
mod tokens;

use std::time::{SystemTime, UNIX_EPOCH};

pub use settings::{SETTINGS, Setting, SettingKind, setting_problems};
pub use snippets::ClientKind;
pub use status::{ClientInfo, ListenState, Status};
pub use tokens::{TemporaryToken, TokenError, TokenInfo, Tokens};

fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
