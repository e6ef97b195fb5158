//! Every limit of the Apps host. Past one, that one request fails at once with the limit's name.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// Default of `maxBodyBytes`: a View's HTML, and any one message.
pub const MAX_BODY_BYTES: usize = 16 * MIB;
/// Default of `maxResultMetaBytes`: one stored result.
pub const MAX_RESULT_META_BYTES: usize = 16 * MIB;
/// Levels of JSON nesting in one message. A deep view hierarchy passes serde's usual 128.
pub const MAX_JSON_DEPTH: usize = 512;
/// A request's `_meta`, and a subscribed URI. Unlike arguments, the host reads and keeps them.
pub const MAX_REQUEST_FIELD_BYTES: usize = 64 * KIB;
/// Content blocks of a View's message or context, and messages of its sampling request.
pub const MAX_BLOCKS: usize = 1024;
/// Files of one download.
pub const MAX_DOWNLOAD_FILES: usize = 16;
/// Unanswered requests of one View.
pub const MAX_VIEW_REQUESTS: usize = 256;
/// Bytes of one View's unanswered requests and unread answers.
pub const MAX_VIEW_BYTES: usize = 32 * MIB;
/// The same, over all Views.
pub const MAX_TOTAL_BYTES: usize = 128 * MIB;
/// How long dsh waits at a hook that needs no person, before it goes on without Porthole.
pub const HOOK_TIMEOUT: Duration = Duration::from_secs(1);
/// How long the first turn waits for servers that are still connecting.
pub const FIRST_TURN_WAIT: Duration = Duration::from_secs(5);
/// Turns that Apps may start in a session with no user input between.
pub const MAX_APP_TURNS: u32 = 10;
/// Default of `toolCallTimeoutMs`. Progress restarts the clock.
pub const TOOL_CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// One View's saved state, as compact JSON.
pub const MAX_VIEW_STATE_BYTES: usize = 256 * KIB;
/// The text of one View's model context.
pub const MAX_MODEL_CONTEXT_BYTES: usize = 64 * KIB;
/// One origin's emulated `localStorage`.
pub const MAX_LOCAL_STORAGE_BYTES: usize = 5 * MIB;
/// Running Views on one page. Past it, the least recently seen off-screen one is torn down.
pub const MAX_LIVE_VIEWS: usize = 12;
/// Handles that the host keeps open, over all pages. Past it, the oldest is closed.
pub const MAX_HANDLES: usize = 512;
/// Entries of one declared domain list.
pub const MAX_DOMAINS: usize = 128;
/// Output tokens of one sampling request. A View that asks for more gets this many.
pub const MAX_SAMPLING_TOKENS: u32 = 4096;
/// Sampling requests of one server's Views in an hour.
pub const MAX_SAMPLINGS_AN_HOUR: usize = 30;
/// Tools that one View offers the model.
pub const MAX_VIEW_TOOLS: usize = 50;
/// The JSON of one of them. The model is sent all of it at every step.
pub const MAX_VIEW_TOOL_BYTES: usize = 32 * KIB;
/// How long a View has to answer a request of the host. Progress restarts the clock.
pub const VIEW_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a View has to answer `ui/resource-teardown`.
pub const TEARDOWN_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a page's token lasts after its last use.
pub const TOKEN_LIFETIME: Duration = Duration::from_secs(600);
