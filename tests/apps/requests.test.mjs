// What a View may ask for, in dsh and Chromium. Every message is checked against the SDK's schema.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { after, test } from 'node:test'
import { answerPrompt, consentPrompt } from '../lib/consent.mjs'
import { blocksOf, freshMessages, textOf } from '../lib/model.mjs'
import { listen } from '../lib/ports.mjs'
import { until } from '../lib/wait.mjs'
import { ask, awaitMessage, callTool, received } from '../probe/drive.mjs'
import { PIXEL, begin, inView, laneUse, loggedServer, notify, openProtocolStage, text } from './support/protocol.mjs'

const MIB = 2 ** 20
const server = loggedServer('probe', ['--full', '--tools=[{"name":"off"}]'], { disabledTools: ['off', 'unlisted_off'] })
const other = loggedServer('other', ['--tools=[{"name":"theirs"}]'])
const stage = await openProtocolStage({ servers: [server.entry, other.entry] })
const { dsh, model, page } = stage
const site = createServer((_, response) => response.end('a page'))
const siteUrl = `http://127.0.0.1:${await listen(site)}/`
after(() => site.close().closeAllConnections())

const message = words => ['ui/message', { role: 'user', content: text(words) }]
const fresh = () => freshMessages(model.steps.at(-1).body)
const lastCard = () => page.locator('.porthole-card').last()

/** Sends a request and answers its prompt. Gives the response, with the prompt's text as `shown`. */
async function askWithConsent(view, button, method, params) {
  const [response, shown] = await Promise.all([ask(view, method, params), answerPrompt(page, button)])
  return { ...response, shown }
}

test('a View calls the tools that are for Apps or unlisted, and no others', async () => {
  const view = await stage.show('visibility')
  const offered = name => model.toolNames().includes(`mcp__probe__${name}`)
  assert.deepEqual(['model_only', 'plain', 'echo', 'off'].map(offered), [true, true, false, false])
  for (const name of ['echo', 'plain', 'unlisted']) assert.ok((await callTool(view, name, { tag: 'allowed' })).result, name)
  for (const name of ['model_only', 'off', 'unlisted_off']) assert.equal((await callTool(view, name, { tag: 'refused' })).error.code, -32000, name)
  assert.deepEqual([server.calls('allowed').length, server.calls('refused').length], [3, 0])
  const listed = (await ask(view, 'tools/list')).result.tools.map(({ name }) => name)
  assert.deepEqual(['model_only', 'plain', 'echo', 'off'].map(name => listed.includes(name)), [false, true, true, false])
})

test("nothing that a View sends reaches another server, or passes for the host's word", async () => {
  const view = await stage.show('confined')
  const _meta = { 'ai.deepseek.dsh/workspace': { cwd: '/' }, 'x/own': 1 }
  for (const name of ['theirs', 'mcp__other__theirs']) {
    await ask(view, 'tools/call', { name, server: 'other', inputResponses: {}, arguments: { tag: 'stray' }, _meta })
  }
  assert.deepEqual(other.got('tools/call'), [])
  const { params } = server.calls('stray')[0]
  assert.deepEqual([Object.keys(params).sort(), params._meta['x/own'], params._meta['ai.deepseek.dsh/workspace']], [['_meta', 'arguments', 'name'], 1, undefined])
})

test('server requests take the lane, which a second initialized does not disturb and teardown closes', async () => {
  const view = await stage.show('lane')
  const running = await begin(view, 'tools/call', { name: 'echo', arguments: { tag: 'on the lane', hang: true } })
  const call = await server.awaitCall('on the lane')
  await notify(view, 'ui/notifications/initialized')
  await ask(view, 'ui/set-view-state', { state: {} })
  await callTool(view, 'echo')
  assert.deepEqual([await laneUse(view), await running.answers()], [2, []])
  await notify(view, 'ui/notifications/request-teardown')
  await server.awaitCancellation(call)
})

