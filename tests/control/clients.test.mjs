// The official clients, the commands that connect them, and the endpoint as HTTP sees it.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { test } from 'node:test'
import { CallToolResultSchema } from '@modelcontextprotocol/sdk/types.js'
import { outputOf, porthole, run } from '../lib/commands.mjs'
import { PORTHOLE, findPython, projectPath, scratch } from '../lib/paths.mjs'
import { shared } from '../lib/stage.mjs'
import { until } from '../lib/wait.mjs'
import { answerOf, startControl, use } from './support/control.mjs'

const control = shared(await startControl())
const { dsh, http, tool, url } = control
const command = (...args) => outputOf(porthole(args, { home: dsh.home }))
const PING = { method: 'ping' }
const INITIALIZE = { method: 'initialize', params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'raw', version: '1' } } }
const statusOf = async (...args) => (await http(...args)).status
const openSession = async () => ({ 'mcp-session-id': (await http(INITIALIZE)).headers.get('mcp-session-id') })

/** Reads a response up to its first SSE comment, and hangs up. */
async function sendsComment(response) {
  for await (const chunk of response.body) if (/^:/m.test(Buffer.from(chunk).toString())) return true
}

// These two take 15 s of silence, so they run beside the other tests.
const quiet = { stream: await http(undefined, { method: 'GET', ...await openSession() }), sessionId: await control.create() }
quiet.reply = await control.begin(quiet.sessionId)
const quietCall = http({ method: 'tools/call', params: { name: 'session_result', arguments: { sessionId: quiet.sessionId, waitMs: 55_000 } } })
quiet.kept = Promise.all([sendsComment(quiet.stream), quietCall.then(sendsComment)])

for (const sdk of ['v1', 'v2', 'stateless']) {
  for (const stdio of [false, true]) {
    test(`the TypeScript client (${sdk}) runs a task over ${stdio ? 'stdio' : 'HTTP'}`, async () => {
      const { tool, client, read } = await control.connect({ sdk, stdio })
      assert.equal((await client.listTools()).tools.length, 33)
      const { default: { provider, model }, presets } = await tool('model_list')
      assert.ok(presets.includes('standard'))
      const { sessionId } = await tool('session_create', { cwd: dsh.workspace, provider, model, preset: 'standard' })
      const { requestId, resource } = await tool('session_submit', { sessionId, task: `say from ${sdk}` })
      await until('the turn', async () => (await tool('session_poll', { sessionIds: [sessionId], waitMs: 20_000 })).sessions[0].state === 'idle')
      const result = await tool('session_result', { sessionId, requestId })
      assert.deepEqual([result.status, result.assistantTail, result.model.model], ['completed', `from ${sdk}`, model])
      assert.equal((await read(resource)).turns[1].text, `from ${sdk}`)
      await client.close()
    })
  }
}

test('the Python client runs a task over HTTP and stdio, in both protocol eras', async () => {
  const ways = [{ url, token: control.token }, { command: PORTHOLE, home: dsh.home }]
  const jobs = ways.flatMap(way => ['legacy', 'auto'].map(mode => ({ ...way, mode, cwd: dsh.workspace, task: `say ${mode}` })))
  const output = await outputOf(run(findPython(), [join(import.meta.dirname, 'support/client.py'), JSON.stringify(jobs)]))
  assert.deepEqual(output.trim().split('\n').map(line => JSON.parse(line).assistantTail), jobs.map(job => job.mode))
})

test('every schema is a plain object, and every name is short', async () => {
  for (const { name, title, inputSchema, outputSchema } of (await control.client.listTools()).tools) {
    assert.ok(title && name.length <= 30, name)
    for (const schema of [inputSchema, outputSchema].filter(Boolean)) {
      assert.equal(schema.type, 'object')
      assert.doesNotMatch(JSON.stringify(schema), /oneOf|anyOf|allOf|\$ref/)
    }
  }
  const { content, structuredContent } = await control.client.callTool({ name: 'session_list', arguments: {} })
  assert.deepEqual(structuredContent, JSON.parse(content[0].text))
})

test('the delegate prompt carries its task', async () => {
  const { messages } = await control.client.getPrompt({ name: 'delegate', arguments: { task: 'Fix the build' } })
  assert.match(messages[0].content.text, /Fix the build$/)
  await assert.rejects(control.client.getPrompt({ name: 'delegate' }), { code: -32602 })
})

test('a token is required, and the refusal says where to get one', async () => {
  for (const authorization of ['', 'Bearer ', 'Bearer wrong']) {
    const response = await http(PING, { authorization })
    assert.equal(response.status, 401)
    assert.match(response.headers.get('www-authenticate'), /^Bearer realm=/)
    assert.match((await response.json()).error.message, /porthole token/)
  }
})

