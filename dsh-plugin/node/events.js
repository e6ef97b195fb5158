// Forwards dsh's events to the binary, and asks it at dsh's hooks.
import { HOOK_TIMEOUT_MS } from './limits.js'
import { messageOf } from './peer.js'

/** @import { Binary } from './binary.js' */
/** @import { Methods, Peer } from './peer.js' */

/**
 * Listeners belong to one run of the binary: while it is down, dsh has none of ours to wait for.
 * @param {any} ctx
 * @param {Binary} binary
 * @returns {Methods}
 */
export function eventMethods(ctx, binary) {
  /** @type {Map<string, () => void>} */
  const listeners = new Map()
  /** @param {string} method */
  const unlisten = method => {
    listeners.get(method)?.()
    listeners.delete(method)
  }
  binary.onExit.push(() => listeners.forEach((_, method) => unlisten(method)))

  return {
    listen({ method, event, filter: { session, types, fields } }, { peer }) {
      /** @type {(subject: any, logged: any) => void} */
      const listener = (subject, logged) => {
        if (types && !types.includes(logged?.type)) return
        try {
          const described = describe(subject, logged)
          if (session && described.session !== session) return
          if (fields) described.data = { ...logged, data: pick(logged.data, fields) }
          peer.notify(method, described)
        } catch (error) {
          binary.report(`cannot forward dsh's ${event} event: ${messageOf(error)}`)
        }
      }
      listeners.set(method, ctx.on(event, listener))
    },

    hook({ method, event }, { peer }) {
      /** @type {(request: any, next: () => unknown) => Promise<unknown>} */
      const listener = (request, next) => ask(peer, method, request, next)
      listeners.set(method, ctx.on(event, listener, { prepend: true }))
    },

    unlisten: ({ method }) => unlisten(method),
  }
}

/**
 * dsh passes a session and perhaps its log event, or one object with an agent in it.
 * @param {any} subject
 * @param {unknown} [logged]
 */
function describe(subject, logged) {
  if (typeof subject?.append === 'function') return { session: subject.id, data: logged ?? subject.header }
  const { agent, signal: _, ...data } = subject ?? {}
  return { session: agent?.id, data }
}

/**
 * @param {any} data
 * @param {string[]} fields
 */
export function pick(data, fields) {
  return Object.fromEntries(fields.map(field => [field, data?.[field]]))
}

/**
 * Aborts `late` once a hook's time is up, unless the returned function is called first.
 * @param {AbortController} late
 */
export function hookClock(late, ms = HOOK_TIMEOUT_MS) {
  let running = true
  // If dsh itself was busy, the answer may be waiting in the pipe: let it be read first.
  const timer = setTimeout(() => setImmediate(() => running && late.abort()), ms)
  return () => {
    running = false
    clearTimeout(timer)
  }
}

/**
 * The binary has a second to pass, to answer, or to say that it will `take` the request or `race`
 * dsh for it. If it passes, fails or dies, dsh goes on as if it had never been asked.
 * @param {Peer} peer
 * @param {string} method
 * @param {any} request
 * @param {() => unknown} next
 */
async function ask(peer, method, request, next) {
  const settled = new AbortController()
  const signal = request.signal ? AbortSignal.any([request.signal, settled.signal]) : settled.signal
  const withdrawn = new AbortController()
  const stopClock = hookClock(settled)
  /** @type {Promise<unknown> | undefined} */
  let dshAnswer

  /** @param {'take' | 'race'} intent */
  function onItem(intent) {
    stopClock()
    if (intent !== 'race') return
    dshAnswer = (async () => {
      // dsh removes its card when the request's signal aborts.
      request.signal = AbortSignal.any([request.signal, withdrawn.signal].filter(Boolean))
      return next()
    })()
    const giveUp = () => settled.abort()
    dshAnswer.then(giveUp, giveUp)
  }

  const ours = await peer.request(method, describe(request), { signal, onItem }).catch(() => null)
  stopClock()
  if (!ours) return dshAnswer ?? next()
  withdrawn.abort()
  return ours.answer
}
