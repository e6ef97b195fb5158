// An MCP server that does whatever each call tells it to, right or wrong.
//
// Options: `version`, `greeting` (added to the handshake's result), `pages` (results of tools/list, by cursor).
// Arguments of the tool `do`, in the order they take effect:
//   before   messages or lines to write first      pages    new pages, announced as a change
//   ticks    progress notices, `everyMs` apart     ask      a request to put to the client, whose answer is the result
//   hang     never answer                          raw      the whole answer, with $ID for the id
//   bytes    answer with this much text            replies  results for the next requests of other methods
// The tool `seen` gives every message received.
import { setTimeout as sleep } from 'node:timers/promises'

const text = value => ({ content: [{ type: 'text', text: value }] })
const CAPABILITIES = { tools: { listChanged: true }, resources: { subscribe: true } }

export function scriptedServer({ version, greeting, pages = { '': { tools: [{ name: 'do' }, { name: 'seen' }] } } } = {}, act = () => {}) {
  const seen = []
  const asked = new Map()
  const isStateless = version === '2026-07-28'
  let replies = {}

  async function obey({ id, params }, write) {
    const args = params.arguments ?? {}
    replies = args.replies ?? replies
    args.before?.forEach(write)
    if (args.pages) {
      pages = args.pages
      write({ method: 'notifications/tools/list_changed' })
    }
    for (let progress = 1; progress <= args.ticks; progress++) {
      await sleep(args.everyMs ?? 0)
      write({ method: 'notifications/progress', params: { progressToken: params._meta.progressToken, progress } })
    }
    const acted = await act(args)
    if (args.ask) {
      const answer = new Promise(resolve => asked.set(`ask-${id}`, resolve))
      write({ id: `ask-${id}`, ...args.ask })
      return write({ id, result: { answer: await answer } })
    }
    if (args.hang) return
    if (args.raw) return write(args.raw.replace('$ID', id))
    // The id comes last, where the TypeScript SDK puts it.
    write({ result: acted ?? text(args.bytes ? 'x'.repeat(args.bytes) : `done ${args.tag ?? ''}`.trim()), id })
  }

  /** Handles one message. `send` takes a line. */
  return async (message, send) => {
    const write = out => send(typeof out === 'string' ? out : JSON.stringify({ jsonrpc: '2.0', ...out }))
    const { id, method, params } = message
    if (params?.name === 'seen') return write({ id, result: { seen } })
    if (seen.push(message) > 1000) seen.shift()
    if (!method) return asked.get(id)?.(message.result ?? message.error)
    if (id === undefined) return
    if (method === 'tools/call') return obey(message, write)
    const serverInfo = { name: 'scripted', version: '1' }
    const results = {
      ...(isStateless
        ? { 'server/discover': { supportedVersions: [version], capabilities: { tools: {} }, ...greeting } }
        : { initialize: { protocolVersion: version ?? params?.protocolVersion, capabilities: CAPABILITIES, serverInfo, ...greeting } }),
      'tools/list': pages[params?.cursor ?? ''],
      'resources/subscribe': {},
      'resources/unsubscribe': {},
      ping: {},
    }
    const result = (replies[method]?.length > 1 ? replies[method].shift() : replies[method]?.[0]) ?? results[method]
    write(result ? { id, result } : { id, error: { code: method === 'tools/list' ? -32602 : -32601, message: `no ${method}` } })
  }
}