test('tokens work and stop at once, and the state folder holds none', async () => {
  const secret = await command('token', '--name', 'laptop')
  assert.match(secret, /^\S{40,}\n$/)
  const authorization = `Bearer ${secret.trim()}`
  assert.equal(await statusOf(PING, { authorization }), 200)
  const files = readdirSync(join(dsh.home, 'porthole'), { recursive: true, withFileTypes: true }).filter(entry => entry.isFile() && entry.name !== 'porthole')
  assert.ok(files.every(file => !readFileSync(join(file.parentPath, file.name)).includes(secret.trim())))
  assert.match(await command('token', 'list'), /^[0-9a-f]{8} .* laptop$/m)
  await command('token', 'revoke', 'laptop')
  assert.equal(await statusOf(PING, { authorization }), 401)
  await until('the stdio tokens to go', async () => !(await command('token', 'list')).includes('porthole mcp'))
})

test('each client gets a configuration that connects', async () => {
  const types = { 'claude-code': 'http', cursor: undefined, cline: 'streamableHttp', vscode: 'http' }
  for (const [client, type] of Object.entries(types)) {
    const config = JSON.parse(await command('connect', client))
    const server = config[client === 'vscode' ? 'servers' : 'mcpServers'].dsh
    assert.deepEqual([server.type, server.url], [type, url])
    assert.equal(await statusOf(PING, { authorization: server.headers.Authorization }), 200)
  }
  const toml = await command('connect', 'codex')
  const json = await outputOf(run(findPython(), ['-c', 'import json, sys, tomllib; print(json.dumps(tomllib.loads(sys.stdin.read())))'], { input: toml }))
  assert.equal(await statusOf(PING, { authorization: JSON.parse(json).mcp_servers.dsh.http_headers.Authorization }), 200)
})

test('while dsh is stopped, a configuration has the port of the row', async () => {
  const home = scratch('home')
  mkdirSync(join(home, 'profiles/web'), { recursive: true })
  writeFileSync(join(home, 'profiles/web/cordis.patch.yml'), '- { id: mcp-apps, config: { control: { port: 5642 } } }')
  assert.equal(JSON.parse(await outputOf(porthole(['connect', 'cursor'], { home }))).mcpServers.dsh.url, 'http://127.0.0.1:5642/mcp')
})

test('porthole mcp says so when no dsh is running', async () => {
  const output = await outputOf(porthole(['mcp'], { input: `nonsense\n${JSON.stringify({ jsonrpc: '2.0', id: 7, ...INITIALIZE })}\n` }))
  const [garbled, answer] = output.trim().split('\n').map(line => JSON.parse(line))
  assert.equal(garbled.error.code, -32700)
  assert.equal(answer.id, 7)
  assert.match(answer.error.message, /no dsh is serving/)
})

test('a foreign Host or Origin is refused, token or not', async () => {
  assert.equal(await statusOf(PING, { origin: 'https://elsewhere.example' }), 403)
  const rebound = request(url, { method: 'POST', headers: { host: 'elsewhere.example', authorization: `Bearer ${control.token}` } }).end()
  assert.equal((await once(rebound, 'response'))[0].resume().statusCode, 403)
})

test('OAuth probes get a plain 404, and a bare GET a 405', async () => {
  for (const path of ['/.well-known/oauth-authorization-server', '/.well-known/oauth-protected-resource/mcp', '/register']) {
    assert.equal((await fetch(new URL(path, url))).status, 404)
  }
  assert.equal(await statusOf(undefined, { method: 'GET' }), 405)
})

test('bad and oversized bodies are refused', async () => {
  const headers = { authorization: `Bearer ${control.token}`, accept: 'application/json, text/event-stream', 'content-type': 'application/json' }
  const garbled = await fetch(url, { method: 'POST', headers, body: '{' })
  assert.deepEqual([garbled.status, (await garbled.json()).error.code], [400, -32700])
  const chunked = size => fetch(url, { method: 'POST', headers, duplex: 'half', body: new Blob(['{"jsonrpc":"2.0","id":1,"method":"ping"}'.padEnd(size)]).stream() })
  assert.equal((await chunked(10 * 2 ** 20)).status, 200)
  assert.equal((await chunked(10 * 2 ** 20 + 1)).status, 413)
})

test('a new GET stream replaces the old one, and only an ended session gets 404', async () => {
  const session = await openSession()
  const first = await http(undefined, { method: 'GET', ...session })
  const second = await http(undefined, { method: 'GET', ...session })
  assert.equal(second.status, 200)
  await first.text()
  assert.equal(await statusOf(undefined, { method: 'DELETE', ...session }), 200)
  await second.text()
  assert.equal(await statusOf(PING, session), 404)
})

