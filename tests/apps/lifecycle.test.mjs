// What a View hears of its tool call, and when, in dsh and Chromium. Every message is checked against the SDK's schema.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { warden } from '../dsh/support.mjs'
import { openSession } from '../lib/browser.mjs'
import { answerPrompts } from '../lib/consent.mjs'
import { call, runCode, toolName } from '../lib/model.mjs'
import { assertValidMessage } from '../lib/schema.mjs'
import { awaitView, findViews, probeView } from '../lib/views.mjs'
import { until } from '../lib/wait.mjs'
import { probeServer } from '../probe/config.mjs'
import { ask, callTool } from '../probe/drive.mjs'
import { begin, inView, loggedServer, notify, openProtocolStage, story, text, viewOfTool, viewsFlag, wholeStory } from './support/protocol.mjs'
import { WEB_MCP, handWrittenView, sdkView } from './support/sdk-views.mjs'

const SDKS = { '1.7.5': ['v1', 'ext-apps-v1'], '2.2.0': ['v2', '@modelcontextprotocol/ext-apps'] }
const server = loggedServer('probe', [viewsFlag('streamed', 'asked', 'denied', 'blocked', 'stopped', 'broken', 'abandoned')])
const stage = await openProtocolStage({
  servers: [
    server.entry,
    probeServer('v1', sdkView(SDKS['1.7.5'][1])),
    probeServer('v2', sdkView(SDKS['2.2.0'][1], WEB_MCP)),
    probeServer('hand', handWrittenView()),
  ],
  rows: [warden().row],
})
const { dsh, model, page } = stage
const kinds = events => events.map(([kind]) => kind)
const sdkViewOf = sdk => awaitView(page, wanted => window.seen?.sdk === wanted && seen.result, sdk)

/** Has the model begin a call, and gives its reply and the View, which starts before the arguments are whole. */
async function streamCall(tool, start = '{"tag":"') {
  const held = model.hold()
  await dsh.send(stage.session, 'hello')
  const reply = (await held).startCall(toolName('probe', tool)).json(start)
  return { reply, view: await viewOfTool(page, tool) }
}

/** Prompts until the model is, or is no longer, offered a tool. */
const awaitOffer = (name, isOffered = true) => until(name, async () => (await stage.say('hello'), model.toolNames().includes(name) === isOffered))

for (const [version, [name, sdk]] of Object.entries(SDKS)) {
  test(`a View on SDK ${version} connects, and the SDK accepts every answer`, async t => {
    t.after(answerPrompts(page))
    const result = { content: [text('hi')], structuredContent: { n: 1 }, _meta: { 'x/y': 2 } }
    await stage.say(call(name, 'show', { result }))
    const view = await sdkViewOf(sdk)
    assert.deepEqual(await view.evaluate(() => [seen.input, seen.result]), [{ arguments: { result } }, result])
    const answers = await inView(view, async odd => ({
      same: await app.callServerTool({ name: 'show', arguments: seen.input.arguments }),
      repaired: await app.callServerTool({ name: 'echo', arguments: { result: odd } }),
      read: (await app.readServerResource({ uri: 'probe://bytes/2' })).contents[0].text,
      listed: (await app.listServerResources()).resources.length,
      context: await app.updateModelContext({ content: [{ type: 'text', text: 'picked' }] }),
      sampled: (await app.createSamplingMessage({ messages: [{ role: 'user', content: { type: 'text', text: 'hm' } }], maxTokens: 9 })).content.text,
      mode: await app.requestDisplayMode({ mode: 'inline' }),
      errors: seen.errors,
    }), { content: [{ type: 'smell' }, text('kept')], structuredContent: null, isError: null, _meta: null })
    assert.deepEqual(answers, {
      same: result, repaired: { content: [text('kept')] }, read: 'xx', listed: 4, context: {}, sampled: 'Sampled: hm', mode: { mode: 'inline' }, errors: [],
    })
    await awaitOffer(`app__${name}__first`)
    await stage.say(`call app__${name}__first {}`)
    assert.equal(model.lastToolResult().text, 'from the View')
  })
}

test("a View's tools follow its list, can be cancelled, and end with it", async () => {
  const view = await sdkViewOf(SDKS['2.2.0'][1])
  await view.evaluate(() => void app.registerTool('slow', {}, ({ mcpReq }) => new Promise(() => (window.signal = mcpReq.signal))))
  await awaitOffer('app__v2__slow')
  await dsh.send(stage.session, 'call app__v2__slow {}')
  await until('the call', () => view.evaluate(() => Boolean(window.signal)))
  await dsh.cancel(stage.session)
  await until('its cancellation', () => view.evaluate(() => signal.aborted))
  await dsh.idle(stage.session)

  await view.evaluate(() => void app.registerTool('quit', {}, () => new Promise(() => app.requestTeardown())))
  await awaitOffer('app__v2__quit')
  await stage.say('call app__v2__quit {}')
  assert.deepEqual([model.lastToolResult().isError, /closed/.test(model.lastToolResult().text)], [true, true])
  await awaitOffer('app__v2__first', false)
})

