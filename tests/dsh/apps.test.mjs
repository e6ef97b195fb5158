// How Apps reach dsh's chats and model, and learn what dsh made of their calls.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { launchBrowser, newPage, openSession, screenshot } from '../lib/browser.mjs'
import { startDsh } from '../lib/dsh.mjs'
import { blocksOf, call, freshMessages, runCode, textOf } from '../lib/model.mjs'
import { shared } from '../lib/stage.mjs'
import { until } from '../lib/wait.mjs'
import { probeServer } from '../probe/config.mjs'
import { binaryOf, openPage, warden } from './support.mjs'

const PIXEL = { type: 'image', mimeType: 'image/png', data: 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==' }
const text = text => ({ type: 'text', text })
const log = warden()
const options = { servers: [probeServer()], rows: [log.row] }
const dsh = shared(await startDsh(options))
const { model } = dsh

const fresh = () => freshMessages(model.steps.at(-1).body)
const freshText = () => fresh().map(textOf).join('\n')
const viewOf = async (session, meta) => (await openPage(dsh)).openView({ session, meta, logged: true })

/** Prompts until the model has `words`: on a busy machine, a step may go on without its context. */
const promptUntilSeen = (session, words) =>
  until(words, async () => (await dsh.say(session, 'what now'), model.lastMessages().includes(words)))

/** A new chat with a finished call, and that call's View. */
async function chatWithView() {
  const session = await dsh.blankSession()
  await dsh.say(session, call('probe', 'show'))
  const { meta } = log.events(session, 'tool/result')[0].data
  return { session, meta, view: await viewOf(session, meta) }
}

/** Opens a View while the model streams, as the page does; then has the model call with `args`, or stops it. */
async function liveCall(tool, args) {
  const session = await dsh.blankSession()
  const held = model.hold()
  await dsh.send(session, 'hello')
  const reply = (await held).startCall(`mcp__probe__${tool}`)
  const view = await (await openPage(dsh)).openView({ session, id: reply.callId, tool: `mcp__probe__${tool}` })
  if (args) reply.json(JSON.stringify(args)).end()
  else await dsh.cancel(session)
  await dsh.idle(session, { turns: 1 })
  return { view, outcome: await view.operate('outcome') }
}

test('a live View gets its result only if dsh logged it', async () => {
  assert.equal((await liveCall('show_400k', { tag: 'kept' })).outcome.result.structuredContent.tag, 'kept')
  assert.equal((await liveCall('show_400k', { isError: true })).outcome.result.isError, true)
  assert.ok((await liveCall('show_400k', { warden: 'block' })).outcome.cancelled)
  assert.ok((await liveCall('show_400k')).outcome.cancelled)
  assert.equal((await liveCall('show_400k', {})).view.partialInput, true, 'none of these made the tool a guarded one')
})

test('once dsh has denied a tool or asked about it, its Views get no partial input', async () => {
  for (const [tool, args] of [['show_600k', { warden: 'deny' }], ['show_4m', { warden: 'ask', answer: 'allowed-once' }]]) {
    const { view, outcome } = await liveCall(tool, args)
    assert.deepEqual([view.partialInput, 'cancelled' in outcome], [true, args.warden === 'deny'])
    assert.equal((await liveCall(tool, {})).view.partialInput, false)
  }
})

test('a View of a call made in code mode gets its result', async () => {
  const session = await dsh.newCodeSession()
  const held = model.hold()
  await dsh.send(session, 'hello')
  const view = await (await openPage(dsh)).openView({ session, id: 'program:ptc:1', tool: 'mcp__probe__show' })
  const args = JSON.parse(runCode('return tools.mcp__probe__show({ tag: "nested" })').replace('call run_code', ''))
  ;(await held).call('run_code', args, 'program').end()
  assert.equal((await view.operate('outcome')).result.structuredContent.tag, 'nested')
  await dsh.idle(session)
})

test('model context goes ahead of the next step, newest only, and once', async () => {
  const { session, view } = await chatWithView()
  await view.ask('ui/update-model-context', { content: [text('stale')] })
  await view.ask('ui/update-model-context', { content: [text('newest {{x}}'), PIXEL] })
  await promptUntilSeen(session, 'newest')
  assert.match(freshText(), /Context from the MCP App[^]*newest \{\{x\}\}[^]*what now/)
  assert.ok(fresh().flatMap(blocksOf).some(({ type }) => type === 'image'))
  await dsh.say(session, call('probe', 'plain'))
  assert.equal(model.lastMessages().split('newest {{x}}').length, 2)
  assert.doesNotMatch(model.lastMessages(), /stale/)
})

test('dsh goes on without a binary that does not answer, and the context is not lost', async () => {
  const { session, view } = await chatWithView()
  await view.ask('ui/update-model-context', { content: [text('delayed')] })
  await view.operate('input') // by now dsh has been told that there is context
  const binary = await binaryOf(dsh)
  process.kill(binary, 'SIGSTOP')
  try {
    await dsh.say(session, 'hello')
  } finally {
    process.kill(binary, 'SIGCONT')
  }
  assert.doesNotMatch(freshText(), /delayed/)
  await promptUntilSeen(session, 'delayed')
})

test("a message starts a turn as the App's, or queues behind a running one", async () => {
  const { session, view } = await chatWithView()
  const held = model.hold()
  await view.ask('ui/message', { role: 'user', content: [text('first'), PIXEL] })
  const reply = await held
  assert.match(freshText(), /\[Message from the App of MCP server "probe"\]\nfirst/)
  assert.ok(fresh().flatMap(blocksOf).some(({ type }) => type === 'image'))
  await view.ask('ui/message', { role: 'user', content: [text('second')] })
  reply.text('ok').end()
  await dsh.idle(session, { turns: 3 })
  assert.match(freshText(), /second/)
  const sources = log.events(session, 'user/message').map(({ data }) => data.source).filter(source => source.app)
  assert.deepEqual(sources, [{ kind: 'plugin:porthole', app: 'probe' }, { kind: 'plugin:porthole', app: 'probe' }])
})

test("the user sees an App's message as text, with its sender, and no model context", async () => {
  const { session, view } = await chatWithView()
  await view.ask('ui/update-model-context', { content: [text('unseen')] })
  await view.ask('ui/message', { role: 'user', content: [text('Explain <b>this</b> count'), PIXEL] })
  await dsh.idle(session, { turns: 2 })
  const page = await newPage(shared(await launchBrowser()))
  await openSession(page, dsh, session)
  const message = page.getByRole('region', { name: /^Sent by the App/ })
  await message.waitFor()
  assert.equal(await message.innerText(), 'Sent by the App of probe\nExplain <b>this</b> count\n[image]')
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme })
    await page.waitForFunction(dark => document.body.hasAttribute('data-ds-dark-theme') === dark, colorScheme === 'dark')
    await screenshot(page, `app-message-${colorScheme}`)
  }
})

