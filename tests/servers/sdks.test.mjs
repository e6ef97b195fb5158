// Servers written with the official SDKs, on both sides of the stateless protocol.
import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { Readable } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { after, test } from 'node:test'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import { createMcpHandler } from '@modelcontextprotocol/server'
import { findPython } from '../lib/paths.mjs'
import { until } from '../lib/wait.mjs'
import { drive, script, textOf } from './support/driver.mjs'
import { serve } from './support/http.mjs'
import { sdkServer } from './support/sdk.mjs'

const PYTHON_SERVER = `
from mcp.server.mcpserver import MCPServer
server = MCPServer("python")
@server.tool()
def add(a: int, b: int) -> int:
    return a + b
server.run()`

const handler = createMcpHandler(() => sdkServer(handler.notify), { legacy: 'reject' })
const http = await serve(async (request, response) => {
  const { method, headers } = request
  const answer = await handler.fetch(new Request(http.url, { method, headers, body: await buffer(request) }))
  response.writeHead(answer.status, Object.fromEntries(answer.headers))
  await pipeline(Readable.from(answer.body ?? []), response).catch(() => {}) // Porthole may hang up
})
const client = drive({
  servers: [
    script('stateful', 'sdk-stdio.mjs', 'serve'),
    script('stateless', 'sdk-stdio.mjs', 'reject'),
    { serverName: 'http', url: http.url },
    script('tasks', 'sdk-tasks.mjs'),
    { serverName: 'python', command: findPython(), args: ['-c', PYTHON_SERVER] },
  ],
})
after(() => client.close().then(http.stop))

for (const server of ['stateful', 'stateless', 'http']) {
  test(`${server}: tools, resources and instructions`, async () => {
    const entry = await client.reaches(server, 'Ready')
    assert.deepEqual([entry.generation, entry.instructions, entry.problems], [1, 'Be brief.', []])
    assert.equal(textOf(await client.call(server, 'echo', { region: 'nörth' })), 'nörth')
    assert.equal((await client.request(server, 'resources/read', { uri: 'note://one' })).contents[0].text, 'note')
  })

  test(`${server}: a question reaches the user of its session, and defaults fill the answer`, async () => {
    const greeting = client.call(server, 'greet', {}, 'session-1')
    const question = await client.nextQuestion()
    assert.deepEqual([question.server, question.session, question.params.message], [server, 'session-1', 'Who?'])
    await assert.rejects(client.answer(question, { action: 'maybe' }), /needs the action/)
    await client.answer(question, { action: 'accept', content: { name: 'Who' } })
    assert.equal(textOf(await greeting), 'Dr Who')
    await assert.rejects(client.answer(question, { action: 'cancel' }), /no longer open/)
    await until('the question to go', () => client.questions.length === 0)
  })

  test(`${server}: cancelling a call withdraws its question`, async () => {
    const greeting = client.call(server, 'greet')
    await client.nextQuestion()
    await greeting.cancel()
    await until('the question to go', () => client.questions.length === 0)
  })

  test(`${server}: a new tool is noticed`, async () => {
    await client.call(server, 'grow')
    await until('the event', () => client.events.includes(`${server} ToolsChanged`))
    assert.ok(client.toolNames(server).includes('extra'))
  })

  test(`${server}: a subscription reports changes`, async () => {
    await client.send({ op: 'subscribe', server, target: 'note://one' })
    await client.call(server, 'touch')
    await until('the event', () => client.events.includes(`${server} ResourceUpdated("note://one")`))
  })
}

test('a tool that requires a task completes', async () => {
  assert.equal(textOf(await client.call('tasks', 'research')), 'found')
})

test('a Python server', async () => {
  assert.deepEqual((await client.call('python', 'add', { a: 2, b: 3 })).structuredContent, { result: 5 })
})

test('an HTTP server with sessions is heard on its own stream, and found again after a restart while idle', async () => {
  const sessions = new Map()
  let latest
  await using stateful = await serve(async (request, response) => {
    const id = request.headers['mcp-session-id']
    if (id) return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end()
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: session => void (sessions.set(session, transport), latest = server),
    })
    const server = new McpServer({ name: 'sessions', version: '1' })
    server.registerTool('first', {}, () => ({ content: [] }))
    await server.connect(transport)
    await transport.handleRequest(request, response)
  })
  await using own = drive({ servers: [{ serverName: 's', url: stateful.url }] })
  await own.reaches('s', 'Ready')
  latest.registerTool('second', {}, () => ({ content: [] }))
  // The SDK drops notices until the stream is open.
  await until('the new tool', () => (latest.sendToolListChanged(), own.toolNames('s').includes('second')))

  await stateful.stop()
  sessions.clear()
  await stateful.start()
  await until('the list of the new session', () => own.toolNames('s').join() === 'first')
  assert.deepEqual(await own.call('s', 'first'), { content: [] })
})

test('an HTTP server without sessions is heard too, and a change between two streams is not missed', async () => {
  const names = ['first']
  const requests = []
  let listener
  await using sessionless = await serve(async (request, response) => {
    requests.push([request.method, request.headers['mcp-session-id']])
    const server = new McpServer({ name: 'sessionless', version: '1' })
    for (const name of names) server.registerTool(name, {}, () => ({ content: [] }))
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined })
    await server.connect(transport)
    if (request.method === 'GET') listener = server
    await transport.handleRequest(request, response)
  })
  await using own = drive({ servers: [{ serverName: 's', url: sessionless.url }] })
  await own.reaches('s', 'Ready')
  names.push('second')
  await until('the announced tool', () => (listener?.sendToolListChanged(), own.toolNames('s').includes('second')))

  await listener.close()
  names.push('third')
  await until('the tool that came unannounced', () => own.toolNames('s').includes('third'))
  await own.close()
  assert.deepEqual(requests.filter(([method, session]) => method === 'DELETE' || session !== undefined), [])
})
