// The API of `porthole serve`: who may use it, and its limits by POST, WebSocket and lane, under a memory cap.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { test } from 'node:test'
import { scratch } from '../lib/paths.mjs'
import { startServe } from '../lib/serve.mjs'
import { shared } from '../lib/stage.mjs'
import { poll, until } from '../lib/wait.mjs'
import { probeServer } from '../probe/config.mjs'
import { WAYS, closeOf, openLane, openPage, openSocket, openView, rawPost, rpc, ticketOf } from './support/api.mjs'
import { loggedServer } from './support/protocol.mjs'

const MIB = 2 ** 20
const SMALL = 100_000
const PAGE = 'http://localhost:5173'
const declares = domain => ({ ui: { csp: { connectDomains: [`https://${domain}.example`] } } })
const RESOURCES = {
  'ui://r/blob': { read: { blob: btoa('<p>from a blob') } },
  'ui://r/listed': { read: { text: '<p>' }, listed: { _meta: declares('listed') } },
  'ui://r/both': { read: { text: '<p>', _meta: { ui: {} } }, listed: { _meta: declares('listed') } },
  'ui://r/domain': { read: { text: '<p>', _meta: { ui: { domain: 'maps.example' } } } },
  'ui://r/text': { read: { text: '<p>', mimeType: 'text/plain' } },
}
const TOOLS = [
  ...Object.keys(RESOURCES).map(resourceUri => ({ name: resourceUri.slice(7), _meta: { ui: { resourceUri } } })),
  { name: 'file', _meta: { ui: { resourceUri: 'file:///view.html' } } },
  { name: 'flat', _meta: { 'ui/resourceUri': 'ui://probe/tiny' } },
]
const server = loggedServer('probe', ['--full', `--resources=${JSON.stringify(RESOURCES)}`, `--tools=${JSON.stringify(TOOLS)}`])
const [small, serve] = await Promise.all([
  startServe({ servers: [server.entry], config: { maxBodyBytes: SMALL, maxResultMetaBytes: SMALL / 2 }, args: ['--origin', PAGE] }),
  startServe({ servers: [probeServer()] }),
])
const neighbour = await openLane(serve, await openView(serve))
execFileSync('prlimit', [`--pid=${serve.pid}`, `--data=${320 * MIB}:`])
shared(small)
shared(serve)

const echo = args => ['tools/call', { name: 'echo', arguments: args }]
const assertServing = async () => assert.ok((await neighbour.ask(...echo({}))).result, serve.log)

/** A path, and the function that makes it exist, which ends the calls that wait for it. */
function gate() {
  const path = join(scratch('gate'), 'open')
  return [path, () => writeFileSync(path, '')]
}

test('POST and WebSocket need the token, a loopback Host, and the origin that the token is for', async () => {
  for (const [status, token, headers] of [
    [200, small.token, {}], [200, small.token, { origin: PAGE }], [200, small.token, { host: 'localhost:1' }],
    [401, 'wrong', {}], [401, serve.token, { origin: PAGE }],
    [403, small.token, { origin: 'http://localhost:5174' }], [403, small.token, { origin: 'null' }],
    [403, small.token, { host: 'rebound.example' }], [403, small.token, { host: '127.0.0.1.example' }],
  ]) {
    const label = JSON.stringify([status, headers])
    assert.equal((await rawPost({ url: small.url, token }, 'catalog', '', headers)).status, status, label)
    const opening = openSocket(`${small.url}/api/socket`, token, headers)
    if (status === 200) (await opening).terminate()
    else await assert.rejects(opening, new RegExp(status), label)
  }
  const refused = await rawPost(small, 'catalog', '', { authorization: '' })
  assert.deepEqual([refused.status, refused.headers['access-control-allow-origin']], [401, '*'])
  assert.equal((await fetch(`${small.url}/api/catalog`)).status, 405)
})

test('a wrong operation gets an error that names the cause, and the socket lives on', async () => {
  using page = await openPage(small)
  page.send('not JSON')
  for (const [status, cause, operation, params] of [
    [404, /no method nothing/, 'nothing', {}],
    [400, /missing field `call`/, 'view/open', {}],
    [404, /closed/, 'view/input', { handle: 'x' }],
    [403, /not in the store/, 'view/open', { call: { meta: { kind: 'porthole/app', ref: 'x' } } }],
    [403, /no connected server has the tool x/, 'tools/run', { session: 's', tool: 'x' }],
  ]) {
    const posted = await rawPost(small, operation, JSON.stringify(params))
    assert.deepEqual([posted.status, JSON.parse(posted.body).error], [status, (await page.ask(operation, params)).error])
    assert.match(posted.body, cause)
  }
})

