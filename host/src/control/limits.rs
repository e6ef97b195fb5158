//! Every limit of the control server.

use std::time::Duration;

/// The text of one result. It stays under the token limits of clients, in any language.
pub(super) const MAX_RESULT_BYTES: usize = 48_000;
/// How much a paged result fills, which leaves room for its other fields.
pub(super) const PAGE_BYTES: usize = 40_000;
/// Whole copies of results that were cut to size. Past it, the oldest cursor expires.
pub(super) const MAX_KEPT_BYTES: usize = 16 << 20;
/// The body of one HTTP request.
pub(super) const MAX_REQUEST_BYTES: usize = 10 << 20;
/// The stored diff of one turn. Past it, further files are named without their lines.
pub(super) const MAX_DIFF_BYTES: usize = 8 << 20;
/// The longest wait. Clients commonly give up after 60 s.
pub(super) const MAX_WAIT_MS: u64 = 55_000;
/// How long a prompt or a command is waited for, unless the caller says.
pub(super) const DEFAULT_WAIT_MS: u64 = 50_000;
/// How long one search reads logs before it returns what it has.
pub(super) const SEARCH_TIME: Duration = Duration::from_secs(20);
/// Sessions whose summary stays in memory while nobody waits on them.
pub(super) const MAX_TRACKED_SESSIONS: usize = 256;
/// Clients listed in memory. Past it, the quietest is read back from disk when it next calls.
pub(super) const MAX_CLIENTS: usize = 256;
/// Resource subscriptions of one client.
pub(super) const MAX_SUBSCRIPTIONS: usize = 256;
/// How many times work may be handed from session to session through the native tools.
pub(super) const MAX_DELEGATION_DEPTH: u32 = 3;
/// Sessions and requests that the native tools may make on behalf of one original turn.
pub(super) const MAX_DELEGATIONS: u32 = 64;
