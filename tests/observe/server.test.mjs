// `porthole observe` over saved captures: who gets which page, what the model reads, and HTTP's guards.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { test } from 'node:test'
import { porthole } from '../lib/commands.mjs'
import { shared } from '../lib/stage.mjs'
import { APPS, MIME_TYPE, URI, overHttp, overStdio, withApps } from './support/client.mjs'
import { android, dump, imageBlock, ios, noise, png, result, saved, skeleton } from './support/screens.mjs'

const PASSWORD = '<node text="hunter2" content-desc="PIN" class="android.widget.EditText" password="true" enabled="false" bounds="[0,300][300,350]"/>'
const IMAGE = png(300, 600)
const FILES = ['--from', saved('dump.xml', dump(300, 600, PASSWORD)), '--screenshot', saved('screen.png', IMAGE)]
const http = shared(await overHttp(FILES))

const SEALED = { ui: { csp: { connectDomains: [], resourceDomains: [], frameDomains: [], baseUriDomains: [] }, permissions: {}, prefersBorder: true } }
const isShell = ({ text }) => text.includes('<script>')

for (const [name, connect] of [['stdio', capabilities => overStdio(FILES, { capabilities })], ['HTTP', http.connect]]) {
  test(`${name}: a client with Apps gets the same sealed shell on every read`, async () => {
    await using server = await connect(APPS)
    assert.deepEqual(server.tools.map(({ name, _meta }) => [name, _meta.ui.resourceUri]), [['observe', URI]])
    const shell = await server.read()
    assert.deepEqual([isShell(shell), shell.mimeType, shell._meta], [true, MIME_TYPE, SEALED])
    await server.observe()
    assert.deepEqual(await server.read(), shell)
  })

  test(`${name}: a request's capabilities win over those of initialize`, async () => {
    await using plain = await connect({})
    await using rich = await connect(APPS)
    assert.equal(isShell(await plain.read()), false)
    for (const [declared, expected] of [[APPS, true], [withApps({}), true], [{}, false], [withApps(null), false], [withApps({ mimeTypes: ['text/html'] }), false]]) {
      assert.deepEqual([isShell(await plain.read(declared)), isShell(await rich.read(declared))], [expected, expected], JSON.stringify(declared))
    }
  })
}

test("a snapshot shows its own session's latest observation, and no other's", async () => {
  const path = saved('capture.json', { ...skeleton(300, 600), deviceId: 'first' })
  using server = await overHttp(['--from', path])
  await using one = await server.connect()
  await using other = await server.connect()
  await one.observe()
  assert.match((await other.read()).text, /Run the observe tool/)
  writeFileSync(path, JSON.stringify({ ...skeleton(300, 600), deviceId: 'second' }))
  await other.observe()
  const snapshot = await one.read()
  assert.match(snapshot.text, /<h1>first<.*3 elements\. No screenshot/)
  assert.deepEqual([snapshot.mimeType, snapshot._meta], [MIME_TYPE, undefined])
  assert.match((await other.read()).text, /<h1>second</)
})

test('requests without a session share no observation', async () => {
  const send = async (method, name, params, capabilities = {}) => {
    const _meta = { 'io.modelcontextprotocol/protocolVersion': '2026-07-28', 'io.modelcontextprotocol/clientCapabilities': capabilities }
    const headers = { ...http.headers, 'content-type': 'application/json', accept: 'application/json, text/event-stream', 'mcp-protocol-version': '2026-07-28', 'mcp-method': method, 'mcp-name': name }
    return (await fetch(http.url, { method: 'POST', headers, body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params: { ...params, _meta } }) })).text()
  }
  assert.match(await send('tools/call', 'observe', { name: 'observe' }), /Magenta/)
  assert.match(await send('resources/read', URI, { uri: URI }), /Run the observe tool/)
  assert.match(await send('resources/read', URI, { uri: URI }, APPS), /<script>/)
})

test('HTTP needs the token, a loopback Host and no Origin', async () => {
  const statusFor = async (headers, url = http.url) => {
    const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'tests', version: '1' } }
    const sending = request(url, { method: 'POST', headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...headers } })
    const [response] = await once(sending.end(JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params })), 'response')
    return response.destroy().statusCode
  }
  assert.match(http.url, /^http:\/\/127\.0\.0\.1:\d+\/mcp$/)
  assert.equal(await statusFor(http.headers), 200)
  assert.equal(await statusFor({}), 401)
  assert.equal(await statusFor({ authorization: http.headers.authorization.slice(0, -1) }), 401)
  assert.equal(await statusFor({ ...http.headers, origin: 'https://example.com' }), 403)
  assert.equal(await statusFor({ ...http.headers, host: 'example.com' }), 403)

  using chosen = await overHttp(FILES, { PORTHOLE_OBSERVE_TOKEN: 'sixteen-or-more-characters' })
  assert.equal(await statusFor({ authorization: 'Bearer sixteen-or-more-characters' }, chosen.url), 200)
  assert.equal(await statusFor(chosen.headers, chosen.url), 401, 'a given token is not printed')
  assert.match((await porthole(['observe', '--http', '0'], { env: { PORTHOLE_OBSERVE_TOKEN: '' } })).stderr, /16 or more/)
})

