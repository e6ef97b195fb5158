// Runs the porthole and dsh commands to their end.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { PORTHOLE, TOOL_PATH, findTool, scratch } from './paths.mjs'
import { killAtExit } from './processes.mjs'

/** Gives `{ code, stdout, stderr }`. `home` is DSH_HOME, a new empty folder by default. */
export async function run(command, args, { home = scratch('home'), env, input = '', cwd, timeout = 120_000 } = {}) {
  const child = killAtExit(spawn(command, args, {
    cwd, timeout, env: { ...process.env, PATH: TOOL_PATH, DSH_HOME: home, DSH_TELEMETRY_DISABLED: '1', ...env },
  }))
  child.stdin.on('error', () => {}).end(input) // the command may exit without reading
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')])
  return { code, stdout, stderr }
}

export const porthole = (args, options) => run(PORTHOLE, args, options)
export const dshPlugin = (args, options) => run(findTool('dsh'), ['plugin', '--profile', 'web', ...args], options)

/** The standard output of a command that must succeed. */
export async function outputOf(running) {
  const { code, stdout, stderr } = await running
  if (code !== 0) throw new Error(`exit code ${code}: ${stdout}${stderr}`)
  return stdout
}