test('Apps start ten turns, and more only once the user has spoken', async () => {
  const { session, view } = await chatWithView()
  const message = { id: 1, method: 'ui/message', params: { role: 'user', content: [text('again')] } }
  // With no answer, since answering a prompt is the user's input too.
  const send = async answer => (await view.operate('send', { message: { jsonrpc: '2.0', ...message }, answer })).done.reply
  for (let turn = 0; turn < 10; turn++) assert.ok((await send(turn ? undefined : 'always')).result)
  await dsh.idle(session, { turns: 11 })
  assert.match((await send()).error.message, /10 turns/)
  await dsh.say(session, 'hello')
  await until('a new allowance', async () => (await send()).result)
  await dsh.idle(session, { turns: 13 })
})

test("sampling uses the session's model and none of its history", async () => {
  const { session, view } = await chatWithView()
  const messages = [['user', 'one'], ['assistant', 'two'], ['user', 'three']].map(([role, words]) => ({ role, content: text(words) }))
  const sample = () => view.ask('sampling/createMessage', { messages, systemPrompt: 'Be brief.', maxTokens: 50 })
  assert.deepEqual(await sample(), { role: 'assistant', model: 'deepseek-flash', content: text('Sampled: three'), stopReason: 'endTurn' })
  const sent = model.samples.at(-1)
  assert.deepEqual(sent.messages.map(textOf), ['one', 'two', 'three'])
  assert.deepEqual([JSON.stringify(sent.system).includes('Be brief.'), sent.max_tokens, sent.thinking.type], [true, 50, 'disabled'])

  await dsh.request('session/selectModel', { sessionId: session, provider: 'deepseek-official', model: 'deepseek-v4-pro' })
  await dsh.request('session/selectModel', { sessionId: await dsh.blankSession(), provider: 'deepseek-official', model: 'deepseek-flash' })
  void model.hold('sample').then(reply => reply.text('cut').end('max_tokens'))
  assert.deepEqual(await sample(), { role: 'assistant', model: 'deepseek-v4-pro', content: text('cut'), stopReason: 'maxTokens' })
  void model.hold('sample').then(reply => reply.fail(400, 'no credit'))
  await assert.rejects(sample(), /the model failed: .*no credit/)
})

test("a View's tools are offered to its own session while it lives", async () => {
  const { session, view } = await chatWithView()
  const isOffered = async inSession => (await dsh.say(inSession, 'hello'), model.toolNames().includes('app__probe__move'))
  await view.operate('ready', { tools: true })
  await view.post({ id: (await view.asked('tools/list')).id, result: { tools: [{ name: 'move', inputSchema: { type: 'object' } }] } })
  await until('the tool', () => isOffered(session))
  assert.equal(await isOffered(await dsh.blankSession()), false)

  await dsh.send(session, 'call app__probe__move {"to":"e4"}')
  const { id, params } = await view.asked('tools/call')
  await view.post({ id, result: { content: [text(`moved to ${params.arguments.to}`)] } })
  await dsh.idle(session)
  assert.equal(model.lastToolResult().text, 'moved to e4')
  await view.operate('close')
  await until('the tool to go', async () => !(await isOffered(session)))
})

test('a fork shares results and has its own View state; context and state outlast a restart', async () => {
  const { session, meta, view } = await chatWithView()
  await view.ask('ui/set-view-state', { state: { page: 1 } })
  const { sessionId: fork } = await dsh.request('session/fork', { sessionId: session })
  await until("the fork's state", async () => (await viewOf(fork, meta)).state?.page === 1)
  await view.ask('ui/set-view-state', { state: { page: 2 } })
  await view.ask('ui/update-model-context', { content: [text('from before')] })

  await dsh.start(options)
  await dsh.say(fork, 'hello')
  assert.doesNotMatch(model.lastMessages(), /from before/)
  assert.deepEqual([(await viewOf(fork, meta)).state, (await viewOf(session, meta)).state], [{ page: 1 }, { page: 2 }])
  // The session is cold, so the message has to wake it.
  await (await viewOf(session, meta)).ask('ui/message', { role: 'user', content: [text('wake up')] })
  await dsh.idle(session, { turns: 2 })
  assert.match(freshText(), /wake up/)
  await promptUntilSeen(session, 'from before')
})
