// The config entry for a probe server, and ways to reach its process. See server.mjs for the flags.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { freePort } from '../lib/ports.mjs'
import { argv, descendants, killAtExit } from '../lib/processes.mjs'

const SERVER = join(import.meta.dirname, 'server.mjs')

export const probeServer = (serverName = 'probe', ...flags) =>
  ({ serverName, transport: 'stdio', command: process.execPath, args: [SERVER, ...flags] })

/** Starts a probe server on Streamable HTTP. `entry` is its config entry. */
export async function startHttpProbe(serverName = 'probe', ...flags) {
  const port = await freePort()
  const child = killAtExit(spawn(process.execPath, [SERVER, `--http=${port}`, ...flags], { stdio: ['pipe', 'pipe', 'inherit'] }))
  await once(child.stdout, 'data')
  const close = () => child.kill()
  return { entry: { serverName, transport: 'streamable-http', url: `http://127.0.0.1:${port}/mcp` }, close, [Symbol.dispose]: close }
}

export const isProbeServer = pid => argv(pid)[1] === SERVER

/** The messages that a server started with `--log=<file>` has received. */
export const probeLog = file => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1).map(line => JSON.parse(line)) : [])

/** Makes the only probe server below a process add the App tool `added<n>` (n from 0) and send tools/list_changed. */
export function addTool({ pid }) {
  const server = descendants(pid).find(isProbeServer)
  if (!server) throw new Error('the probe server is not running')
  process.kill(server, 'SIGUSR2')
}
