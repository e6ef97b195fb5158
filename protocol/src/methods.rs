//! The methods that more than one of host, bridge and proxy must agree on.

/// Methods with this prefix belong to the bridge and the proxy, and never pass to or from a View.
pub const SANDBOX_PREFIX: &str = "ui/notifications/sandbox-";
/// The proxy can take its wasm, and then a View. `storage` says whether the browser gives its origin a `localStorage`.
pub const PROXY_READY: &str = "ui/notifications/sandbox-proxy-ready";
/// Load the View at `url`, with the attributes `sandbox` and `allow`. If there is a `greeting`, answer the
/// View's first `ui/initialize` with it, and send the messages of `script` once that handshake is complete.
pub const RESOURCE_READY: &str = "ui/notifications/sandbox-resource-ready";
/// Carry the colour `scheme` down to the View.
pub const PROXY_SCHEME: &str = "ui/notifications/sandbox-scheme";
/// Send the View's server requests straight to the host, with this `ticket`.
pub const PROXY_LANE: &str = "ui/notifications/sandbox-lane";

/// The View is about to be removed.
pub const TEARDOWN: &str = "ui/resource-teardown";
/// Either side gives up on one of its requests.
pub const CANCELLED: &str = "notifications/cancelled";
/// From the script at the top of a View: its emulated `localStorage` changed.
pub const STORAGE_CHANGED: &str = "porthole/storage";

/// The WebSocket subprotocol of the API and the lane. The token or ticket is offered as a second one.
pub const SUBPROTOCOL: &str = "porthole";

/// JSON-RPC error code: refused, or failed outside the server.
pub const REFUSED: i32 = -32000;
/// JSON-RPC error code: no such method.
pub const METHOD_NOT_FOUND: i32 = -32601;
/// JSON-RPC error code: bad parameters.
pub const INVALID_PARAMS: i32 = -32602;
/// JSON-RPC error code: the host failed.
pub const INTERNAL_ERROR: i32 = -32603;

/// Whether a View's request opens the handshake. The specification's hand-written View omits the prefix.
pub fn is_initialize(method: &str) -> bool {
    matches!(method, "ui/initialize" | "initialize")
}

/// Whether a View's notification completes the handshake.
pub fn is_initialized(method: &str) -> bool {
    matches!(method, "ui/notifications/initialized" | "notifications/initialized")
}

/// Whether a View's request goes to its server with no part for the page, and so may take the lane.
pub fn is_server_request(method: &str) -> bool {
    matches!(
        method,
        "tools/call"
            | "tools/list"
            | "resources/read"
            | "resources/list"
            | "resources/templates/list"
            | "prompts/list"
            | "prompts/get"
    )
}