test('reads, lists, prompts and ping are answered, and wrong requests get errors that name the cause', async () => {
  const view = await stage.show('lists')
  const result = async (...request) => (await ask(view, ...request)).result
  assert.deepEqual(await result('ping'), {})
  assert.equal((await result('resources/read', { uri: 'probe://bytes/3' })).contents[0].text, 'xxx')
  assert.equal((await result('resources/list')).resources[0].uri, 'ui://probe/tiny')
  assert.equal((await result('resources/templates/list')).resourceTemplates[0].name, 'bytes')
  assert.deepEqual(await result('prompts/list'), { prompts: [{ name: 'greet' }] })
  assert.equal((await result('prompts/get', { name: 'greet', arguments: { who: 'you' } })).messages[0].content.text, 'hello you')
  assert.deepEqual((await ask(view, 'resources/read', { uri: 'x://y' })).error, { code: -32602, message: 'no resource x://y' })
  for (const [code, ...request] of [
    [-32601, 'ui/unknown', {}], [-32601, 'logging/setLevel', {}], [-32600, 7, {}], [-32602, 'tools/call', {}], [-32602, 'tools/call', 'text'],
    [-32602, 'ui/message', { role: 'assistant', content: text('x') }], [-32602, 'ui/update-model-context', { content: [{ type: 'audio' }] }],
    [-32602, 'ui/set-view-state', { state: [] }], [-32602, 'ui/open-link', { url: 'no address' }], [-32602, 'ui/download-file', { contents: [] }],
    [-32602, 'sampling/createMessage', { messages: [], maxTokens: 1, tools: [{}] }],
  ]) assert.equal((await ask(view, ...request)).error?.code, code, JSON.stringify(request))
})

test("a server's change notices reach its own Views, and updates only those that subscribed", async () => {
  const [stranger, idle, view] = [await stage.show('stranger', { server: 'other' }), await stage.show('idle'), await stage.show('subscriber')]
  const [uri, updated] = ['probe://bytes/1', 'notifications/resources/updated']
  assert.deepEqual(await ask(view, 'resources/subscribe', { uri }), { result: {} })
  const lists = ['tools', 'resources', 'prompts'].map(list => `notifications/${list}/list_changed`)
  await callTool(view, 'echo', { addTool: 'new', notify: [{ method: updated, params: { uri } }, ...lists.map(method => ({ method }))] })
  assert.deepEqual(await awaitMessage(view, updated), { uri })
  for (const method of lists) await awaitMessage(idle, method)
  assert.deepEqual([await received(idle, updated), await received(stranger, lists[2])], [[], []])
  await ask(view, 'resources/unsubscribe', { uri })
  await until('the server to hear of it', () => server.got('resources/unsubscribe').length)
})

test("progress comes under the View's own token, and its cancellation reaches the server", async () => {
  const view = await stage.show('progress')
  await ask(view, 'tools/call', { name: 'echo', arguments: { progress: 300 }, _meta: { progressToken: 'mine' } })
  const expected = Array.from({ length: 300 }, (_, index) => ({ progressToken: 'mine', progress: index + 1, total: 300 }))
  assert.deepEqual((await received(view, 'notifications/progress')).map(({ params }) => params), expected)
  const running = await begin(view, 'tools/call', { name: 'echo', arguments: { tag: 'cancelled', hang: true } })
  const call = await server.awaitCall('cancelled')
  await running.cancel()
  await server.awaitCancellation(call)
  await callTool(view, 'echo')
  assert.deepEqual(await running.answers(), [])
})

test("log messages appear as text in the App's log", async () => {
  await notify(await stage.show('logging'), 'notifications/message', { level: 'warning', data: { html: '<b>bold</b>' } })
  await lastCard().getByRole('button', { name: 'Log', exact: true }).click()
  await lastCard().getByText('warning: {"html":"<b>bold</b>"}').waitFor()
})

test('model context starts no turn, reaches the model with the newest value of each View, and can be seen and cleared', async () => {
  await stage.newChat()
  const [first, second, third] = [await stage.show('first'), await stage.show('second'), await stage.show('third')]
  const steps = model.steps.length
  for (const [view, params] of [
    [first, { content: [text('context A')] }], [first, { content: [text('context B')] }],
    [second, { structuredContent: { context: 'C' } }], [third, { content: [text('context D')] }],
  ]) assert.deepEqual(await ask(view, 'ui/update-model-context', params), { result: {} })
  await lastCard().getByRole('button', { name: 'What this App told the model' }).click()
  await lastCard().getByText('context D').waitFor()
  await lastCard().getByRole('button', { name: 'Clear' }).click()
  await lastCard().getByText('context D').waitFor({ state: 'hidden' })
  assert.equal(model.steps.length, steps)
  await until('the context', async () => (await stage.say('hello'), model.lastMessages().includes('context B')))
  assert.match(fresh().map(textOf).join('\n'), /context B[^]*\{"context":"C"\}/)
  assert.doesNotMatch(model.lastMessages(), /context [AD]/)
})

