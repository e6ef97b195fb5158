// The counter example: it shows 0 and + makes it 1, in dsh, over plain POSTs, and behind TCP forwards.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { launchBrowser, newPage, openSession, screenshot } from '../lib/browser.mjs'
import { counterServer } from '../lib/examples.mjs'
import { call, toolName } from '../lib/model.mjs'
import { forward, freePort } from '../lib/ports.mjs'
import { startServe } from '../lib/serve.mjs'
import { openStage } from '../lib/stage.mjs'
import { viewWith } from '../lib/views.mjs'

const port = await freePort()
// A server for each test in dsh, since a server has one count.
const servers = [counterServer(), counterServer('far')]
const stage = await openStage({ servers, config: { port } })
const { dsh, model } = stage

const shows = (view, count) => view.locator('#count').getByText(String(count), { exact: true }).waitFor()

async function countToOne(page) {
  const view = await viewWith(page, '#count')
  await shows(view, 0)
  await view.getByRole('button', { name: '+' }).click()
  await shows(view, 1)
  return view
}

test('in dsh, the model shows the counter and only the View can increment it', async () => {
  await stage.say(call('counter', 'show_counter'))
  assert.deepEqual(model.toolNames().filter(name => name.startsWith('mcp__counter__')), [toolName('counter', 'show_counter')])
  assert.equal(model.lastToolResult().text, 'The counter is at 0.')
  const view = await countToOne(stage.page)
  await screenshot(stage.page, 'counter-light')
  await dsh.setTheme('dark')
  await view.locator('html[data-theme=dark]').waitFor()
  await screenshot(stage.page, 'counter-dark')

  await stage.say(call('counter', 'increment_counter'))
  assert.equal(model.lastToolResult().isError, true)
  await stage.say(call('counter', 'show_counter'))
  assert.equal(model.lastToolResult().text, 'The counter is at 1.')
})

test('the count outlasts a reload of the page and a restart of the server', async () => {
  await stage.newChat()
  await stage.say(call('counter', 'show_counter'))
  const first = await viewWith(stage.page, '#count')
  await shows(first, 1)
  // Of the View's requests, only a save has an empty answer.
  await first.evaluate(() => {
    window.saved = new Promise(resolve => addEventListener('message', ({ data }) => JSON.stringify(data.result) === '{}' && resolve()))
  })
  await first.getByRole('button', { name: '+' }).click()
  await first.evaluate(() => window.saved)

  await stage.page.goto('about:blank')
  await dsh.start({ servers, config: { port } })
  await openSession(stage.page, dsh, stage.session)
  const second = await viewWith(stage.page, '#count')
  await shows(second, 2)
  await second.getByRole('button', { name: '+' }).click()
  await shows(second, 3)
})

test('behind forwards, with dsh on another port and Porthole on its own', async () => {
  using toDsh = await forward(dsh.port)
  using toPorthole = await forward(port)
  // On one machine a forward cannot have Porthole's number, so the browser is told to reach that number through it.
  const rules = [
    `MAP 127.0.0.1:${toDsh.port} 127.0.0.1:${toDsh.port}`,
    `MAP 127.0.0.1:${port} 127.0.0.1:${toPorthole.port}`,
    `MAP *.localhost:${port} 127.0.0.1:${toPorthole.port}`,
    'MAP * ~NOTFOUND',
  ]
  await using browser = await launchBrowser({ args: [`--host-resolver-rules=${rules.join(', ')}`] })
  const page = await newPage(browser)
  const session = await dsh.newSession()
  await openSession(page, { loginUrl: dsh.loginUrl.replace(`:${dsh.port}/`, `:${toDsh.port}/`) }, session)
  await dsh.say(session, call('far', 'show_counter'))
  await countToOne(page)
  assert.match(toDsh.sent(), /POST \/api\/porthole\/boot /)
  assert.match(toPorthole.sent(), /GET \/api\/socket /)
  assert.match(toPorthole.sent(), new RegExp(`\r\nHost: [\\w.-]+\\.localhost:${port}\r\n`))
})

test('over plain POSTs to `porthole serve`', async () => {
  await using serve = await startServe({ servers: [counterServer()] })
  const [session, tool] = ['posts', toolName('counter', 'show_counter')]
  const { meta, text } = await serve.post('tools/run', { session, tool })
  assert.equal(text, 'The counter is at 0.')
  const { handle } = (await serve.post('view/open', { call: { session, tool, logged: true, meta } })).opened
  assert.deepEqual((await serve.post('view/outcome', { handle })).result.structuredContent, { count: 0 })

  await serve.post('view/ready', { handle })
  const message = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'increment_counter', arguments: {} } }
  const { reply } = (await serve.post('view/send', { handle, message })).done
  assert.deepEqual([reply.id, reply.result.structuredContent], [1, { count: 1 }])

  await serve.post('view/close', { handle })
  await assert.rejects(serve.post('view/send', { handle, message }), { cause: 404 })
})
