// The config entry for a probe server, and ways to reach its process. See server.mjs for the flags.
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { argv, descendants } from '../lib/processes.mjs'

const SERVER = join(import.meta.dirname, 'server.mjs')

export const probeServer = (serverName = 'probe', ...flags) =>
  ({ serverName, transport: 'stdio', command: process.execPath, args: [SERVER, ...flags] })

export const isProbeServer = pid => argv(pid)[1] === SERVER

/** The messages that a server started with `--log=<file>` has received. */
export const probeLog = file => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1).map(line => JSON.parse(line)) : [])

/** Makes the only probe server below a process add the App tool `added<n>` (n from 0) and send tools/list_changed. */
export function addTool({ pid }) {
  const server = descendants(pid).find(isProbeServer)
  if (!server) throw new Error('the probe server is not running')
  process.kill(server, 'SIGUSR2')
}
