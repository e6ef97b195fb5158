// What is left when the binary, the disk or dsh fails.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { test } from 'node:test'
import { startDsh } from '../lib/dsh.mjs'
import { call } from '../lib/model.mjs'
import { scratch } from '../lib/paths.mjs'
import { descendants, isAlive, killAll } from '../lib/processes.mjs'
import { shared } from '../lib/stage.mjs'
import { sleep, until } from '../lib/wait.mjs'
import { isProbeServer, probeLog, probeServer } from '../probe/config.mjs'
import { binaryOf, boot, openPage, reports, warden } from './support.mjs'

const received = `${scratch('faults')}/probe.log`
const log = warden()
const options = { servers: [probeServer('probe', `--log=${received}`, '--stubborn')], rows: [log.row] }
const dsh = await startDsh(options)
const { model } = dsh
shared(dsh)

const reached = tag => probeLog(received).filter(({ params }) => params?.arguments?.tag === tag)
const results = session => log.events(session, 'tool/result').map(({ data }) => data)

async function assertAllEnd(pids) {
  try {
    await until('every process to end', () => !pids.some(isAlive))
  } finally {
    killAll(pids)
  }
}

test('a call fails once when the binary is killed, and the next one works', async () => {
  const session = await dsh.newSession()
  const tools = model.toolNames()
  await dsh.send(session, call('probe', 'show', { tag: 'interrupted', hang: true }))
  await until('the call', () => reached('interrupted').length)
  const binary = await binaryOf(dsh)
  const started = descendants(binary)
  assert.ok(started.some(isProbeServer))
  process.kill(binary, 'SIGKILL')
  await dsh.idle(session)
  assert.ok(model.lastToolResult().isError)
  assert.match(model.lastToolResult().text, /Porthole stopped during the call: the binary was killed by SIGKILL/)
  assert.deepEqual(model.toolNames(), tools)

  await dsh.say(session, call('probe', 'show', { tag: 'next' }))
  assert.equal(model.lastToolResult().text, 'done next')
  assert.equal(reached('interrupted').length, 1)
  assert.deepEqual(log.events(session, 'developer/message'), [], 'dsh logged no change of tools')
  assert.equal(reports(dsh, /killed by SIGKILL/).length, 1)
  await assertAllEnd(started)
})

test('killed at any moment, the store has every result that dsh was told of', async () => {
  const session = await dsh.newSession()
  const CALLS = 12
  for (let round = 0; round < 4; round++) {
    const tags = Array.from({ length: CALLS }, (_, index) => `${round}.${index}`)
    const binary = await binaryOf(dsh)
    await dsh.send(session, tags.map(tag => call('probe', 'show', { tag, bytes: 200_000 })).join('\n'))
    await until('some calls', () => reached(tags[1 + round]).length, { every: 1 })
    await sleep(round * 3) // varies the moment; any moment must do
    process.kill(binary, 'SIGKILL')
    await dsh.idle(session)
    await until('the next run', async () => !isAlive(binary) && (await boot(dsh)).ok)
    for (const tag of tags) assert.ok(reached(tag).length <= 1, `${tag} ran once at most`)
  }
  const told = results(session).filter(({ meta }) => meta?.ref)
  assert.equal(results(session).length, 4 * CALLS)
  assert.ok(told.length >= 4 * (CALLS - 1), 'each kill cost one call at most')
  const page = await openPage(dsh)
  for (const result of told) {
    const { structuredContent } = await page.storedResult(session, result)
    assert.deepEqual([`done ${structuredContent.tag}`, structuredContent.pad.length], [result.message.content[0].text, 200_000])
  }
})

test('when nothing can be written, the model gets the text and the user an error', async () => {
  const session = await dsh.newSession()
  await dsh.say(session, call('probe', 'show', { tag: 'before' }))
  const binary = await binaryOf(dsh)
  const limitFiles = bytes => execFileSync('prlimit', [`--pid=${binary}`, `--fsize=${bytes}:`])
  limitFiles(0)
  await dsh.say(session, call('probe', 'show', { tag: 'full' }))
  assert.match(model.lastToolResult().text, /^done full/)
  assert.equal(results(session).at(-1).meta.ref, undefined)
  await until('the error', () => reports(dsh, /store|saved/).length)

  limitFiles('unlimited')
  await dsh.say(session, call('probe', 'show', { tag: 'after' }))
  const page = await openPage(dsh)
  const [before, , after] = results(session)
  assert.equal((await page.storedResult(session, before)).structuredContent.tag, 'before')
  assert.equal((await page.storedResult(session, after)).structuredContent.tag, 'after')
  assert.ok(isAlive(binary))
})

test('a second dsh shares the home, and each can read what the other stored', async t => {
  const other = await startDsh({ ...options, install: false, home: dsh.home, expect: [] })
  t.after(() => other.close())
  assert.ok(await other.seesTools(['probe']))
  const both = await Promise.all([dsh, other].map(async each => ({ each, session: await each.newSession() })))
  const prompt = port => [1, 2, 3, 4, 5].map(index => call('probe', 'show', { tag: `${port}.${index}` })).join('\n')
  await Promise.all(both.map(({ each, session }) => each.say(session, prompt(each.port))))
  for (const [{ each: writer, session }, { each: reader }] of [both, both.toReversed()]) {
    const page = await openPage(reader)
    const stored = await Promise.all(results(session).map(result => page.storedResult(session, result)))
    assert.deepEqual(stored.map(result => result.structuredContent.tag), [1, 2, 3, 4, 5].map(index => `${writer.port}.${index}`))
  }

  const started = descendants(other.pid)
  assert.ok(started.some(isProbeServer))
  await other.signal('SIGTERM')
  await assertAllEnd(started)
  assert.deepEqual(reports(other, /starting it again/), [])
})

test('nothing outlives a dsh that is killed', async () => {
  const started = descendants(dsh.pid)
  assert.ok(started.some(isProbeServer))
  await dsh.signal('SIGKILL')
  await assertAllEnd(started)
})
