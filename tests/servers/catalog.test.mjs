// Handshakes, lists of tools, and changes of the configuration.
import assert from 'node:assert/strict'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { test } from 'node:test'
import { scratch } from '../lib/paths.mjs'
import { isAlive } from '../lib/processes.mjs'
import { until } from '../lib/wait.mjs'
import { drive, scripted, textOf } from './support/driver.mjs'
import { scriptedHttp } from './support/http.mjs'

const tools = (...names) => names.map(name => ({ name }))

test('every protocol version connects in one process, and an older server is sent nothing newer', async () => {
  const older = ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25']
  await using client = drive({ servers: [...older, '2026-07-28', '1999-01-01'].map(version => scripted(version, { version })) })
  const methods = async version => (await client.call(version, 'seen')).seen.map(message => message.method)
  for (const version of older) assert.deepEqual(await methods(version), ['initialize', 'notifications/initialized', 'tools/list'])
  assert.deepEqual(await methods('2026-07-28'), ['initialize', 'server/discover', 'tools/list'])
  assert.match((await client.reaches('1999-01-01', 'Failed')).state, /protocol versions.*1999-01-01/)

  const [{ params }] = (await client.call('2025-11-25', 'seen')).seen
  assert.deepEqual(params.capabilities.extensions['io.modelcontextprotocol/ui'], { mimeTypes: ['text/html;profile=mcp-app'] })
})

test("a command is found on the server's own PATH or from its folder, and porthole on none", async () => {
  const [folder, { command, args }] = [scratch(), scripted('')]
  mkdirSync(join(folder, 'bin'))
  writeFileSync(join(folder, 'bin/launch'), '#!/bin/sh\nexec "$@"\n', { mode: 0o755 })
  const row = (serverName, more) => ({ serverName, args: [command, ...args], ...more })
  await using client = drive({
    servers: [
      row('path', { command: 'launch', env: { PATH: join(folder, 'bin') } }),
      row('folder', { command: 'bin/launch', cwd: relative('.', folder) }),
      row('itself', { command: 'porthole', args: ['observe'], env: { PATH: folder } }),
    ],
  })
  for (const server of ['path', 'folder', 'itself']) await client.reaches(server, 'Ready')
})

test('an odd handshake costs nothing, and unknown capabilities survive', async () => {
  const greeting = { serverInfo: null, instructions: 7, capabilities: { tools: { listChanged: 'yes' }, novel: { a: 1 } } }
  await using http = await scriptedHttp({ greeting })
  await using client = drive({ servers: [scripted('stdio', { greeting }), { serverName: 'http', url: http.url }] })
  for (const server of ['stdio', 'http']) assert.deepEqual((await client.reaches(server, 'Ready')).capabilities, greeting.capabilities)
})

test('pages are followed, and an odd item or page costs only itself', async () => {
  const hidden = { name: 'odd', inputSchema: { type: 'string' } }
  const twin = { name: 'a', _meta: { ui: { visibility: ['model'] } } }
  await using client = drive({
    servers: [
      scripted('paged', { pages: { '': { tools: [...tools('a'), 7, hidden], nextCursor: 'p2' }, p2: { tools: [twin, ...tools('b')] } } }),
      scripted('circular', { pages: { '': { tools: tools('a'), nextCursor: 'p2' }, p2: { tools: tools('b'), nextCursor: 'p2' } } }),
      scripted('broken', { pages: { '': { tools: tools('a'), nextCursor: 'missing' } } }),
      scripted('blank', { pages: { '': { tools: tools('a'), nextCursor: 'p2' }, p2: { tools: tools('b'), nextCursor: '' } } }),
      scripted('toolless', { greeting: { capabilities: {} } }),
    ],
  })
  const paged = await client.reaches('paged', 'Ready')
  assert.deepEqual(paged.tools.map(({ name, visibility }) => [name, visibility.model, visibility.app]), [['a', true, false], ['odd', false, false], ['b', true, true]])
  assert.match(paged.problems.join('\n'), /without a name.*\n.*"odd" is hidden.*\n.*"a" is listed twice/)
  for (const [server, names] of [['circular', ['a', 'b']], ['broken', ['a']]]) {
    assert.match((await client.reaches(server, 'Ready')).problems[0], /list of tools is incomplete/)
    assert.deepEqual(client.toolNames(server), names)
  }
  assert.deepEqual([(await client.reaches('blank', 'Ready')).problems, client.toolNames('blank')], [[], ['a', 'b']])
  assert.deepEqual((await client.reaches('toolless', 'Ready')).tools, [])
})

test('a change of configuration restarts only what it must', async () => {
  const [same, tuned, changed, off, gone] = ['same', 'tuned', 'changed', 'off', 'gone'].map(name => scripted(name))
  await using client = drive({ servers: [same, tuned, changed, off, gone] })
  const pidOf = async ({ serverName }) => (await client.call(serverName, 'do', { describe: true })).pid
  const pids = await Promise.all([same, tuned, changed, off, gone].map(pidOf))

  await client.send({ op: 'configure' }, {
    servers: [same, { ...tuned, disabledTools: ['seen'] }, { ...changed, env: { A: '1' } }, { ...off, enabled: false }, scripted('added')],
  })
  await client.reaches('added', 'Ready')
  await until('three processes to end', () => !pids.slice(2).some(isAlive))
  assert.deepEqual([await pidOf(same), await pidOf(tuned)], pids.slice(0, 2))
  assert.deepEqual(client.catalog.tuned.tools.map(tool => tool.disabled), [false, true])
  assert.equal((await client.call('changed', 'do', { describe: true })).env.A, '1')
  assert.deepEqual([client.catalog.off.state, client.catalog.off.tools], ['Disabled', []])
  await assert.rejects(client.call('off', 'do'), /"off": it is disabled/)
  await assert.rejects(client.call('gone', 'do'), /"gone": no such server/)

  await client.send({ op: 'configure' }, { servers: [off] })
  await client.reaches('off', 'Ready')
  assert.equal(textOf(await client.call('off', 'do')), 'done')
})

test('subscriptions are counted, renewed after a crash, and ended', async () => {
  await using client = drive({ servers: [scripted('s')] })
  const heard = async () => (await client.call('s', 'seen')).seen.map(m => m.method).filter(method => method.includes('subscribe'))
  const subscriptions = [0, 1].map(() => client.send({ op: 'subscribe', server: 's', target: 'a://b' }))
  await Promise.all(subscriptions)
  await subscriptions[0].cancel()
  assert.deepEqual(await heard(), ['resources/subscribe'])
  await assert.rejects(client.call('s', 'do', { exit: 1 }))
  await until('the renewal', async () => (await heard()).length === 1)
  await subscriptions[1].cancel()
  await until('the end', async () => (await heard()).join() === 'resources/subscribe,resources/unsubscribe')
})
