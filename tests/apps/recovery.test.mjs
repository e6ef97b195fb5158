// Apps across faults, reloads and restarts, in dsh and Chromium. The tests share one App, and run in order.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { binaryOf } from '../dsh/support.mjs'
import { openSession } from '../lib/browser.mjs'
import { answerPrompt } from '../lib/consent.mjs'
import { call } from '../lib/model.mjs'
import { probeView } from '../lib/views.mjs'
import { until } from '../lib/wait.mjs'
import { ask, callTool, received } from '../probe/drive.mjs'
import { begin, laneUse, loggedServer, openProtocolStage, story, text, viewOfTool, viewsFlag, wholeStory } from './support/protocol.mjs'

const [server, old] = [loggedServer('probe', ['--full', viewsFlag('crashed', 'killed', 'dropped')]), loggedServer('old')]
const oldPlugin = { insert: [{ id: 'old-plugin', name: join(import.meta.dirname, 'support/old-plugin.mjs') }] }
const stage = await openProtocolStage({ servers: [server.entry], rows: [oldPlugin], tab: { height: 3000 } })
const { dsh, model, page } = stage
const main = stage.session
const RESULT = { content: [text('kept')], structuredContent: { tag: 'kept', n: 1 }, _meta: { 'x/y': 2 } }
const INPUT = { tag: 'kept', result: RESULT }
const UPDATE = { method: 'notifications/resources/updated', params: { uri: 'probe://bytes/1' } }
const SAMPLING = ['sampling/createMessage', { messages: [{ role: 'user', content: text('hm') }], maxTokens: 9 }]
const stateOf = view => view.evaluate(() => probe.host.hostContext.viewState)
const awaitCalls = view => until('calls to work', async () => (await callTool(view, 'echo')).result)
let view, oldSession

async function reopen(session = main) {
  await openSession(page, dsh, session)
  view = await probeView(page, 'kept')
  assert.deepEqual(await story(view), [['input', { arguments: INPUT }], ['result', RESULT]])
  assert.equal(server.calls('kept').length, 1)
}

/** Causes `fault` while a call of the model's and one of the View's are running, and gives the end of the first. */
async function survive(tool, fault) {
  await dsh.send(main, call('probe', tool, { tag: tool, hang: true }))
  const waiting = await viewOfTool(page, tool)
  const interrupted = await begin(view, 'tools/call', { name: 'echo', arguments: { tag: `${tool} too`, hang: true } })
  await Promise.all([server.awaitCall(tool), server.awaitCall(`${tool} too`)])
  await fault()
  assert.equal((await interrupted.answer()).error.code, -32000)
  assert.deepEqual((await wholeStory(waiting)).map(([kind]) => kind), ['input', 'cancelled'])
  await dsh.idle(main)

  await awaitCalls(view)
  const [before, updates] = [await laneUse(view), (await received(view, UPDATE.method)).length]
  await until('a lane and the subscription', async () => {
    await callTool(view, 'echo', { notify: [UPDATE] })
    return (await laneUse(view)) > before && (await received(view, UPDATE.method)).length > updates
  })
  assert.deepEqual([await view.inputValue('#note'), (await story(view)).length], ['unsaved', 2])
  assert.deepEqual([(await interrupted.answers()).length, server.calls(tool).length, server.calls(`${tool} too`).length], [1, 1, 1])
}

test('a View starts without state, and saves one of up to 256 KiB', async () => {
  view = await stage.show('kept', INPUT)
  const save = bytes => ask(view, 'ui/set-view-state', { state: { a: 'x'.repeat(bytes - '{"a":""}'.length) } })
  assert.deepEqual([await stateOf(view), await view.evaluate(() => probe.host.hostCapabilities.viewState)], [null, { maxBytes: 262_144 }])
  assert.deepEqual([await save(262_144), (await save(262_145)).error.code], [{ result: {} }, -32602])
  await view.evaluate(() => Promise.all(Array.from({ length: 51 }, (_, page) => probe.request('ui/set-view-state', { state: { page } }))))
})

test('after a page reload, a View gets its input, result and newest state, and the tool does not run again', async () => {
  await reopen()
  assert.deepEqual(await stateOf(view), { page: 50 })
  await view.fill('#note', 'unsaved')
  await ask(view, 'resources/subscribe', UPDATE.params)
})

test('when its server crashes, running calls fail once, and an open View keeps its state and works again', () =>
  survive('crashed', () => callTool(view, 'echo', { exit: true })))

test('when the binary is killed, running calls fail once, and an open View keeps its state and works again', () =>
  survive('killed', async () => process.kill(await binaryOf(dsh), 'SIGKILL')))

test('when the WebSocket drops, an open View keeps its state and works again', () => survive('dropped', async () => {
  // The page's worker holds the socket, and gives it away when it next sends.
  await page.workers().at(-1).evaluate(() => {
    WebSocket.prototype.send = function () { this.close() }
    dispatchEvent(new MessageEvent('message', { data: { maxUnsent: Infinity } }))
  })
  await dsh.cancel(main)
}))

test('a fork shows the same result, with a state of its own', async () => {
  const { sessionId: fork } = await dsh.request('session/fork', { sessionId: main })
  await dsh.say(fork, 'hello')
  await reopen(fork)
  assert.deepEqual(await stateOf(view), { page: 50 })
  await ask(view, 'ui/set-view-state', { state: null })
  await reopen()
  assert.deepEqual(await stateOf(view), { page: 50 })
})

test('result, state, model context and consent outlast a restart of dsh', async () => {
  await ask(view, 'ui/update-model-context', { content: [text('from before the restart')] })
  await Promise.all([ask(view, ...SAMPLING), answerPrompt(page, 'Always allow')])
  oldSession = await dsh.newSession()
  await dsh.say(oldSession, call('old', 'show', { tag: 'old' }))

  await dsh.start({ servers: [server.entry, old.entry] })
  await reopen()
  assert.deepEqual(await stateOf(view), { page: 50 })
  assert.ok((await ask(view, ...SAMPLING)).result)
  await page.getByRole('button', { name: 'What this App told the model' }).click()
  await page.locator('.porthole-card').getByText('from before the restart').waitFor()
  await until('the context', async () => (await stage.say('hello'), model.lastMessages().includes('from before the restart')))
})

test("a row of the plugin that Porthole replaces opens as an App, and can keep state", async () => {
  const open = async () => (await openSession(page, dsh, oldSession), probeView(page, 'old'))
  const first = await open()
  assert.deepEqual(await story(first), [['input', { arguments: { tag: 'old' } }], ['result', { content: [text('from before')], structuredContent: { tag: 'old' } }]])
  assert.ok((await callTool(first, 'echo', { tag: 'new' })).result)
  await ask(first, 'ui/set-view-state', { state: { is: 'kept' } })
  assert.deepEqual([await stateOf(await open()), old.got('tools/call').length], [{ is: 'kept' }, 1])
})

test('with its server removed, an App shows from the stored copy and its calls say why they fail', async () => {
  await dsh.start({ servers: [] })
  await reopen()
  assert.match((await callTool(view, 'echo')).error.message, /probe is no longer configured/)
})