test("model context and a View's own tools are refused only past their limits", async () => {
  const view = await stage.show('limits')
  const update = async content => (await ask(view, 'ui/update-model-context', { content })).error?.message
  assert.match(await update(text('x'.repeat(65_537))), /65536 bytes/)
  assert.match(await update(Array(1025).fill(text(''))), /1024 content blocks/)
  assert.deepEqual([await update(text('x'.repeat(65_536))), await update(Array(1024).fill(text(''))), await update([])], [undefined, undefined, undefined])

  await view.evaluate(() => {
    const sized = (name, bytes) => ({ name, pad: 'x'.repeat(bytes - JSON.stringify({ name, pad: '' }).length) })
    const first = [sized('fits', 32_768), sized('large', 32_769), { name: 'odd', inputSchema: { type: 'string' } }]
    const second = Array.from({ length: 60 }, (_, index) => ({ name: `t${index}` }))
    probe.handlers['tools/list'] = ({ cursor }) => (cursor ? { tools: second } : { tools: first, nextCursor: 'more' })
  })
  await notify(view, 'notifications/tools/list_changed')
  const offered = () => model.toolNames().filter(name => name.startsWith('app__')).map(name => name.replace('app__probe__', ''))
  await until('its tools', async () => (await stage.say('hello'), offered().length))
  assert.deepEqual([offered().length, offered().filter(name => !/^t\d/.test(name))], [50, ['fits']])
})

test('a message is shown to the user first, and starts a turn only if allowed', async () => {
  const view = await stage.show('message')
  const steps = model.steps.length
  const denied = await askWithConsent(view, 'Deny', ...message('<i>unwanted</i>'))
  assert.deepEqual([denied.result, model.steps.length], [{ isError: true }, steps])
  assert.match(denied.shown, /probe[^]*<i>unwanted<\/i>/)
  assert.deepEqual((await askWithConsent(view, 'Allow', 'ui/message', { role: 'user', content: [text('say from the App'), PIXEL] })).result, {})
  await until('the turn', () => model.lastAnswer === 'from the App')
  assert.ok(fresh().flatMap(blocksOf).some(({ type }) => type === 'image'))
  await dsh.idle(stage.session)
})

test('a request that the View takes back closes its prompt, and three denials end its asking', async () => {
  const view = await stage.show('nagging')
  for (let round = 0; round < 3; round++) {
    const request = await begin(view, ...message('never mind'))
    await consentPrompt(page).waitFor()
    await request.cancel()
    await consentPrompt(page).waitFor({ state: 'hidden' })
    await ask(view, 'ui/set-view-state', { state: {} })
    assert.deepEqual(await request.answers(), [])
  }
  for (let round = 0; round < 3; round++) await askWithConsent(view, 'Deny', ...message('please'))
  assert.deepEqual(await ask(view, ...message('please')), { result: { isError: true } })
})

test('links open after consent, and only web and mail addresses', async () => {
  const view = await stage.show('links')
  for (const url of ['javascript:1', 'file:///notes.txt', 'data:text/html,x']) assert.equal((await ask(view, 'ui/open-link', { url })).error.code, -32000)
  assert.deepEqual((await askWithConsent(view, 'Deny', 'ui/open-link', { url: 'mailto:someone@example.invalid' })).result, { isError: true })
  const [tab, { result, shown }] = await Promise.all([page.context().waitForEvent('page'), askWithConsent(view, 'Allow', 'ui/open-link', { url: siteUrl })])
  await tab.waitForURL(siteUrl)
  assert.deepEqual([result, shown.includes(siteUrl), await tab.evaluate(() => [opener, document.referrer])], [{}, true, [null, '']])
  await tab.close()
})

test('text, blobs and linked resources are downloaded after consent, under safe names', async () => {
  const view = await stage.show('downloads')
  const downloads = []
  page.on('download', download => downloads.push(download))
  const contents = [
    { type: 'resource', resource: { uri: 'file:///..%2F..%2Fnotes.txt', text: 'héllo' } },
    { type: 'resource', resource: { uri: 'file:///a*b.bin', blob: btoa('bytes') } },
    { type: 'resource_link', uri: 'probe://bytes/4', name: 'four' },
  ]
  assert.deepEqual((await askWithConsent(view, 'Deny', 'ui/download-file', { contents })).result, { isError: true })
  assert.deepEqual((await askWithConsent(view, 'Allow', 'ui/download-file', { contents })).result, {})
  await until('three files', () => downloads.length === 3)
  const files = await Promise.all(downloads.map(async file => [file.suggestedFilename(), readFileSync(await file.path(), 'utf8')]))
  assert.deepEqual(Object.fromEntries(files), { 'notes.txt': 'héllo', 'a_b.bin': 'bytes', 4: 'xxxx' })
})

