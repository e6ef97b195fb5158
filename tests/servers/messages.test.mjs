// What passes between Porthole and a server, over each transport: whole, bounded, and never at another's cost.
import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { until } from '../lib/wait.mjs'
import { drive, scripted, textOf } from './support/driver.mjs'
import { scriptedHttp } from './support/http.mjs'

const LIMIT = 300_000
const [sse, json] = [await scriptedHttp({ reply: 'sse' }), await scriptedHttp({ reply: 'json' })]
const client = drive({
  maxBodyBytes: LIMIT,
  servers: [scripted('stdio'), { serverName: 'sse', url: sse.url }, { serverName: 'json', url: json.url }, scripted('stateless', { version: '2026-07-28' })],
})
after(() => client.close().then(() => Promise.all([sse.stop(), json.stop()])))

const answerWith = (server, result, more) => client.call(server, 'do', { raw: `{"jsonrpc":"2.0","result":${result},"id":$ID}`, ...more })
const seenBy = async server => (await client.call(server, 'seen')).seen
const nested = levels => '['.repeat(levels) + ']'.repeat(levels)
const form = { method: 'elicitation/create', params: { message: 'Sure?', requestedSchema: { type: 'object', 'x-extra': 1 } } }

for (const server of ['stdio', 'sse', 'json']) {
  test(`${server}: a result arrives byte for byte`, async () => {
    const result = '{"content":[{"type":"hologram"}], "structuredContent":{"n":12345678901234567890123,"f":1.50,"s":"\\ud800"},"x":null}'
    await answerWith(server, result)
    assert.ok(client.lastLine.endsWith(`"result":${result}}`), client.lastLine)
  })

  test(`${server}: parameters arrive whole, with their _meta`, async () => {
    const params = `{"name":"do","novel":1,"_meta":{"a/b":2},"arguments":{"tag":"whole",\r"deep":${nested(500)}}}`
    await client.sendText({ op: 'request', server, target: 'tools/call' }, params)
    const got = (await seenBy(server)).at(-1).params
    assert.deepEqual([got.novel, got._meta['a/b'], JSON.stringify(got.arguments.deep)], [1, 2, nested(500)])
  })

  test(`${server}: a JSON-RPC error keeps its code and data`, async () => {
    const raw = '{"jsonrpc":"2.0","id":"$ID","error":{"code":-32001,"message":"no luck","data":{"why":1}}}'
    await assert.rejects(client.call(server, 'do', { raw }), {
      message: `MCP server "${server}": no luck (error -32001)`, rpc: [-32001, 'no luck', { why: 1 }],
    })
  })

  test(`${server}: a message past a limit fails its own request only`, async () => {
    const bystander = client.call(server, 'do', { hang: true })
    assert.equal(textOf(await client.call(server, 'do', { bytes: LIMIT - 200 })).length, LIMIT - 200)
    await assert.rejects(client.call(server, 'do', { bytes: LIMIT }), /the answer is larger than maxBodyBytes/)
    await assert.rejects(client.call(server, 'do', { tag: 'x'.repeat(LIMIT) }), /the request is larger than maxBodyBytes/)
    await answerWith(server, `{"a":${nested(510)}}`)
    await assert.rejects(answerWith(server, `{"a":${nested(511)}}`), /nesting limit \(512 levels\)/)
    await assert.rejects(answerWith(server, `{"a":${nested(20_000)}}`), /nesting limit/)
    await assert.rejects(answerWith(server, '{"a":NaN}'), /not valid JSON/)
    await assert.rejects(answerWith(server, '7'), /not an object/)
    assert.equal(await Promise.race([bystander, 'waiting']), 'waiting')
    await bystander.cancel()
    assert.equal(client.catalog[server].generation, 1)
  })

  test(`${server}: a cancellation reaches the server`, async () => {
    const call = client.call(server, 'do', { hang: true, tag: 'cancel me' })
    const { id } = await until('the call', async () => (await seenBy(server)).find(m => m.params?.arguments?.tag === 'cancel me'))
    await call.cancel()
    await until('the cancellation', async () => (await seenBy(server)).some(m => m.method === 'notifications/cancelled' && m.params.requestId === id))
  })

  test(`${server}: 40 hanging calls hold up none of 100 others`, async () => {
    const hanging = Array.from({ length: 40 }, () => client.call(server, 'do', { hang: true }))
    const tags = Array.from({ length: 100 }, (_, index) => `t${index}`)
    const results = await Promise.all(tags.map(tag => client.call(server, 'do', { tag })))
    assert.deepEqual(results.map(textOf), tags.map(tag => `done ${tag}`))
    await Promise.all(hanging.map(call => call.cancel()))
  })
}

