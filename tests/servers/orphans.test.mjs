// No server, and nothing that a server started, outlives Porthole.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { argv, descendants, isAlive, killAll } from '../lib/processes.mjs'
import { until } from '../lib/wait.mjs'
import { drive, scripted } from './support/driver.mjs'

/** As `npx` does, a shell stays between Porthole and the server. */
const launched = row => ({ ...row, command: 'sh', args: ['-c', '"$@"; true', 'sh', row.command, ...row.args] })
const isWatchdog = pid => argv(pid).includes('porthole-watchdog')

/** Starts a grandchild that ignores SIGTERM and end of input, and a server that never finishes its handshake. */
async function startStubborn(t) {
  const client = drive({ servers: [launched(scripted('nested', { stubborn: true })), launched(scripted('mute', { start: 'hang', stubborn: true }))] })
  t.after(client.close)
  await client.reaches('nested', 'Ready')
  const started = await until('five processes', () => descendants(client.pid).length === 5 && descendants(client.pid))
  t.after(() => killAll(started.filter(isAlive)))
  return { client, started }
}

const allEnd = pids => until('every process to end', () => !pids.some(isAlive))

for (const signal of ['SIGKILL', 'SIGTERM', 'SIGINT']) {
  test(`nothing outlives a ${signal} of Porthole`, async t => {
    const { client, started } = await startStubborn(t)
    process.kill(client.pid, signal)
    await allEnd(started)
  })
}

test('nothing outlives an orderly end', async t => {
  const { client, started } = await startStubborn(t)
  await client.close()
  await allEnd(started)
})

test('a launcher that dies takes its children along', async t => {
  const { client } = await startStubborn(t)
  const { pid } = await client.call('nested', 'do', { describe: true })
  const launcher = descendants(client.pid).find(parent => descendants(parent).includes(pid))
  const interrupted = assert.rejects(client.call('nested', 'do', { hang: true }), /process ended \(signal: 9/)
  await client.call('nested', 'do')
  process.kill(launcher, 'SIGKILL')
  await interrupted
  await allEnd([pid])
})

test('a watchdog that is killed is replaced', async t => {
  const { client, started } = await startStubborn(t)
  const first = started.find(isWatchdog)
  process.kill(first, 'SIGKILL')
  await until('a new watchdog', () => descendants(client.pid).some(pid => pid !== first && isWatchdog(pid)))
  // The new one has been told the groups by the time Porthole answers again.
  await client.call('nested', 'do')
  process.kill(client.pid, 'SIGKILL')
  await allEnd(started)
})