test('a WebMCP tool reaches the model through the message channel', async () => {
  await stage.newChat()
  await stage.say(call('v2', 'show'))
  await sdkViewOf(SDKS['2.2.0'][1])
  await awaitOffer('app__v2__add')
  await stage.say('call app__v2__add {"a":2,"b":3}')
  assert.equal(model.lastToolResult().text, '{"sum":5}')
})

test('a hand-written View hears nothing before it confirms the handshake, and then input and result, once', async () => {
  await stage.newChat()
  await stage.say(call('hand', 'show', { tag: 'hand' }))
  const view = await awaitView(page, () => window.isHandWritten && heard.length)
  const heard = () => view.evaluate(() => window.heard)
  const notices = [{ method: 'notifications/resources/list_changed' }]
  await view.evaluate(notify => post({ id: 2, method: 'tools/call', params: { name: 'echo', arguments: { notify } } }), notices)
  await until('the answer', async () => (await heard()).length > 1)
  assert.deepEqual((await heard()).map(({ id }) => id), [1, 2])
  const { protocolVersion, hostInfo, hostContext } = (await heard())[0].result
  assert.deepEqual([protocolVersion, hostInfo.name, hostContext.toolInfo.tool.name], ['2026-01-26', 'porthole', 'show'])
  await view.evaluate(() => [confirm(), confirm()])
  assert.deepEqual(kinds(await wholeStory(view)), ['input', 'result'])
})

test('a View that reloads itself is told everything again', async () => {
  const view = await stage.show('reloading')
  await ask(view, 'ui/set-view-state', { state: { page: 2 } })
  await begin(view, 'tools/call', { name: 'echo', arguments: { tag: 'left behind', hang: true } })
  const running = await server.awaitCall('left behind')
  await view.evaluate(() => void setTimeout(() => location.reload()))
  await awaitView(page, () => window.probe?.tag === 'reloading' && probe.host.hostContext.viewState?.page === 2)
  assert.deepEqual(kinds(await story(view)), ['input', 'result'])
  await server.awaitCancellation(running)
  assert.ok((await callTool(view, 'echo')).result)
})

test('partial input is repaired JSON, and stops at the whole input', async () => {
  const { reply, view } = await streamCall('streamed', '{"tag":"str')
  const newest = async () => JSON.stringify((await story(view)).at(-1))
  await until('the first part', async () => (await newest()) === '["input-partial",{"arguments":{"tag":"str"}}]')
  reply.json('eamed","list":[1,{"a":"b')
  await until('the second part', async () => (await newest()).includes('{"tag":"streamed","list":[1,{"a":"b"}]}'))
  reply.json('"}]}').end()
  const [input] = await wholeStory(view)
  assert.deepEqual(input, ['input', { arguments: { tag: 'streamed', list: [1, { a: 'b' }] } }])
  assert.match(kinds(await story(view)).join(' '), /^(input-partial )+input result$/)
  await dsh.idle(stage.session)
})

test("a View's input and requests wait for the user's approval, and the tool then gets no partial input", async () => {
  await stage.newChat()
  const { reply, view } = await streamCall('asked')
  const early = await begin(view, 'tools/call', { name: 'echo', arguments: { tag: 'early' } })
  reply.json('asked","warden":"ask"}').end()
  const approve = page.getByRole('button', { name: 'Allow once' })
  await approve.waitFor()
  assert.deepEqual([await early.answers(), server.calls('early'), kinds(await story(view)).includes('input')], [[], [], false])
  await approve.click()
  assert.equal((await early.answer()).result.content[0].text, 'done early')
  assert.deepEqual(kinds(await wholeStory(view)), ['input', 'result'])
  await dsh.idle(stage.session)

  await stage.newChat()
  const again = await streamCall('asked', '{"tag":"secret')
  await ask(again.view, 'ping')
  again.reply.json('"}').end()
  await wholeStory(again.view)
  assert.deepEqual(kinds(await story(again.view)), ['input', 'result'])
  await dsh.idle(stage.session)
})

