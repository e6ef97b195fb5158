// Waiting for conditions. Timeouts are generous: they only bound a failure.
import { setTimeout as sleep } from 'node:timers/promises'

export { sleep }

export const PATIENCE_MS = 45_000

/** Polls `check` until it returns something truthy; gives undefined on timeout. */
export async function poll(check, { timeout = PATIENCE_MS, every = 50 } = {}) {
  const deadline = Date.now() + timeout
  do {
    const value = await check()
    if (value) return value
    await sleep(every)
  } while (Date.now() < deadline)
}

/** Like `poll`, but a timeout is an error. */
export async function until(what, check, options) {
  const value = await poll(check, options)
  if (!value) throw new Error(`timed out waiting for ${what}`)
  return value
}

/** Settles as `promise` does, or rejects after `ms`. */
export function within(ms, promise) {
  let timer
  const late = new Promise((_, reject) => (timer = setTimeout(reject, ms, new Error(`no answer in ${ms / 1000} s`))))
  return Promise.race([promise, late]).finally(() => clearTimeout(timer))
}
