// A web server on loopback for Views to reach, or not.
import { createServer } from 'node:http'
import { WebSocketServer } from 'ws'
import { listen } from '../../lib/ports.mjs'

const SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'
const FILES = { '/script': ['text/javascript', ''], '/style': ['text/css', ''], '/image': ['image/svg+xml', SVG] }

/** `hits` has the path of every request. */
export async function startSite() {
  const hits = []
  const server = createServer(({ url }, response) => {
    hits.push(url)
    const [type, body] = FILES[url] ?? ['text/html', '<p>A page']
    response.writeHead(200, { 'content-type': type, 'access-control-allow-origin': '*', 'cache-control': 'no-store' }).end(body)
  }).unref()
  new WebSocketServer({ server }).on('connection', socket => (hits.push('/socket'), socket.close()))
  return { origin: `http://127.0.0.1:${await listen(server)}`, hits }
}
