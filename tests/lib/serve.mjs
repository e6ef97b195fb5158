// Runs `porthole serve`, and calls its API with plain POSTs.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { PORTHOLE, scratch } from './paths.mjs'
import { killAtExit } from './processes.mjs'
import { PATIENCE_MS, within } from './wait.mjs'

/** `config` has the other fields of the row, `args` more arguments, and `home` is DSH_HOME. */
export async function startServe({ servers = [], config, args = [], home = scratch('home') } = {}) {
  const file = join(scratch('config'), 'row.json')
  writeFileSync(file, JSON.stringify({ servers, ...config }))
  const child = killAtExit(spawn(PORTHOLE, ['serve', '--config', file, ...args], {
    env: { ...process.env, DSH_HOME: home }, stdio: ['ignore', 'pipe', 'pipe'],
  }))
  const closed = once(child, 'close')
  const serve = {
    home, pid: child.pid, log: '',

    /** Gives the operation's answer. An error has the HTTP status as `cause`. */
    async post(operation, params = {}) {
      const response = await fetch(`${serve.url}/api/${operation}`, {
        method: 'POST',
        headers: { authorization: `Bearer ${serve.token}`, 'content-type': 'application/json' },
        body: JSON.stringify(params),
        signal: AbortSignal.timeout(PATIENCE_MS),
      })
      if (!response.ok) throw new Error(`${operation}: ${await response.text()}`, { cause: response.status })
      return response.json()
    },

    close: () => (child.kill('SIGINT'), closed),
    [Symbol.asyncDispose]: () => serve.close(),
  }
  child.stderr.on('data', data => (serve.log += data))
  const [line] = await within(PATIENCE_MS, Promise.race([
    once(createInterface({ input: child.stdout }), 'line'),
    closed.then(() => Promise.reject(new Error(`porthole serve exited: ${serve.log}`))),
  ]))
  return Object.assign(serve, JSON.parse(line))
}