test('a View is named by either key, read as text or blob, checked for its type, and read once', async () => {
  const open = name => openView(small, `mcp__probe__${name}`)
  for (const name of ['flat', 'show', 'blob']) assert.ok((await open(name)).handle)
  assert.equal(server.got('resources/read').filter(({ params }) => params.uri === 'ui://probe/tiny').length, 1)
  assert.deepEqual([(await open('listed')).domains, (await open('both')).domains], [['https://listed.example'], []])
  await assert.rejects(openView(small, 'mcp__probe__show_missing'), /no resource ui:\/\/probe\/missing/)
  for (const name of ['plain', 'file']) assert.equal((await small.post('tools/run', { session: 's', tool: `mcp__probe__${name}` })).meta, null)
  await assert.rejects(open('text'), /has the MIME type/)
})

test('a resource with a declared domain has an origin of its own', async () => {
  const origins = []
  for (const name of ['blob', 'both', 'domain', 'domain']) origins.push((await openView(small, `mcp__probe__${name}`)).origin)
  assert.deepEqual(origins.map(origin => origins.indexOf(origin)), [0, 0, 2, 2])
})

test('without a chat, messages, model context and sampling are neither advertised nor acknowledged', async () => {
  const view = await openView(small)
  const send = await WAYS.POST(small, view)
  for (const [capability, method] of Object.entries({ message: 'ui/message', updateModelContext: 'ui/update-model-context', sampling: 'sampling/createMessage' })) {
    assert.deepEqual([view.capabilities[capability], (await send(method, {})).error.code], [undefined, -32601])
  }
})

test("a lane needs its View's origin and a fresh ticket, carries only server requests, and ends with the View", async () => {
  const [view, stranger] = [await openView(small), await openView(small, 'mcp__probe__listed')]
  const ticket = await ticketOf(small, view)
  await assert.rejects(openLane(small, stranger, ticket), /404/)
  await assert.rejects(openLane(small, view, small.token), /404/)
  await assert.rejects(openSocket(`${small.url}/lane`, ticket, { host: new URL(view.origin).host, origin: stranger.origin }), /404/)
  await assert.rejects(openSocket(`${small.url}/api/socket`, ticket), /401/)
  const first = await openLane(small, view, ticket)
  await assert.rejects(openLane(small, view, ticket), /404/)
  for (const method of ['ui/open-link', 'ui/set-view-state', 'resources/subscribe', 'view/open', 'tools/run']) {
    assert.match((await first.ask(method)).error.message, /a lane carries only/)
  }
  assert.match((await first.ask('tools/call', { name: 'model_only' })).error.message, /not available to Apps/)
  assert.equal((await first.ask('tools/call', '{"name":"echo","name":"model_only"}')).error.code, -32602)

  const second = await openLane(small, view)
  await closeOf(first)
  void second.ask(...echo({ tag: 'at the end', hang: true }))
  const running = await server.awaitCall('at the end')
  await small.post('view/close', { handle: view.handle })
  await Promise.all([closeOf(second), server.awaitCancellation(running)])
})

for (const [way, connect] of Object.entries(WAYS)) {
  test(`by ${way}, size and nesting are refused only past their limits`, async () => {
    const view = await openView(small)
    const send = await connect(small, view)
    // A POST's body is what counts; on a socket it is the View's message.
    const wrapping = way === 'POST' ? `{"handle":"${view.handle}","message":}`.length : 0
    const sized = bytes => send('tools/list', { pad: 'x'.repeat(bytes - wrapping - rpc(1, 'tools/list', { pad: '' }).length) })
    const nested = levels => send('tools/call', `{"name":"echo","arguments":{"a":${'['.repeat(levels - 3)}${']'.repeat(levels - 3)}}}`)
    const withMeta = bytes => send('tools/call', { name: 'echo', _meta: { a: 'x'.repeat(bytes - '{"a":""}'.length) } })
    for (const [attempt, limit, name] of [[sized, SMALL, /maxBodyBytes/], [nested, 512, /512 levels/], [withMeta, 65_536, /_meta may have 65536/]]) {
      assert.match((await attempt(limit + 1)).error.message, name)
      assert.equal((await attempt(limit)).error, undefined)
    }
    assert.match((await send(...echo({ bytes: SMALL }))).error.message, /maxBodyBytes/)
    assert.ok((await send(...echo({ bytes: SMALL - 1000 }))).result)
  })

  test(`by ${way}, a View has at most 256 requests and 32 MiB in flight`, async () => {
    const send = await connect(serve, await openView(serve))
    for (const [count, pad, name] of [[256, '', /256 requests/], [4, 'x'.repeat(8 * MIB - 1000), /33554432 bytes/]]) {
      const [waitFor, open] = gate()
      const calls = Array.from({ length: count + 1 }, () => send('tools/call', { name: 'echo', arguments: { waitFor }, pad }))
      assert.match((await Promise.race(calls)).error.message, name)
      await assertServing()
      open()
      assert.equal((await Promise.all(calls)).filter(({ result }) => result).length, count)
    }
  })
}

