// What tests do in a probe View.
import { PATIENCE_MS, until, within } from '../lib/wait.mjs'

/** Sends a request from the View. Gives `{ result }` or `{ error: { code, message } }`. */
export const ask = (view, method, params) => within(PATIENCE_MS, view.evaluate(
  args => probe.request(...args).then(result => ({ result }), ({ cause }) => ({ error: cause })),
  [method, params],
))

export const callTool = (view, name, args = {}) => ask(view, 'tools/call', { name, arguments: args })

/** The messages that the View has received, oldest first; only those with this method if one is given. */
export const received = (view, method) =>
  view.evaluate(wanted => probe.received.filter(message => !wanted || message.method === wanted), method)

/** Waits for the View's first message with this method, and gives its params. */
export const awaitMessage = async (view, method) => (await until(method, async () => (await received(view, method))[0])).params