test('a client that declares Tasks gets one, and answers its approval through it', async () => {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientInfo': { name: 'raw', version: '1' },
    'io.modelcontextprotocol/clientCapabilities': { extensions: { 'io.modelcontextprotocol/tasks': {} } },
  }
  const ask = async (method, params) => {
    const headers = { 'mcp-protocol-version': '2026-07-28', 'mcp-method': method, 'mcp-name': params.name ?? params.taskId }
    const { result, error } = await answerOf(await http({ method, params: { ...params, _meta } }, headers))
    return result ?? assert.fail(JSON.stringify(error))
  }
  const sessionId = await control.create()
  const start = async task => (await ask('tools/call', { name: 'session_prompt', arguments: { sessionId, task, detail: 'normal' } })).taskId
  const reach = (taskId, status) => until(status, async () => [await ask('tasks/get', { taskId })].find(task => task.status === status))
  const answer = async (taskId, content) => {
    const [[key, { params }]] = Object.entries((await reach(taskId, 'input_required')).inputRequests)
    await ask('tasks/update', { taskId, inputResponses: { [key]: { action: 'accept', content } } })
    return [params, JSON.parse((await reach(taskId, 'completed')).result.content[0].text).toolResults[0]]
  }

  const [approval, ran] = await answer(await start(use('guarded', { target: 'prod' })), { decision: 'allow' })
  assert.match(approval.message, /guarded.*prod/)
  assert.equal(ran, 'ran on prod')
  const questions = [{ id: 'colour', question: 'Which?', options: [{ label: 'Red' }, { label: 'Blue' }] }]
  const [form, answered] = await answer(await start(use('ask_user_question', { questions })), { colour: 'Blue' })
  assert.deepEqual(form.requestedSchema.properties.colour.enum, ['Red', 'Blue'])
  assert.match(answered, /"selected":\["Blue"\]/)

  const held = control.model.hold()
  const taskId = await start('work')
  await held
  await ask('tasks/cancel', { taskId })
  await reach(taskId, 'cancelled')
})

test('the 1.x client runs a prompt as a task, hears of its approval, and cancels one', async () => {
  const { client } = await control.connect({ stdio: true })
  const { tasks } = client.experimental
  await client.listTools()
  const sessionId = await control.create()
  const start = task => tasks.callToolStream({ name: 'session_prompt', arguments: { sessionId, task } })
  const textOf = ({ content }) => JSON.parse(content[0].text)

  const messages = await Array.fromAsync(start(use('guarded', { target: 'early' })))
  assert.deepEqual([messages[0].type, messages.at(-2).task.status], ['taskCreated', 'input_required'])
  const [{ approvalId }] = textOf(messages.at(-1).result).waiting.approvals
  await tool('approval_answer', { sessionId, approvalId, decision: 'allow' })
  assert.equal(textOf(await tasks.getTaskResult(messages[0].task.taskId, CallToolResultSchema)).status, 'completed')
  assert.equal(textOf((await Array.fromAsync(start('say as a task'))).at(-1).result).assistantTail, 'as a task')

  const held = control.model.hold()
  const { task: { taskId } } = (await start('work').next()).value
  await held
  assert.equal((await tasks.cancelTask(taskId)).status, 'cancelled')
  await assert.rejects(tasks.cancelTask(taskId), { code: -32602 })
})

test('a stateless client listens for a session\'s changes', async () => {
  const { client } = await control.connect({ sdk: 'stateless', stdio: true })
  const sessionId = await control.create()
  const [uri, updated] = [`dsh://sessions/${sessionId}/history`, []]
  client.setNotificationHandler('notifications/resources/updated', ({ params }) => updated.push(params.uri))
  await client.listen({ resourceSubscriptions: [uri] })
  await until('an update', async () => (await dsh.say(sessionId, 'hello'), updated.includes(uri)))
})

test('silent streams and calls are kept alive, and hanging up leaves the turn running', async () => {
  assert.deepEqual(await quiet.kept, [true, true])
  quiet.reply.text('still here').end()
  assert.equal((await tool('session_result', { sessionId: quiet.sessionId, waitMs: 45_000 })).assistantTail, 'still here')
})

test('the conformance suite fails only where it wants tools, prompts or resources of its own', async () => {
  await control.configure({ authEnabled: false })
  const [suite, results] = [projectPath('node_modules/@modelcontextprotocol/conformance/dist/index.js'), scratch()]
  const { stdout } = await run(process.execPath, [suite, 'server', '--url', url, '--suite', 'all', '-o', results], { cwd: results })
  for (const scenario of [
    'server-initialize', 'server-session-lifecycle', 'ping', 'logging-set-level', 'completion-complete', 'tools-list',
    'resources-list', 'prompts-list', 'sep-2164-resource-not-found', 'server-sse-multiple-streams',
    'dns-rebinding-protection', 'caching', 'http-header-validation',
  ]) assert.match(stdout, new RegExp(`${scenario}: [1-9]\\d* passed, 0 failed`))
  // This scenario mixes both kinds of check.
  const stateless = readdirSync(results).find(name => name.includes('server-stateless'))
  const checks = JSON.parse(readFileSync(join(results, stateless, 'checks.json'), 'utf8'))
  assert.ok(checks.filter(({ status }) => status === 'SUCCESS').length >= 24)
  assert.deepEqual(checks.filter(({ status, errorMessage }) => status === 'FAILURE' && !errorMessage.includes('test_')), [])
})
