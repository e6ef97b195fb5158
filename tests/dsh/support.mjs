// What the tests of the link to dsh share.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { after } from 'node:test'
import WebSocket from 'ws'
import { scratch } from '../lib/paths.mjs'
import { argv, descendants, isAlive } from '../lib/processes.mjs'
import { PATIENCE_MS, until, within } from '../lib/wait.mjs'

export const guideServer = (serverName, ...flags) =>
  ({ serverName, transport: 'stdio', command: process.execPath, args: [join(import.meta.dirname, 'guide.mjs'), ...flags] })

/** The row of warden.mjs, and the session log that it copies. */
export function warden() {
  const file = join(scratch('warden'), 'events.jsonl')
  const lines = () => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [])
  return {
    row: { insert: [{ id: 'warden', name: join(import.meta.dirname, 'warden.mjs'), config: { file } }] },
    events: (session, type) => lines().map(line => JSON.parse(line)).filter(event => event.session === session && event.type === type),
  }
}

/** The process id of the binary that this dsh runs. */
export const binaryOf = dsh => until('the binary', () =>
  descendants(dsh.pid).find(pid => isAlive(pid) && argv(pid)[0].endsWith('bin/porthole') && argv(pid)[1] === 'dsh'))

/** The lines of dsh's output that are ours and match. */
export const reports = (dsh, pattern) => dsh.log.split('\n').filter(line => line.startsWith('porthole: ') && pattern.test(line))

/** The system prompt of the model's last step. dsh sends changes to it as messages. */
export function systemPrompt({ steps }) {
  const { system, messages } = steps.at(-1).body
  return JSON.stringify([system, messages.filter(message => message.role === 'system')])
}

/** What the page does first. */
export const boot = (dsh, headers) => fetch(`${dsh.origin}/api/porthole/boot`, {
  method: 'POST', headers: { cookie: dsh.cookie, origin: dsh.origin, connection: 'close', ...headers },
})

/** A page's connection to the API, without a browser. It closes after the running test. */
export async function openPage(dsh) {
  const { url, token } = await (await boot(dsh)).json()
  const socket = new WebSocket(`${url.replace('http', 'ws')}/api/socket`, ['porthole', token]).on('error', () => {})
  after(() => socket.terminate())
  const messages = []
  const waiting = []
  socket.on('message', data => {
    const message = JSON.parse(data)
    if (message.method) messages.push(message.params)
    else waiting[message.id](message)
  })
  await once(socket, 'open')

  async function request(method, params) {
    const { result, error } = await within(PATIENCE_MS, new Promise(resolve => {
      socket.send(JSON.stringify({ id: waiting.push(resolve) - 1, method, params }))
    }))
    if (error) throw new Error(`${method}: ${error.message}`)
    return result
  }

  async function openView(call) {
    const { opened } = await request('view/open', { call })
    const { handle } = opened
    const post = message => request('view/send', { handle, message: { jsonrpc: '2.0', ...message }, answer: 'allow' })
    return {
      ...opened,
      post,
      operate: (name, params) => request(`view/${name}`, { handle, ...params }),
      /** The host's first request to the View with this method. */
      asked: method => until(method, () => messages.find(push => push.handle === handle && push.message?.method === method)?.message),
      /** A request of the View's, to which the user consents. */
      async ask(method, params) {
        const { reply } = (await post({ id: waiting.length, method, params })).done
        if (reply.error) throw new Error(reply.error.message)
        return reply.result
      },
    }
  }

  return {
    messages,
    request,
    openView,
    /** The whole result to which the `data` of a tool/result event refers. */
    async storedResult(session, { meta }) {
      const view = await openView({ session, meta, logged: true })
      const outcome = await view.operate('outcome')
      await view.operate('close')
      assert.ok(outcome.result, JSON.stringify(outcome))
      return outcome.result
    },
  }
}
