// The API's three ways in, without a browser: POST, a page's WebSocket, and a View's lane.
import { once } from 'node:events'
import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import WebSocket from 'ws'
import { PATIENCE_MS, within } from '../../lib/wait.mjs'

/** Gives `{ status, headers, body }`. Unlike `fetch`, it can set `Host`. */
export async function rawPost({ url, token }, operation, body, headers) {
  const sent = request(`${url}/api/${operation}`, { method: 'POST', agent: false, headers: { authorization: `Bearer ${token}`, ...headers } })
  const [response] = await once(sent.end(body), 'response')
  return { status: response.statusCode, headers: response.headers, body: await text(response) }
}

/** A socket whose `ask` gives the whole answer. A refused handshake rejects with its status. */
export async function openSocket(url, secret, headers) {
  const socket = new WebSocket(url.replace('http', 'ws'), ['porthole', secret], { headers })
  const waiting = new Map()
  socket.on('message', data => {
    const message = JSON.parse(data)
    waiting.get(message.id)?.(message)
    waiting.delete(message.id)
  })
  await once(socket, 'open')
  let lastId = 0
  return Object.assign(socket.on('error', () => {}), {
    closed: new Promise(resolve => socket.on('close', resolve)),
    /** `params` is a value, or JSON text. */
    ask: (method, params = {}) => new Promise(resolve => {
      waiting.set(++lastId, resolve)
      socket.send(rpc(lastId, method, params))
    }),
    [Symbol.dispose]: () => socket.terminate(),
  })
}

const json = value => (typeof value === 'string' ? value : JSON.stringify(value))
export const rpc = (id, method, params) => `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${json(params)}}`

export const openPage = serve => openSocket(`${serve.url}/api/socket`, serve.token)

/** Runs a tool as the user, and opens its View. */
export async function openView(serve, tool = 'mcp__probe__show', args) {
  const { meta } = await serve.post('tools/run', { session: 's', tool, arguments: args })
  return (await serve.post('view/open', { call: { session: 's', meta, logged: true } })).opened
}

export const ticketOf = async (serve, { handle }) => (await serve.post('view/ready', { handle })).ticket

export async function openLane(serve, view, ticket) {
  return openSocket(`${serve.url}/lane`, ticket ?? await ticketOf(serve, view), { host: new URL(view.origin).host, origin: view.origin })
}

/** For each way in, what makes `send(method, params)` for a View, which gives `{ result }` or `{ error }`. */
export const WAYS = {
  async POST(serve, { handle }) {
    let lastId = 0
    return async (method, params) => {
      const answer = JSON.parse((await rawPost(serve, 'view/send', `{"handle":"${handle}","message":${rpc(++lastId, method, params)}}`)).body)
      return answer.done?.reply ?? answer
    }
  },
  async WebSocket(serve, { handle }) {
    const page = await openPage(serve)
    let lastId = 0
    return async (method, params) => {
      const answer = await page.ask('view/send', `{"handle":"${handle}","message":${rpc(++lastId, method, params)}}`)
      return answer.result?.done?.reply ?? answer
    }
  },
  lane: async (serve, view) => (await openLane(serve, view)).ask,
}

export const closeOf = socket => within(PATIENCE_MS, socket.closed)