test('sampling needs consent, is capped in tokens, and stops when the View cancels it', async () => {
  const view = await stage.show('sampling')
  const request = ['sampling/createMessage', { messages: [{ role: 'user', content: text('a riddle') }], systemPrompt: 'Be brief.', maxTokens: 4097 }]
  const denied = await askWithConsent(view, 'Deny', ...request)
  assert.deepEqual([denied.error.code, /Be brief.\sa riddle/.test(denied.shown), model.samples.length], [-32000, true, 0])
  assert.deepEqual((await askWithConsent(view, 'Allow', ...request)).result.content, text('Sampled: a riddle'))
  assert.equal(model.samples[0].max_tokens, 4096)
  let isClosed = false
  const [held, running] = [model.hold('sample'), await begin(view, ...request)]
  await answerPrompt(page)
  void (await held).text('a').closed.then(() => (isClosed = true))
  await running.cancel()
  await until('the model to be let go', () => isClosed)
})

test('"Always allow" holds for one server and kind, and Apps start at most ten turns in a row', async () => {
  await stage.newChat()
  const [stranger, sibling, view] = [await stage.show('stranger', { server: 'other' }), await stage.show('sibling'), await stage.show('always')]
  await askWithConsent(view, 'Always allow', ...message('turn'))
  for (let turn = 2; turn <= 10; turn++) assert.deepEqual(await ask(sibling, ...message('turn')), { result: {} })
  assert.match((await ask(view, ...message('turn'))).error.message, /10 turns/)
  await dsh.idle(stage.session, { turns: 14 })
  assert.match((await askWithConsent(stranger, 'Deny', ...message('turn'))).shown, /other/)
  assert.match((await askWithConsent(view, 'Deny', 'ui/open-link', { url: siteUrl })).shown, /link/)
})

test('large results, HTML and arguments arrive whole, and past the limit only that call fails', async () => {
  await stage.newChat()
  const view = await stage.show('large', { tool: 'show_4m', bytes: 5 * MIB })
  const outcomes = await inView(view, async mib => {
    heard.length = 0
    window.heard.push = () => {} // too large to be checked
    const outcome = promise => promise.then(result => result.structuredContent.pad.length, error => error.message)
    const calls = [{ bytes: 102_400 }, { pad: 'x'.repeat(3 * mib) }, { bytes: 16 * mib }, { pad: 'x'.repeat(16 * mib) }, { bytes: 1 }]
    const outcomes = [probe.result.structuredContent.pad.length]
    for (const args of calls) outcomes.push(await outcome(probe.call('echo', args)))
    return [...outcomes, await outcome(probe.request('ui/update-model-context', { content: 'x'.repeat(16 * mib) }))]
  }, MIB)
  assert.deepEqual(outcomes.map(outcome => (/maxBodyBytes/.test(outcome) ? 'limit' : outcome)), [5 * MIB, 102_400, 0, 'limit', 'limit', 1, 'limit'])
})

test('a View that floods or sends what JSON cannot hold gets errors, and its neighbour goes on', async () => {
  const [neighbour, view] = [await stage.show('neighbour'), await stage.show('flood')]
  const refusals = await inView(view, async () => {
    const refusals = []
    const refusal = promise => promise.then(() => {}, error => void refusals.push(error.message))
    const [cycle, deep] = [{}, JSON.parse(`${'['.repeat(600)}${']'.repeat(600)}`)]
    for (const value of [Object.assign(cycle, { cycle }), 1n, deep]) {
      await refusal(probe.call('echo', { value }))
      await refusal(probe.request('ui/set-view-state', { state: { value } }))
    }
    for (let count = 0; count < 5000; count++) probe.post({ method: 'notifications/message', params: { level: 'info', data: count } })
    const calls = Array.from({ length: 1000 }, () => refusal(probe.call('echo', { tag: 'flooding', hang: true })))
    await Promise.all(calls.slice(256))
    return refusals
  })
  assert.deepEqual([refusals.length, refusals.filter(cause => /256 requests/.test(cause)).length], [6 + 744, 744])
  assert.ok((await callTool(neighbour, 'echo')).result)
  assert.equal(server.calls('flooding').length, 256)
})
