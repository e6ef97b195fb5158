// Servers that fail to start, crash, hang, flood or go away.
import assert from 'node:assert/strict'
import { mkdirSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { scratch } from '../lib/paths.mjs'
import { freePort } from '../lib/ports.mjs'
import { argv, descendants, ownMb } from '../lib/processes.mjs'
import { until } from '../lib/wait.mjs'
import { drive, scripted, textOf } from './support/driver.mjs'
import { scriptedHttp, serve } from './support/http.mjs'

const works = async (client, server) => assert.equal(textOf(await client.call(server, 'do')), 'done')
const worksAgain = (client, server) => until(`${server} to answer`, () => client.call(server, 'do').catch(() => false))
const callsSeen = async (client, server, tag) => (await client.call(server, 'seen')).seen.filter(m => m.params?.arguments?.tag === tag)

test('a server that cannot start says why, and costs only itself', async () => {
  await using website = await serve((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<p>Hello'))
  await using missing = await serve((_, response) => response.writeHead(404).end('<p>Not here'))
  const cases = {
    exits: [scripted('', { start: 'exit' }), /process ended \(exit status: 1\).*the database is missing/],
    command: [{ command: 'no-such-command' }, /command \\"no-such-command\\" was not found/],
    folder: [{ ...scripted(''), cwd: '/no/such/folder' }, /cwd \/no\/such\/folder is not a folder/],
    variable: [{ ...scripted(''), env: { A: '${NO_SUCH_VARIABLE}' } }, /env.A refers to \$\{NO_SUCH_VARIABLE\}/],
    closed: [{ url: `http://127.0.0.1:${await freePort()}/mcp` }, /cannot be reached: Connection refused/],
    website: [{ url: website.url }, /not an MCP message/],
    missing: [{ url: missing.url }, /HTTP 404 Not Found"/],
  }
  const bad = Object.entries(cases).map(([serverName, [row]]) => ({ ...row, serverName }))
  await using client = drive({ servers: [...bad, { ...scripted('hangs', { start: 'hang' }), toolCallTimeoutMs: 200 }, scripted('good')] })
  for (const [name, [, cause]] of Object.entries(cases)) assert.match((await client.reaches(name, 'Failed')).state, cause)
  await assert.rejects(client.call('exits', 'do'), { message: 'MCP server "exits": its process ended (exit status: 1)' })
  await assert.rejects(client.call('hangs', 'do'), /timed out after 200ms while connecting/)
  await works(client, 'good')
})

test('a failed server comes back by itself once its fault is gone', async () => {
  const cwd = join(scratch(), 'later')
  await using client = drive({ servers: [{ ...scripted('s'), cwd }] })
  await client.reaches('s', 'Failed')
  mkdirSync(cwd)
  await client.reaches('s', 'Ready')
})

test('a crash fails each running call once, and the very next call works', async () => {
  await using client = drive({ servers: [scripted('s')] })
  for (let crash = 1; crash <= 3; crash++) {
    const interrupted = [client.call('s', 'do', { hang: true, tag: 'once' })]
    await until('the call', async () => (await callsSeen(client, 's', 'once')).length)
    interrupted.push(client.call('s', 'do', { exit: 7 }))
    await Promise.all(interrupted.map(call => assert.rejects(call, /"s": its process ended \(exit status: 7\)/)))
    assert.deepEqual(client.toolNames('s'), ['do', 'seen'])
    assert.deepEqual(await callsSeen(client, 's', 'once'), [])
    await until('the new generation', () => client.catalog.s.generation === crash + 1)
  }
  assert.equal(descendants(client.pid).filter(pid => argv(pid)[0] === process.execPath).length, 1)
  assert.equal(client.strays, 0)
})

test('a silent call times out and is cancelled, but progress and questions stop the clock', async () => {
  await using client = drive({ servers: [scripted('s')] })
  await client.reaches('s', 'Ready')
  const setTimeoutMs = toolCallTimeoutMs => client.send({ op: 'configure' }, { toolCallTimeoutMs, servers: [scripted('s')] })
  await setTimeoutMs(3000)
  const ask = { method: 'elicitation/create', params: { message: '?', requestedSchema: {} } }
  await using other = drive({ servers: [scripted('s')] })
  await other.reaches('s', 'Ready')
  await other.send({ op: 'configure' }, { toolCallTimeoutMs: 3000, servers: [scripted('s')] })
  const asking = other.call('s', 'do', { ask })
  const question = await other.nextQuestion()

  await Promise.all([
    assert.rejects(client.call('s', 'do', { hang: true }), /"s": timed out after 3s without an answer/),
    client.call('s', 'do', { ticks: 35, everyMs: 100 }),
  ])
  await other.answer(question, { action: 'cancel' })
  assert.deepEqual((await asking).answer, { action: 'cancel' })
  await until('the cancellation', async () => (await client.call('s', 'seen')).seen.some(m => m.method === 'notifications/cancelled'))
})

for (const lost of [404, 400]) {
  test(`an HTTP server that forgets its sessions and answers ${lost} is connected again`, async () => {
    await using http = await scriptedHttp({ lost })
    await using client = drive({ servers: [{ serverName: 's', url: http.url }] })
    await client.send({ op: 'subscribe', server: 's', target: 'a://b' })
    http.sessions.clear()
    const first = client.call('s', 'do', { tag: 'first' })
    await (lost === 404 ? first : assert.rejects(first, /HTTP 400 Bad Request: no such session/))
    await until('a new generation', () => client.catalog.s.generation === 2)
    assert.equal((await callsSeen(client, 's', 'first')).length, lost === 404 ? 1 : 0)
    await until('the renewed subscription', async () => (await client.call('s', 'seen')).seen.filter(m => m.method === 'resources/subscribe').length === 2)
  })
}

test('an HTTP server that goes away fails its calls once, and works when it is back', async () => {
  await using http = await scriptedHttp()
  await using client = drive({ servers: [{ serverName: 's', url: http.url }] })
  const interrupted = assert.rejects(client.call('s', 'do', { hang: true, tag: 'once' }), /"s": .*(connection|reached)/)
  await until('the call', async () => (await callsSeen(client, 's', 'once')).length)
  await http.stop()
  await interrupted
  assert.match((await client.reaches('s', 'Failed')).state, /cannot be reached/)
  await http.start()
  await worksAgain(client, 's')
  assert.equal((await callsSeen(client, 's', 'once')).length, 1)
})

test('one HTTP failure does not end the other calls', async () => {
  let isOverloaded = false
  const guard = ({ method }, response) => method === 'POST' && isOverloaded && (isOverloaded = false, response.writeHead(503).end('busy'))
  await using http = await scriptedHttp({ guard })
  await using client = drive({ servers: [{ serverName: 's', url: http.url }] })
  const bystander = client.call('s', 'do', { hang: true, tag: 'by' })
  await until('the call', async () => (await callsSeen(client, 's', 'by')).length)
  isOverloaded = true
  await assert.rejects(client.call('s', 'do'), /HTTP 503 Service Unavailable: busy/)
  await until('the health check', async () => (await client.call('s', 'seen')).seen.some(m => m.method === 'ping'))
  assert.deepEqual([await Promise.race([bystander, 'waiting']), client.catalog.s.generation], ['waiting', 1])
  await bystander.cancel()
})

test('floods and a server that never reads are bounded, under a memory cap', async () => {
  const line = message => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`
  const questions = Array.from({ length: 200 }, (_, id) => line({ id, method: 'elicitation/create', params: { message: '?', requestedSchema: {} } }))
  const floods = {
    noise: { flood: `${'noise '.repeat(200)}\n` },
    stderr: { flood: `${'noise '.repeat(200)}\n`, floodStream: 'stderr' },
    endless: { flood: 'no line break ' },
    changes: { flood: line({ method: 'notifications/tools/list_changed' }) },
    questions: { flood: questions.join('') },
  }
  const servers = [...Object.keys(floods), 'deaf', 'good'].map(name => scripted(name))
  // Only Porthole itself is capped: each server lifts the soft limit again.
  const uncapped = row => ({ ...row, command: 'sh', args: ['-c', 'ulimit -S -d "$(ulimit -H -d)"; exec "$@"', 'sh', row.command, ...row.args] })
  const launcher = ['sh', '-c', 'ulimit -S -d 262144; exec "$@"', 'sh']
  await using client = drive({ maxBodyBytes: 2 ** 21, servers: servers.map(uncapped) }, { launcher })
  for (const [name, args] of Object.entries(floods)) client.call(name, 'do', args).catch(() => {})

  await client.call('deaf', 'do', { deaf: true })
  const unread = Array.from({ length: 24 }, () => client.call('deaf', 'do', { tag: 'x'.repeat(2 ** 20) }))
  await assert.rejects(Promise.race(unread), /"deaf": it has stopped reading its input/)
  await Promise.all(unread.map(call => (call.catch(() => {}), call.cancel())))

  const logs = join(client.home, 'porthole/logs')
  await until('both logs to roll over', () => ['noise', 'stderr'].every(name => readdirSync(logs).includes(`server-${name}.log.1`)))
  await until('the questions', () => client.questions.length === 16)
  for (let call = 0; call < 50; call++) await works(client, 'good')
  assert.equal(client.questions.length, 16)
  for (const file of readdirSync(logs)) assert.ok((statSync(join(logs, file), { throwIfNoEntry: false })?.size ?? 0) < 1.1 * 2 ** 20, file)
  assert.ok(ownMb(client.pid) < 100, `${ownMb(client.pid)} MB`)
})
