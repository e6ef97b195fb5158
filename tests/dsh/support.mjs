// What the tests of the link to dsh share.
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { scratch } from '../lib/paths.mjs'
import { argv, descendants, isAlive } from '../lib/processes.mjs'
import { until } from '../lib/wait.mjs'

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
