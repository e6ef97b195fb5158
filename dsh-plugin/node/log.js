// Lets the binary read part of a session's log, without waking the session.
import { service } from './calls.js'
import { pick } from './events.js'

/**
 * @param {any} ctx
 * @returns {import('./peer.js').Methods}
 */
export function logMethods(ctx) {
  return {
    // The events and the agent's status come from one moment, so they cannot disagree.
    async log({ session, from, to, types, fields }, { signal }) {
      const query = await service(ctx, 'sessionQuery')
      const stored = await query.observeSession(session, { signal, projectionMode: 'none' })
      try {
        const live = ctx.get('sessions').get(session)
        const events = (live ? live.snapshotEvents(from, to) : stored.events.slice(from, to))
          .filter((/** @type {any} */ event) => !types || types.includes(event.type))
          .map((/** @type {any} */ event) => (fields ? { ...event, data: pick(event.data, fields) } : event))
        const status = ctx.get('agents')?.get(session)?.status ?? 'cold'
        return { header: stored.header, total: live?.seq ?? stored.cursor + 1, status, events }
      } finally {
        stored[Symbol.dispose]()
      }
    },
  }
}
