// Porthole's MCP client alone, through `porthole drive`.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { PORTHOLE, scratch } from '../../lib/paths.mjs'
import { killAtExit } from '../../lib/processes.mjs'
import { until } from '../../lib/wait.mjs'

/** The row of a stdio server that is a script in this folder. */
export const script = (serverName, file, ...flags) =>
  ({ serverName, command: process.execPath, args: [join(import.meta.dirname, file), ...flags] })

/** A server that does as each call tells it; see scripted.mjs. */
export const scripted = (serverName, options = {}) => script(serverName, 'scripted-stdio.mjs', JSON.stringify(options))

export const textOf = result => result.content[0].text

/** Starts the client with a config row. `launcher` is a command to run it under. */
export function drive(row, { home = scratch('home'), env, launcher = [] } = {}) {
  const config = join(scratch('config'), 'servers.json')
  writeFileSync(config, JSON.stringify(row))
  const [command, ...args] = [...launcher, PORTHOLE, 'drive', '--config', config]
  const child = killAtExit(spawn(command, args, { env: { ...process.env, DSH_HOME: home, ...env } }))
  const exited = once(child, 'close')
  const pending = new Map()
  let nextId = 0

  /** Sends an order whose params are JSON text. The promise has the order's `id`, its `progress`, and `cancel()`. */
  function sendText(order, params = 'null') {
    const id = ++nextId
    const { promise, resolve, reject } = Promise.withResolvers()
    const progress = []
    pending.set(id, { resolve, reject, progress })
    child.stdin.write(`${JSON.stringify({ id, ...order }).slice(0, -1)},"params":${params}}\n`)
    return Object.assign(promise, { id, progress, cancel: () => (pending.delete(id), send({ op: 'cancel', target: String(id) })) })
  }
  const send = (order, params) => sendText(order, JSON.stringify(params))

  const client = {
    pid: child.pid, home, exited, send, sendText,
    catalog: {}, questions: [], events: [], stderr: '',
    /** The last answer as it was written. */
    lastLine: '',
    /** Answers to orders that were already answered or cancelled. */
    strays: 0,
    request: (server, method, params, session) => send({ op: 'request', server, target: method, session }, params),
    call: (server, name, args = {}, session = undefined) => client.request(server, 'tools/call', { name, arguments: args }, session),
    answer: (question, result) => send({ op: 'answer', target: question.id }, result),
    log: server => send({ op: 'log', server }),
    /** The server's entry, once its state starts with `state`. */
    reaches: (server, state) =>
      until(`${server} to be ${state}`, () => client.catalog[server]?.state.startsWith(state) && client.catalog[server], { every: 10 })
        .catch(error => Promise.reject(new Error(`${error.message}; it is ${client.catalog[server]?.state}`))),
    nextQuestion: () => until('a question', () => client.questions[0], { every: 10 }),
    toolNames: server => client.catalog[server].tools.map(tool => tool.name),
    async close() {
      child.stdin.end()
      await exited
    },
    [Symbol.asyncDispose]: () => client.close(),
  }

  child.stdin.on('error', () => {}) // it may have been killed
  child.stderr.on('data', text => (client.stderr += text))
  void exited.then(() => pending.forEach(({ reject }) => reject(new Error(`porthole exited: ${client.stderr}`))))
  createInterface({ input: child.stdout }).on('line', line => {
    const { id, result, error, rpc, of, progress, event, ...state } = JSON.parse(line)
    Object.assign(client, state)
    if (event) client.events.push(event)
    if (progress) pending.get(of)?.progress.push(progress)
    if (!id) return
    client.lastLine = line
    const order = pending.get(id)
    if (!pending.delete(id)) client.strays++
    else if (error) order.reject(Object.assign(new Error(error), { rpc }))
    else order.resolve(result)
  })
  return client
}