test("the model's text is a list of elements, and no password is anywhere", async () => {
  await using server = await http.connect()
  const short = await server.observe()
  assert.deepEqual(short.content, [{
    type: 'text',
    text: `Screen, 300x600. Elements (4), as [left,top,right,bottom] "text" #id class (actions, state):
[20,30,140,90] "Red" #red Button (tap)
[170,110,290,200] "Cyan" #cyan Button (tap)
[41,223,99,287] "Magenta" #magenta Button (tap)
[0,300,300,350] "PIN" EditText (input, password, disabled)`,
  }])
  assert.deepEqual(Object.keys(short.structuredContent).sort(), ['rotation', 'screenSize', 'skeleton'])
  assert.deepEqual(short.structuredContent.skeleton[0], { bounds: [20, 30, 140, 90], affordances: ['tap'], elementId: 'org.example:id/red', label: 'Red', class: 'android.widget.Button' })

  const full = await server.observe({ project: 'full', includeScreenshotImage: true })
  assert.match(full.content[0].text, /\n\[0,0,300,600\] FrameLayout\n \[20,30/)
  assert.equal(full.structuredContent.viewHierarchy.hierarchy.node.node.length, 4)
  assert.deepEqual(full.content[1], imageBlock(IMAGE))
  assert.doesNotMatch(JSON.stringify([short, full, await server.read()]), /hunter2/)
})

test('wrong arguments are named', async () => {
  await using server = await http.connect()
  for (const [args, cause] of [[{ raw: true }, /unknown field `raw`/], [{ project: 'all' }, /`skeleton` or `full`/], [{ includeScreenshotImage: 'yes' }, /boolean/]]) {
    const { isError, content } = await server.observe(args)
    assert.equal(isError, true)
    assert.match(content[0].text, cause)
  }
})

test('every saved form gives the same elements', async () => {
  const path = saved('capture', skeleton(300, 600))
  await using server = await overStdio(['--from', path])
  const json = JSON.stringify
  for (const content of [
    `\ufeff${dump(300, 600).replaceAll('><', '>\r\n<')}\r\nUI hierchary dumped to: /dev/tty\r\n`,
    `\ufeff// saved by hand\r\n${json(android(300, 600))}`,
    json(ios(300, 600).viewHierarchy),
    json(result(skeleton(300, 600))),
    json({ jsonrpc: '2.0', id: 1, result: { content: [{ type: 'text', text: json(ios(300, 600)) }] } }),
  ]) {
    writeFileSync(path, content)
    const { text } = (await server.observe()).content[0]
    assert.deepEqual(text.match(/300x600|\] "[A-Z]\w+/g), ['300x600', '] "Red', '] "Cyan', '] "Magenta'], text)
  }

  const payload = { ...android(300, 600), deviceId: 'pixel', rawViewHierarchy: 'hunter2' }
  payload.viewHierarchy.windows[0].hierarchy.node.push({ $: { class: 'UISecureTextField', value: 'hunter2', bounds: [0, 0, 1, 1] } })
  writeFileSync(path, json(result(payload, imageBlock(IMAGE))))
  const full = await server.observe({ deviceId: 'pixel', project: 'full', includeScreenshotImage: true })
  assert.deepEqual(full.content[1], imageBlock(IMAGE))
  assert.doesNotMatch(json(full), /hunter2/)
  assert.match((await server.observe({ deviceId: 'other' })).content[0].text, /only a saved capture of "pixel"/)
})

test('what is too much is left out, and the result says so', async () => {
  const rows = '<node text="a&#10;b" bounds="[0,0][5,5]"/>'.repeat(4000)
  await using server = await overStdio(['--from', saved('long.xml', dump(1000, 2000, rows)), '--screenshot', saved('big.png', noise(1000, 2000))])
  const { content, structuredContent } = await server.observe({ includeScreenshotImage: true })
  assert.equal(content.length, 1)
  assert.deepEqual(content[0].text.split('\n').slice(500), [
    '[0,0,5,5] "a\\nb"', '3499 more are not listed.', 'The hierarchy was truncated at 4,000 boxes.', 'No screenshot: it is over the limit of 5 MiB.',
  ])
  assert.deepEqual([structuredContent.truncatedAt, structuredContent.screenshotImage.included], ['boxes', false])
})

test('a file that cannot be served stops the server, with the cause', async () => {
  const from = content => ['--from', saved('bad', content)]
  for (const [args, cause] of [
    [['--from', 'absent.xml'], /cannot use absent.xml/],
    [from(''), /it is empty/],
    [from('Killed'), /neither a uiautomator dump/],
    [from(Buffer.from(`\ufeff${dump(1, 1)}`, 'utf16le')), /not UTF-8/],
    [from(dump(1, 1).slice(0, -20)), /XML is invalid/],
    [from('{\n"skeleton": [}'), /JSON is invalid.*line 2/],
    [from(`${'{"node":'.repeat(50_000)}1${'}'.repeat(50_000)}`), /nesting depth/],
    [from({ name: 'something else' }), /no view hierarchy/],
    [from({ isError: true, content: [{ type: 'text', text: 'asleep' }] }), /asleep/],
    [from(Buffer.alloc((16 << 20) + 1, ' ')), /limit of 16 MiB/],
    [[...FILES.slice(0, 3), saved('screen.svg', '<svg/>')], /screen.svg: it is not a PNG, JPEG or WebP/],
  ]) {
    const { code, stderr } = await porthole(['observe', ...args])
    assert.match(stderr, cause)
    assert.equal(code, 1)
  }
})
