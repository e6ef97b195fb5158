// The two places where a step of dsh's waits for the binary. Neither costs a round trip unless the
// binary has said that there is something to wait for.
import { waitAtMost } from './binary.js'
import { hookClock } from './events.js'
import { CONTEXT_IMAGES_WAIT_MS, FIRST_TURN_WAIT_MS } from './limits.js'

/** @import { Binary } from './binary.js' */
/** @import { Methods } from './peer.js' */
/** @typedef {() => Promise<any>} Next */

/**
 * @param {any} ctx
 * @param {Binary} binary
 * @returns {Methods}
 */
export function stepMethods(ctx, binary) {
  const settled = Promise.withResolvers()
  let connecting = true
  /** @type {number | undefined} */
  let deadline
  let sessionsWithContext = new Set()

  function settle() {
    connecting = false
    settled.resolve(undefined)
  }
  binary.onExit.push(settle)

  /** @type {(assembly: unknown, context: any, next: Next) => Promise<unknown>} */
  async function awaitServers(_, context, next) {
    // Only a turn passes a signal.
    if (!connecting || !context.signal) return next()
    deadline ??= performance.now() + FIRST_TURN_WAIT_MS
    await waitAtMost(Math.max(0, deadline - performance.now()), settled.promise, context.signal)
    if (context.signal.aborted) return next()
    settle()
    // dsh collected the tools before it ran this hook.
    return ctx.systemPrompt.assemble(context)
  }

  /** @type {(step: any, next: Next) => Promise<unknown>} */
  async function addContext({ agent, messages, step, signal }, next) {
    const decision = await next()
    if (!sessionsWithContext.has(agent.id) || decision.kind !== 'enter') return decision
    // With no message left the turn ends here, and context alone must not keep it going.
    if (decision.messages.length === 0 && (step === 1 || messages.length > 0)) return decision
    const late = new AbortController()
    let stopClock = hookClock(late)
    function onItem() {
      stopClock()
      stopClock = hookClock(late, CONTEXT_IMAGES_WAIT_MS)
    }
    const options = { signal: AbortSignal.any([signal, late.signal]), onItem }
    const context = await binary.peer?.request('context', { session: agent.id }, options).catch(() => undefined)
    stopClock()
    return context ? { ...decision, messages: [context, ...decision.messages] } : decision
  }

  ctx.on('system-prompt/assemble', awaitServers, { prepend: true })
  ctx.on('agent/pre-step', addContext, { prepend: true })

  return {
    settled: settle,
    sessionsWithContext: ({ sessions }) => void (sessionsWithContext = new Set(sessions)),
  }
}