test('a call that is denied, blocked, stopped or broken gives tool-cancelled, live and on replay', async () => {
  await stage.newChat()
  const denied = await streamCall('denied')
  const early = await begin(denied.view, 'tools/call', { name: 'echo', arguments: { tag: 'sneaked' } })
  denied.reply.json('x","warden":"deny"}').end()
  assert.deepEqual(kinds(await wholeStory(denied.view)), ['cancelled'])
  assert.match((await early.answer()).error.message, /did not run/)
  assert.deepEqual(server.calls('sneaked'), [])

  for (const [tool, args] of Object.entries({ blocked: { warden: 'block' }, stopped: { hang: true }, broken: { rpcError: 'out of order' } })) {
    await dsh.idle(stage.session)
    const { reply, view } = await streamCall(tool)
    reply.json(`${tool}",${JSON.stringify(args).slice(1)}`).end()
    const running = await server.awaitCall(tool)
    if (args.hang) await dsh.cancel(stage.session).then(() => server.awaitCancellation(running))
    assert.deepEqual(kinds(await wholeStory(view)), ['input', 'cancelled'], tool)
  }
  await dsh.idle(stage.session)

  await page.setViewportSize({ width: 1280, height: 3000 })
  await openSession(page, dsh, stage.session)
  for (const tool of ['denied', 'blocked', 'stopped']) assert.deepEqual(kinds(await wholeStory(await viewOfTool(page, tool))), ['cancelled'], tool)
  assert.match((await wholeStory(await viewOfTool(page, 'broken')))[1][1].reason, /out of order/)
  await page.setViewportSize({ width: 1280, height: 1000 })
})

test('a call that is stopped while the model writes it takes its App along', async () => {
  const { view } = await streamCall('abandoned')
  await dsh.cancel(stage.session)
  await until('the View to go', () => view.isDetached())
  await dsh.idle(stage.session)
})

test('an error result reaches the View whole', async () => {
  const result = { content: [text('no luck')], structuredContent: { tag: 'error' }, _meta: { 'x/y': 2 }, isError: true, unknown: [1] }
  assert.deepEqual((await wholeStory(await stage.show('error', { result })))[1], ['result', result])
  assert.deepEqual([model.lastToolResult().isError, /no luck/.test(model.lastToolResult().text)], [true, true])
})

test('calls that share an id, in one turn and in the next, each get their own input and result', async () => {
  await stage.newChat()
  const tags = ['one', 'two', 'three']
  const answer = async tag => {
    const reply = (await model.hold()).startCall(toolName('probe', 'show'), 'call_0').json('{"tag":')
    await until('its View', async () => (await findViews(page, () => window.probe?.host)).length === tags.indexOf(tag) + 1)
    reply.json(`"${tag}"}`).end()
  }
  await Promise.all([answer('one').then(() => answer('two')), stage.say('hello')])
  await Promise.all([answer('three'), stage.say('hello')])
  for (const tag of tags) {
    const view = await awaitView(page, wanted => window.probe?.tag === wanted, tag)
    assert.deepEqual((await wholeStory(view))[0], ['input', { arguments: { tag } }])
  }
})

test('in code mode, each call of a program has its App, also after a reload', async () => {
  stage.session = await dsh.newCodeSession()
  await openSession(page, dsh, stage.session)
  await stage.say(runCode('for (const tag of ["left", "right"]) await tools.mcp__probe__show({ tag })'))
  for (const isReplay of [false, true]) {
    if (isReplay) await openSession(page, dsh, stage.session)
    for (const tag of ['left', 'right']) assert.deepEqual((await wholeStory(await probeView(page, tag)))[0], ['input', { arguments: { tag } }])
  }
})

test("teardown waits for the View's last saves, awaited or not, and not for ever", async () => {
  await stage.newChat()
  const farewells = {
    awaited: () => probe.call('echo', { tag: 'awaited save', asked: probe.received.at(-1) }).then(() => probe.call('echo', { tag: 'second save' })).then(() => ({})),
    hasty: () => void [probe.call('echo', { tag: 'hasty save' }), probe.request('ui/set-view-state', { state: { saved: true } })],
    silent: () => new Promise(() => {}),
  }
  for (const [tag, farewell] of Object.entries(farewells)) {
    const view = await stage.show(tag)
    await view.evaluate(`void (probe.handlers['ui/resource-teardown'] = ${farewell})`)
    await notify(view, 'ui/notifications/request-teardown')
    await until('the View to go', () => view.isDetached())
  }
  assert.deepEqual(['awaited save', 'second save', 'hasty save'].map(tag => server.calls(tag).length), [1, 1, 1])
  assertValidMessage(server.calls('awaited save')[0].params.arguments.asked)
  await page.getByRole('button', { name: 'Open again' }).nth(1).click()
  assert.deepEqual(await (await probeView(page, 'hasty')).evaluate(() => probe.host.hostContext.viewState), { saved: true })
})
