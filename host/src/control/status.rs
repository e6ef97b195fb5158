//! What the control server is doing, for the settings page and `dsh_status`.

use serde::Serialize;

/// The control server's state and clients.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Whether clients can connect.
    pub state: ListenState,
    /// The configured URL, whether or not it is being served.
    pub endpoint: String,
    /// When the control server started, in epoch milliseconds.
    pub started_at: u64,
    /// Settings that were refused, each naming its field.
    pub problems: Vec<String>,
    /// The clients seen since the start and not yet expired, newest first.
    pub clients: Vec<ClientInfo>,
}

/// Whether the endpoint is being served.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum ListenState {
    /// `http` is off.
    #[default]
    Off,
    /// Clients can connect.
    Listening,
    /// The address cannot be bound. The server keeps trying.
    Failed {
        /// Why, naming the address.
        cause: String,
    },
}

/// One MCP client. Times are epoch milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientInfo {
    /// Its `Mcp-Session-Id`. A client of the stateless protocol has none.
    pub session_id: Option<String>,
    /// When it first called.
    pub connected_at: u64,
    /// When it last called.
    pub last_activity: u64,
    /// Its `User-Agent`. The client chooses this text.
    pub user_agent: String,
    /// The name of the token that it last used.
    pub token: Option<String>,
    /// How many HTTP requests it has made.
    pub requests: u64,
    /// The address that it last called from.
    pub remote_address: String,
    /// The port that it last called from.
    pub remote_port: u16,
    /// How many resources it subscribes to.
    pub subscriptions: usize,
}
