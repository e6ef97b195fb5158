// Loopback ports, and TCP forwards between them.
import { randomInt } from 'node:crypto'
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { connect, createServer } from 'node:net'

// Below the ranges that Porthole and the system pick from, so neither takes one between two uses.
const [LOWEST, HIGHEST] = [11_000, 20_000]

const succeeds = promise => promise.then(() => true, () => false)

/** A port that is free now, and that no other test process gets while this one runs. */
export async function freePort() {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(LOWEST, HIGHEST)
    // The UDP port of the same number is the reservation; it ends with this process.
    const claim = createSocket('udp4').unref().bind(port, '127.0.0.1')
    if (!(await succeeds(once(claim, 'listening')))) continue
    const trial = createServer().listen(port, '127.0.0.1')
    if (!(await succeeds(once(trial, 'listening')))) continue
    await once(trial.close(), 'close')
    return port
  }
  throw new Error(`no free port in ${LOWEST}-${HIGHEST}`)
}

/** Makes a Node server listen on loopback, and gives its port. */
export async function listen(server, port = 0) {
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return server.address().port
}

/** Forwards a new port to `target`, as `ssh -L` does. `cut()` drops the open connections, and `sent()` is all that clients have sent. */
export async function forward(target, { port, host = '127.0.0.1' } = {}) {
  const sockets = new Set()
  const chunks = []
  const server = createServer({ noDelay: true }, near => {
    const far = connect({ port: target, host: '127.0.0.1', noDelay: true })
    near.on('data', chunk => chunks.push(chunk))
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from)
      from.on('error', () => to.destroy()).on('close', () => sockets.delete(from)).pipe(to)
    }
  })
  await once(server.listen(port ?? await freePort(), host), 'listening')
  const cut = () => sockets.forEach(socket => socket.destroy())
  const close = () => (server.close(), cut())
  return { port: server.address().port, cut, close, sent: () => Buffer.concat(chunks).toString('latin1'), [Symbol.dispose]: close }
}
