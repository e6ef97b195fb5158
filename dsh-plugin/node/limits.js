// Limits that must hold while the binary is down. A test in host/src/dsh keeps the first two equal
// to those of protocol/src/limits.rs.

/** How long dsh waits at a hook that needs no person. */
export const HOOK_TIMEOUT_MS = 1000
/** How long the first turn waits for servers that are connecting. */
export const FIRST_TURN_WAIT_MS = 5000
/** How long a step waits for dsh to store the images of Apps' model context. */
export const CONTEXT_IMAGES_WAIT_MS = 15_000
/** How long a call waits for a binary that is starting. */
export const START_WAIT_MS = 10_000
/** How long the binary may take to stop its servers, before it is killed. */
export const STOP_WAIT_MS = 4000
/** The pause before a restart doubles from `first` to `longest`; a run of `resetAfter` resets it. */
export const RESTART_DELAY_MS = { first: 50, longest: 30_000, resetAfter: 2000 }
/** Bytes that the binary may leave unread before it counts as hung and is restarted. */
export const MAX_UNREAD_BYTES = 256 * 1024 * 1024
/** Messages remembered so as to show each once. */
export const MAX_REMEMBERED_REPORTS = 1000
