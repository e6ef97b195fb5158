// Restarts, settings, a busy port and a headless profile.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { test } from 'node:test'
import { ResourceUpdatedNotificationSchema } from '@modelcontextprotocol/sdk/types.js'
import { outputOf, porthole, run } from '../lib/commands.mjs'
import { findTool } from '../lib/paths.mjs'
import { listen } from '../lib/ports.mjs'
import { shared } from '../lib/stage.mjs'
import { sleep, until } from '../lib/wait.mjs'
import { MODEL, WAIT, answerOf, startControl, use } from './support/control.mjs'

const control = shared(await startControl())
const { begin, create, dsh, http, refusal, tool } = control
const PING = { method: 'ping' }

test('a crash in mid-turn loses no request, runs none twice, and keeps clients connected', async () => {
  const bridged = await control.connect({ stdio: true })
  const sessionId = await create({ model: 'deepseek-v4-pro' })
  await tool('session_prompt', { sessionId, requestId: 'done', task: use('write', { file_path: 'kept.txt', content: 'kept\n' }) })
  const { diff } = await tool('session_changes', { sessionId })
  let updates = 0
  bridged.client.setNotificationHandler(ResourceUpdatedNotificationSchema, () => updates++)
  await begin(sessionId, 'cut')
  await tool('session_submit', { sessionId, requestId: 'queued', task: 'say after the crash' })
  await bridged.client.subscribeResource({ uri: 'dsh://sessions' })
  const lost = assert.rejects(bridged.tool('session_result', { sessionId, ...WAIT }), /dsh/)
  await dsh.signal('SIGKILL')
  await lost
  await control.restart()

  // Both clients go on with the session ids that they had.
  for (const client of [control, bridged]) {
    const result = requestId => client.tool('session_result', { sessionId, requestId, ...WAIT })
    assert.deepEqual((await result('done')).changedFiles.map(({ path }) => path), ['kept.txt'])
    assert.match((await result('cut')).error, /interrupted/)
    assert.equal((await result('queued')).parked, true)
  }
  assert.equal((await tool('session_changes', { sessionId, requestId: 'done' })).diff, diff)
  assert.equal((await tool('session_submit', { sessionId, requestId: 'cut', task: 'work' })).duplicate, true)
  assert.equal((await tool('session_history', { sessionId })).source, 'persisted')
  assert.equal((await tool('session_search', { query: 'kept.txt' })).results[0].sessionId, sessionId)
  assert.match((await refusal('session_cancel', { sessionId })).error, /is not running/)
  assert.equal((await tool('session_poll', { sessionIds: [sessionId] })).sessions[0].state, 'inactive')
  assert.equal((await refusal('session_submit', { sessionId: await create(), requestId: 'cut', task: 'x' })).code, 'REQUEST_CONFLICT')

  const resumed = await tool('session_prompt', { sessionId, task: 'say resumed' })
  assert.deepEqual([resumed.turn, resumed.assistantTail, resumed.model.model], [4, 'resumed', 'deepseek-v4-pro'])
  assert.equal((await tool('session_result', { sessionId, requestId: 'queued' })).assistantTail, 'after the crash')
  updates = 0
  await until('the old subscription', async () => (await tool('session_rename', { sessionId, title: `${Date.now()}` }), updates), { every: 200 })
})

test('resource-first hides the reading tools, and the other settings apply', async () => {
  await control.configure({ resourceFirst: true, defaultDetail: 'full', allowedModels: [`${MODEL.provider}/${MODEL.model}`], authToken: 'configured-token' })
  const names = (await control.client.listTools()).tools.map(({ name }) => name)
  assert.deepEqual([names.length, names.includes('session_history')], [24, false])
  const sessionId = await create()
  const { detail, resource, assistantTail } = await tool('session_prompt', { sessionId, task: 'say by resource' })
  assert.deepEqual([detail, assistantTail], ['uri', undefined])
  assert.equal((await control.read(resource)).turns[1].text, 'by resource')
  assert.equal((await control.read('dsh://search/by%20resource')).results[0].sessionId, sessionId)
  assert.equal((await tool('session_result', { sessionId })).assistantText, 'by resource')
  assert.match((await refusal('session_select_model', { sessionId, ...MODEL, model: 'deepseek-v4-pro' })).error, /allowedModels/)
  assert.equal((await http(PING, { authorization: 'Bearer configured-token' })).status, 200)
  assert.doesNotMatch(JSON.stringify(await control.read('dsh://status')), /configured-token/)
})

test('a quiet session expires, unless it holds a stream open', async () => {
  await control.configure({ sessionTtlMs: 3000 })
  const initialize = { method: 'initialize', params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'raw', version: '1' } } }
  const open = async () => ({ 'mcp-session-id': (await http(initialize)).headers.get('mcp-session-id') })
  const listening = await open()
  const stream = await http(undefined, { method: 'GET', ...listening })
  const quiet = await open()
  await sleep(3100) // the passing of time is what is tested
  assert.equal((await http(PING, quiet)).status, 404)
  assert.equal((await http(PING, listening)).status, 200)
  await stream.body.cancel()
})

test('a busy port is reported, leaves the rest working, and is taken once it is free', async () => {
  await dsh.stop()
  const squatter = createServer(socket => socket.destroy())
  await listen(squatter, dsh.controlPort)
  try {
    await dsh.start()
    await until('the report', () => dsh.log.includes(`cannot listen on 127.0.0.1:${dsh.controlPort}`))
    const boot = await fetch(`${dsh.origin}/api/porthole/boot`, { method: 'POST', headers: { cookie: dsh.cookie, origin: dsh.origin } })
    assert.equal(boot.status, 200)
  } finally {
    await once(squatter.close(), 'close')
  }
  await control.serving({}, 0)
})

test('a headless profile serves too, and a tool names the service that it lacks', async () => {
  await dsh.stop()
  await outputOf(porthole(['install', '--profile', 'headless'], { home: dsh.home }))
  const row = { id: 'mcp-apps', config: { control: { port: dsh.controlPort } } }
  const offline = ['session-telemetry-otel', 'web-fetch-http', 'llm-deepseek-account'].map(id => ({ id, disabled: true }))
  writeFileSync(join(dsh.home, 'profiles/headless/cordis.patch.yml'), JSON.stringify([row, ...offline]))
  const held = control.model.hold()
  const env = { HOME: dsh.root, DEEPSEEK_API_KEY: 'dummy', DEEPSEEK_BASE_URL: control.model.url, DEEPSEEK_SEARCH_BASE_URL: control.model.url }
  const job = outputOf(run(findTool('dsh'), ['--profile', 'headless', 'work'], { home: dsh.home, cwd: dsh.workspace, env }))
  const reply = await Promise.race([held, job])
  await control.serving({}, 0)
  const call = async name => JSON.parse((await answerOf(await http({ method: 'tools/call', params: { name } }))).result.content[0].text)
  assert.ok((await call('dsh_list_tools')).tools.length > 0)
  const { code, error } = await call('model_list')
  assert.equal(code, 'SERVICE_UNAVAILABLE')
  assert.match(error, /sessionController/)
  reply.text('done').end()
  await job
})
