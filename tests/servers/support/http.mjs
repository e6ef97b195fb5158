// HTTP servers for the tests, on loopback.
import { randomUUID } from 'node:crypto'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { freePort, listen } from '../../lib/ports.mjs'
import { scriptedServer } from './scripted.mjs'

/** Serves `handle` on a port that stays reserved, so `stop()` and `start()` can play a restart. */
export async function serve(handle) {
  const port = await freePort()
  const server = createServer(handle)
  const start = () => listen(server, port)
  const stop = () => new Promise(resolve => server.close(resolve).closeAllConnections())
  await start()
  return { origin: `http://127.0.0.1:${port}`, url: `http://127.0.0.1:${port}/mcp`, start, stop, [Symbol.asyncDispose]: stop }
}

/**
 * scripted.mjs over Streamable HTTP, answering as `json` or `sse`. An unknown session gets the status `lost`.
 * `guard` sees each request first, and returns true if it has answered it.
 */
export async function scriptedHttp({ reply = 'sse', lost = 404, guard, ...options } = {}) {
  const handle = scriptedServer(options)
  const sessions = new Set()
  const server = await serve(async (request, response) => {
    if (await guard?.(request, response)) return
    if (request.method !== 'POST') return response.writeHead(405).end()
    const message = await json(request)
    if (message.method === 'initialize') {
      const session = randomUUID()
      sessions.add(session)
      response.setHeader('mcp-session-id', session)
    } else if (!sessions.has(request.headers['mcp-session-id'])) {
      return response.writeHead(lost).end('{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no such session"}}')
    }
    if (message.id === undefined || !message.method) return handle(message).then(() => response.writeHead(202).end())
    response.writeHead(200, { 'content-type': reply === 'sse' ? 'text/event-stream' : 'application/json' }).flushHeaders()
    await handle(message, line => response.write(reply === 'sse' ? `data: ${line}\n\n` : line))
    if (!message.params?.arguments?.hang) response.end()
  })
  return Object.assign(server, { sessions })
}