test('a result past maxResultMetaBytes gives its text, and tells its View why there is no more', async () => {
  const outcome = async bytes => small.post('view/outcome', await openView(small, 'mcp__probe__show', { bytes }))
  assert.ok((await outcome(SMALL / 2 - 1000)).result)
  assert.match((await outcome(SMALL / 2)).cancelled, /maxResultMetaBytes/)
  assert.match((await small.post('tools/run', { session: 's', tool: 'mcp__probe__show', arguments: { bytes: SMALL / 2 } })).text, /^done/)
  await assert.rejects(openView(small, 'mcp__probe__show_400k'), /maxBodyBytes/)
})

test('a download has up to 16 files, and a list of millions is refused before it is read', async () => {
  const send = await WAYS.POST(serve, await openView(serve))
  const download = count => send('ui/download-file', `{"contents":[${'{},'.repeat(count - 1)}{}]}`)
  assert.equal((await download(16)).ask.kind, 'download')
  for (const count of [17, 2_500_000]) assert.match((await download(count)).error.message, /16 files/)
})

test('all Views together have at most 128 MiB in flight, whatever part of a message the bytes are in', async () => {
  const views = await Promise.all(Array.from({ length: 5 }, () => openView(serve)))
  const lanes = await Promise.all(views.map(view => openLane(serve, view)))
  const message = id => JSON.stringify({ id, method: 'tools/call', params: echo({ hang: true })[1], pad: 'x'.repeat(8 * MIB - 1000) })
  for (const lane of lanes.slice(0, 4)) {
    for (const id of 'abcd') lane.send(message(id))
    await lane.ask('ping')
  }
  assert.match((await lanes[4].ask('tools/list', { pad: 'x'.repeat(MIB) })).error.message, /all Views together/)
  await Promise.all(views.slice(0, 4).map(view => serve.post('view/close', view)))
  await until('room', async () => (await lanes[4].ask('tools/list', { pad: 'x'.repeat(MIB) })).result)
})

test('POST bodies that never finish take at most 128 MiB', async () => {
  const headers = { authorization: `Bearer ${serve.token}`, 'content-length': 16 * MIB }
  const stalled = Array.from({ length: 9 }, () => request(`${serve.url}/api/catalog`, { method: 'POST', headers, agent: false }).on('error', () => {}))
  stalled.forEach(post => post.write('{'))
  assert.equal((await Promise.race(stalled.map(post => new Promise(resolve => post.on('response', resolve))))).statusCode, 413)
  assert.match((await rawPost(serve, 'catalog', '{}')).body, /bytes arriving/)
  await assertServing()
  stalled.forEach(post => post.destroy())
  await until('room', async () => (await rawPost(serve, 'catalog', '{}')).status === 200)
})

test('a View that never reads is no longer read, and stays bounded', async () => {
  const floods = [id => rpc(id, ...echo({ bytes: 8 * MIB })), id => rpc(`"${id}${'x'.repeat(4 * MIB)}"`, 'ping', {})]
  const view = await openView(serve)
  using lane = await openLane(serve, view)
  lane.pause()
  for (let id = 0; id < 10; id++) lane.send(floods[0](id))
  // One server answers both, in order.
  await assertServing()
  let taken = 0
  const sendNext = () => lane.send(floods[1](taken), error => error || ++taken === 100 || sendNext())
  sendNext()
  // This wait can only miss a fault: if the host stops reading, nothing happens in it.
  await poll(() => taken > 40, { timeout: 4000 })
  assert.ok(taken <= 40, `the host took ${taken} messages whose answers it could not write`)
  await assertServing()
  let refusals = 0
  lane.on('message', data => (refusals += data.includes('bytes in flight'))).resume()
  await until('the answers that did not fit', () => refusals)
  await serve.post('view/close', view)
})

test('a message far past the limit ends only its own lane', async () => {
  const view = await openView(small)
  const lane = await openLane(small, view)
  lane.send('x'.repeat(3 * SMALL + 1))
  await closeOf(lane)
  assert.ok((await (await openLane(small, view)).ask(...echo({}))).result)
})

test("a page's Views close with its socket, and past 512 handles the oldest does", async () => {
  const call = { session: 's', logged: true, meta: (await small.post('tools/run', { session: 's', tool: 'mcp__probe__show' })).meta }
  const isOpen = async ({ handle }) => (await rawPost(small, 'view/input', JSON.stringify({ handle }))).status === 200
  const page = await openPage(small)
  const open = async () => (await page.ask('view/open', { call })).result.opened
  const first = await open()
  await Promise.all(Array.from({ length: 511 }, open))
  assert.equal(await isOpen(first), true)
  const last = await open()
  assert.equal(await isOpen(first), false)
  page.terminate()
  await until('the Views to close', async () => !(await isOpen(last)))
})