for (const server of ['stdio', 'sse']) {
  test(`${server}: progress comes in order, before the result`, async () => {
    const call = client.call(server, 'do', { ticks: 50 })
    await call
    assert.deepEqual(call.progress.map(notice => notice.progress), Array.from({ length: 50 }, (_, index) => index + 1))
  })

  test(`${server}: noise goes to the log`, async () => {
    const logged = { method: 'notifications/message', params: { level: 'info', data: 'warming up' } }
    const batch = JSON.stringify([{ jsonrpc: '2.0', method: 'notifications/prompts/list_changed' }])
    const before = ['Listening on port 3', '{"id":1,"level":30}', '[debug] {', logged, batch, { id: 987654, result: {} }, { method: 'x/novel' }]
    assert.equal(textOf(await client.call(server, 'do', { before })), 'done')
    assert.ok((await client.log(server)).endsWith('Listening on port 3\n{"id":1,"level":30}\n[debug] {\ninfo: "warming up"'))
    await until('the batched notice', () => client.events.includes(`${server} PromptsChanged`))
  })

  test(`${server}: the server's own requests are answered`, async () => {
    const ask = async request => (await client.call(server, 'do', { ask: request })).answer
    assert.deepEqual(await ask({ method: 'ping' }), {})
    assert.equal((await ask({ method: 'sampling/createMessage', params: {} })).code, -32601)
    assert.equal((await ask({ method: form.method, params: { mode: 'url', message: 'Go', url: 'javascript:1' } })).code, -32602)
    const answer = ask(form)
    const question = await client.nextQuestion()
    assert.deepEqual(question.params, form.params)
    await client.answer(question, { action: 'decline', content: { typed: 'before declining' } })
    assert.deepEqual(await answer, { action: 'decline' })
    await until('the question to go', () => client.questions.length === 0)
  })
}

test('a page that an error asks for is offered, and the call is not repeated', async () => {
  const page = { mode: 'url', message: 'Pay first', url: 'https://example.com/pay', elicitationId: '1' }
  const raw = `{"id":$ID,"error":${JSON.stringify({ code: -32042, message: 'visit', data: { elicitations: [page] } })}}`
  await assert.rejects(client.call('stdio', 'do', { raw, tag: 'page' }), /visit/)
  const question = await client.nextQuestion()
  assert.deepEqual(question.params, page)
  await client.answer(question, { action: 'accept' })
  await until('the question to go', () => client.questions.length === 0)
  assert.equal((await seenBy('stdio')).filter(m => m.params?.arguments?.tag === 'page').length, 1)
})

const runTask = (...states) => answerWith('stateless', '{"resultType":"task","taskId":"t1","status":"working","pollIntervalMs":1}', {
  replies: { 'tasks/get': states.map(state => ({ pollIntervalMs: 1, ...state })), 'tasks/update': [{}], 'tasks/cancel': [{}] },
})

test('a task is followed through a question to its result', async () => {
  const asking = { status: 'input_required', inputRequests: { q: form } }
  const result = runTask({ status: 'working' }, asking, asking, { status: 'completed', result: { content: [], novel: 1 } })
  await client.answer(await client.nextQuestion(), { action: 'accept' })
  assert.deepEqual(await result, { content: [], novel: 1 })
  const updates = (await seenBy('stateless')).filter(m => m.method === 'tasks/update')
  assert.deepEqual(updates.map(m => [m.params.taskId, m.params.inputResponses]), [['t1', { q: { action: 'accept', content: {} } }]])
})

test('a task that fails gives its error, and one that is abandoned is cancelled', async () => {
  await assert.rejects(runTask({ status: 'failed', error: { code: 5, message: 'out of fuel' } }), /out of fuel \(error 5\)/)
  const polls = async () => (await seenBy('stateless')).filter(m => m.method === 'tasks/get').length
  const before = await polls()
  const endless = runTask({ status: 'working' })
  await until('a poll', async () => await polls() > before)
  await endless.cancel()
  await until('tasks/cancel', async () => (await seenBy('stateless')).some(m => m.method === 'tasks/cancel'))
})

test('a server that wants input without end is given up on', async () => {
  await assert.rejects(answerWith('stateless', '{"resultType":"input_required","requestState":"s"}'), /still wanted input after 10 rounds/)
})
