// What each leg of a View's round trip costs on this machine with no dsh and no plugin.
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { WebSocketServer } from 'ws'
import { listen } from '../lib/ports.mjs'
import { connect } from '../lib/stdio-client.mjs'
import { awaitView } from '../lib/views.mjs'
import { probeServer } from '../probe/config.mjs'
import { loadFigures } from './support/figures.mjs'
import { PAYLOADS, ROUND_MS, digest, load } from './support/load.mjs'
import { withQuietBrowser } from './support/quiet-browser.mjs'

const CALLER = `
  const pending = new Map(); let next = 0
  const ask = (send, bytes) => new Promise(resolve => { pending.set(++next, resolve); send({ id: next, bytes }) })
  const answer = ({ id }) => { pending.get(id)(); pending.delete(id) }`

// The page holds a proxy frame, which holds a View. The proxy relays to the page or to its own socket.
const html = ({ pathname, search, searchParams }) => ({
  '/': `<iframe src="${searchParams.get('proxy')}/proxy${search}"></iframe><script>${CALLER}
    onmessage = ({ source, data }) => source.postMessage({ id: data.id, pad: 'x'.repeat(data.bytes) }, '*')
    const socket = new WebSocket('ws://' + location.host)
    socket.onmessage = ({ data }) => answer(JSON.parse(data))
    window.bySocket = bytes => ask(message => socket.send(JSON.stringify(message)), bytes)
    window.byFetch = bytes => fetch('/echo', { method: 'POST', body: JSON.stringify({ bytes }) }).then(r => r.json())</script>`,
  '/proxy': `<iframe src="${searchParams.get('view')}/view"></iframe><script>
    const socket = new WebSocket('ws://' + location.host)
    socket.onmessage = ({ data }) => frames[0].postMessage(JSON.parse(data), '*')
    onmessage = ({ source, data }) =>
      data.direct ? socket.send(JSON.stringify(data)) : (source === parent ? frames[0] : parent).postMessage(data, '*')</script>`,
  '/view': `<script>${CALLER}
    onmessage = ({ data }) => answer(data)
    window.byMessage = (bytes, direct) => ask(message => parent.postMessage({ ...message, direct }, '*'), bytes)</script>`,
})[pathname]

function reply(request) {
  const { id, bytes } = JSON.parse(request)
  return JSON.stringify({ id, pad: 'x'.repeat(bytes) })
}

async function handle(req, res) {
  const url = new URL(req.url, 'http://localhost')
  if (url.pathname === '/echo') return res.end(reply(await text(req)))
  res.writeHead(200, { 'content-type': 'text/html' }).end(html(url))
}

const inPage = tab => tab.mainFrame()
const inView = tab => awaitView(tab, () => 'byMessage' in window)

// Name, host of the proxy, host of the View, where the loop runs, and its call. Another host name is another process.
const LEGS = [
  ['View to page, same process', '127.0.0.1', '127.0.0.1', inView, 'byMessage(BYTES)'],
  ['View to page, own process', 'a.localhost', 'a.localhost', inView, 'byMessage(BYTES)'],
  ['View to proxy socket, 1 process', 'a.localhost', 'a.localhost', inView, 'byMessage(BYTES, true)'],
  ['View to proxy socket, 2 processes', 'a.localhost', 'b.localhost', inView, 'byMessage(BYTES, true)'],
  ['page fetch', '127.0.0.1', '127.0.0.1', inPage, 'byFetch(BYTES)'],
  ['page WebSocket', '127.0.0.1', '127.0.0.1', inPage, 'bySocket(BYTES)'],
]

export default async function floors() {
  const figures = []
  async function eachPayload(leg, measure) {
    for (const [size, bytes] of Object.entries(PAYLOADS)) figures.push(...loadFigures(`floor, ${leg}, ${size}`, await measure(bytes)))
  }

  const servers = [createServer(handle), createServer(handle)]
  const [port, framePort] = await Promise.all(servers.map(server => listen(server)))
  for (const server of servers) {
    new WebSocketServer({ server }).on('connection', socket => socket.on('error', () => {}).on('message', data => socket.send(reply(data))))
  }
  await withQuietBrowser(async quiet => {
    for (const [leg, proxy, view, pick, task] of LEGS) {
      await quiet.page.goto(`http://127.0.0.1:${port}/?proxy=http://${proxy}:${framePort}&view=http://${view}:${framePort}`)
      await eachPayload(leg, bytes => quiet.load(pick, `() => ${task.replace('BYTES', bytes)}`))
    }
  }).finally(() => servers.forEach(server => server.close()))

  const client = await connect(probeServer())
  await eachPayload('stdio', async bytes => digest(await load(() => client.request('tools/call', { name: 'echo', arguments: { bytes } }), ROUND_MS)))
    .finally(client.close)
  return figures
}
