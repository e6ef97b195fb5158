// Calls that end before their page has asked for a View, and a dsh that takes no chat nodes.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openPage, warden } from '../dsh/support.mjs'
import { newPage, openSession, screenshot } from '../lib/browser.mjs'
import { call } from '../lib/model.mjs'
import { findViews, probeView } from '../lib/views.mjs'
import { until } from '../lib/wait.mjs'
import { callTool } from '../probe/drive.mjs'
import { loggedServer, openProtocolStage, wholeStory } from './support/protocol.mjs'

const stage = await openProtocolStage({ servers: [loggedServer('probe').entry], rows: [warden().row], verbose: true })
const { dsh, page } = stage

/** Makes the page as slow as can be: it never gets to ask for a View. Each frame notes what its parents tell it. */
function neverAsk() {
  window.told = []
  addEventListener('message', ({ source, data }) => source === top && told.push(data.method ?? data.result))
  window.asked = []
  const post = Worker.prototype.postMessage
  Worker.prototype.postMessage = function (message) {
    const { method } = JSON.parse(message.text ?? '{}')
    asked.push(method)
    if (method !== 'view/open') post.call(this, message)
  }
}
await page.addInitScript(neverAsk)

test('a View gets its handshake, input and result with no word from its page', async () => {
  await stage.newChat()
  // The page takes and keeps only what is under five seconds old, and the machine may be slow.
  await page.evaluate(() => {
    const [now, later] = [Date.now(), setTimeout]
    Date.now = () => now
    window.setTimeout = (act, ms) => later(act, ms === 5000 ? 600_000 : ms)
  })
  const view = await stage.show('ahead')
  const [input, result] = await wholeStory(view)
  assert.deepEqual([input, result[1].structuredContent.tag], [['input', { arguments: { tag: 'ahead' } }], 'ahead'])
  assert.ok(await callTool(view, 'echo', { bytes: 3 }))
  const told = await view.parentFrame().evaluate(() => window.told)
  assert.ok(told.includes('ui/notifications/sandbox-resource-ready'))
  assert.deepEqual(told.filter(message => message?.hostInfo || /tool-(input|result)/.test(message)), [])
})

test('a result that went ahead and was then blocked reaches no View, and its handle is given back', async () => {
  await stage.newChat()
  await stage.say(call('probe', 'show', { tag: 'blocked', warden: 'block' }))
  await until('the handle to be closed', () => page.evaluate(() => asked.includes('view/close')))
  assert.deepEqual(await findViews(page, () => window.probe), [])
})

test('a page that gives no handle back gets no more than 16', async () => {
  await page.close()
  const frozen = await openPage(dsh)
  const pushed = () => frozen.messages.filter(params => params.opened)
  await stage.say(Array.from({ length: 20 }, (_, tag) => call('probe', 'show', { tag })).join('\n'))
  await until('16 pushes', () => pushed().length === 16)
  await frozen.request('view/close', { handle: pushed()[0].opened.handle })
  await stage.say(call('probe', 'show', { tag: 'last' }))
  await until('the last push', () => pushed().at(-1).opened.ended.input.tag === 'last')
  assert.equal(pushed().length, 17)
})

test('without uiConversation, an App is shown in its tool row', async () => {
  stage.page = await newPage(stage.browser)
  // dsh's own scripts need the service, and name it in double quotes.
  await stage.page.route(url => url.origin === dsh.origin && url.pathname.startsWith('/plugins'), async route => {
    if (route.request().resourceType() !== 'script') return route.continue()
    const response = await route.fetch()
    await route.fulfill({ response, body: (await response.text()).replaceAll("['uiConversation']", "['renamed']") })
  })
  stage.session = await dsh.newSession()
  await openSession(stage.page, dsh, stage.session)
  await stage.say(call('probe', 'show', { tag: 'row' }))
  const view = await probeView(stage.page, 'row')
  assert.ok(await callTool(view, 'echo', { bytes: 3 }))
  assert.equal(await stage.page.locator('[data-chat-call-id] .porthole-card').count(), 1)
  await screenshot(stage.page, 'tool-row')
})
