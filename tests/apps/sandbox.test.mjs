// The sandbox's guarantees, in Chromium.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { request } from 'node:http'
import { createServer } from 'node:net'
import { test } from 'node:test'
import { launchBrowser, newPage, openSession, screenshot } from '../lib/browser.mjs'
import { answerPrompt, consentPrompt } from '../lib/consent.mjs'
import { call } from '../lib/model.mjs'
import { forward, freePort, listen } from '../lib/ports.mjs'
import { openStage, shared } from '../lib/stage.mjs'
import { probeView } from '../lib/views.mjs'
import { startHttpProbe } from '../probe/config.mjs'
import { callTool } from '../probe/drive.mjs'
import { becomes, button, cardOf, logOf, press, serverWith } from './support/cards.mjs'
import {
  abilitiesOf, originOf, reach, serversWith, sites, testHandshake, testModes, testSandbox, testStorage,
} from './support/guarantees.mjs'
import { startSite } from './support/site.mjs'

const intranet = await startSite()
const neighbour = await startHttpProbe('neighbour', `--ui=${JSON.stringify({ csp: { connectDomains: [intranet.origin] } })}`)
const servers = serversWith({
  devices: { ui: { permissions: { camera: {}, microphone: {}, clipboardWrite: {} } } },
  greedy: { ui: { csp: { connectDomains: ['*', 'https:', 'https://a.example; script-src *', 'blob:'] } } },
})
// dsh answers under this name too, which the browsers below map to loopback.
const rows = [{ id: 'connection', config: { trustedHosts: ['dsh.test'] } }]
const stage = await openStage({ servers, rows })
const { dsh, page } = stage
shared(neighbour)
stage.press = async (view, name) => press(await cardOf(view), name)
stage.restart = async (options) => {
  await page.goto('about:blank')
  await dsh.start({ servers, rows, ...options })
  await stage.newChat()
}

/** A request to Porthole's port under the name in `url`, which Node could not resolve. */
async function send(url, options = {}) {
  const { host, port, pathname } = new URL(url)
  const [response] = await once(request({ host: '127.0.0.1', port, path: pathname, ...options, headers: { host, ...options.headers } }).end(), 'response')
  return response.resume()
}

const boot = () => page.evaluate(async () => (await fetch('api/porthole/boot', { method: 'POST' })).json())

async function browserWith(flag) {
  return newPage(shared(await launchBrowser({ args: [flag] })), { height: 1400 })
}

testHandshake(stage)
testSandbox(stage)

test('a View that has lost its proxy that way leaves the text result and the reason', async () => {
  await becomes(() => page.locator('.porthole-card').last().innerText(), /done navigator\s+This App cannot be shown: .*navigated away/)
})

testModes(stage)

test("a sandbox origin gets no cookie of dsh's", async () => {
  const view = await stage.show('cookies')
  const cookiesFor = url => page.context().cookies(url)
  assert.notDeepEqual(await cookiesFor(dsh.origin), [])
  assert.deepEqual(await cookiesFor(view.url()), [])
  const [sent] = await Promise.all([page.waitForRequest(/\/own$/), view.evaluate(() => void fetch('/own', { credentials: 'include' }))])
  assert.equal((await sent.allHeaders()).cookie, undefined)
})

test('every response of a sandbox origin carries its policy and frame-ancestors, errors too', async () => {
  const view = await stage.show('headers', { tool: 'online' })
  const origin = await originOf(view)
  const policyOf = ({ headers }) => headers['content-security-policy']
  const own = await send(view.url())
  assert.ok(policyOf(own).endsWith(`; frame-ancestors 'self' ${dsh.origin}`))
  assert.ok(policyOf(own).includes(sites.connect.origin))
  const others = [
    await send(view.url(), { headers: { 'if-none-match': own.headers.etag } }),
    ...await Promise.all(['/missing', '/lane', '/assets/bridge/bridge.js', '/view/0'].map(path => send(origin + path))),
  ]
  assert.deepEqual(others.map(response => response.statusCode), [304, 404, 404, 404, 404])
  for (const response of others) assert.equal(policyOf(response), policyOf(own))
  assert.equal(policyOf(await send(origin)).replace(" 'wasm-unsafe-eval'", '').replace("frame-src 'self'", 'frame-src'), policyOf(own))
  assert.match(policyOf(await send(origin.replace('//', '//unknown.'))), /^default-src 'none'; sandbox; frame-ancestors /)

  const stranger = await page.context().newPage()
  await stranger.goto(intranet.origin)
  const refusal = stranger.waitForEvent('console', message => message.text().includes('frame-ancestors'))
  await stranger.evaluate(src => void document.body.append(Object.assign(document.createElement('iframe'), { src })), view.url())
  await refusal
  await stranger.close()
})

test('a sandbox origin never reaches the API, even with a token', async () => {
  const [view, { url, token }] = [await stage.show('api'), await boot()]
  const headers = { authorization: `Bearer ${token}` }
  const post = target => view.evaluate(([to, init]) => fetch(to, init).then(({ status }) => status, () => 'blocked'), [target, { method: 'POST', headers }])
  assert.equal(await post('/api/catalog'), 404)
  assert.equal(await post(`${url}/api/catalog`), 'blocked')
  const statusFrom = async origin => (await send(`${url}/api/catalog`, { method: 'POST', headers: { ...headers, origin } })).statusCode
  assert.deepEqual([await statusFrom(await originOf(view)), await statusFrom('null'), await statusFrom(dsh.origin)], [403, 403, 200])
})

test('the log explains dropped entries and blocked requests', async () => {
  const view = await stage.show('greedy', { tool: 'greedy' })
  const card = await cardOf(view)
  assert.deepEqual(await view.evaluate(() => probe.host.hostCapabilities.sandbox.csp.connectDomains), ['blob:'])
  await reach(view, sites.undeclared.origin)
  await press(card, 'Log')
  for (const line of [
    /Dropped from the CSP: \* \(it would allow every host\)/, /https: \(it would allow every host\)/, /script-src \* \(it is not an http/,
    /Blocked http:\S+\/fetch \(connect-src\).{1,60} connectDomains/, /\/image \(img-src\).{1,60} resourceDomains/,
  ]) await becomes(() => logOf(card), line)
  await screenshot(page, 'apps-log')

  const literal = await stage.show('explained', { server: 'strict' })
  await abilitiesOf(literal)
  await becomes(async () => logOf(await cardOf(literal)), /Blocked eval .*csp: default allows it/)
})

test('a device is delegated only if it is declared and the user allows it', async () => {
  const features = view => view.evaluate(() =>
    ['camera', 'microphone', 'geolocation', 'clipboard-write'].filter(name => document.featurePolicy.allowsFeature(name)))
  assert.deepEqual(await features(await stage.show('no-devices')), [])
  await stage.say(call('probe', 'devices', { tag: 'devices' }))
  await consentPrompt(page).getByText('camera').waitFor()
  await answerPrompt(page, 'Allow')
  await consentPrompt(page).getByText('microphone').waitFor()
  await answerPrompt(page, 'Deny')
  const view = await probeView(page, 'devices')
  assert.deepEqual(await features(view), ['camera', 'clipboard-write'])
  assert.deepEqual(await view.evaluate(() => probe.host.hostCapabilities.sandbox.permissions), { camera: {}, clipboardWrite: {} })
})

testStorage(stage)

test("the ports of dsh, Porthole and other servers are dropped from a View's policy", async () => {
  const reserved = [dsh.origin, (await boot()).url, `http://localhost:${dsh.controlPort}`, new URL(neighbour.entry.url).origin, 'ws://127.0.0.1:*']
  const nosy = serverWith('nosy', { peek: { ui: { csp: { connectDomains: [...reserved, intranet.origin] } } } })
  dsh.configure({ servers: [...servers, neighbour.entry, nosy], rows })
  assert.ok(await dsh.seesTools(['nosy', 'neighbour']))
  const view = await stage.show('nosy', { server: 'nosy', tool: 'peek' })
  assert.deepEqual(await view.evaluate(() => probe.host.hostCapabilities.sandbox.csp.connectDomains), [intranet.origin])
  const log = await logOf(await cardOf(view))
  for (const entry of reserved) assert.ok(log.includes(`${entry} (it would reach dsh, Porthole or another server)`), entry)
  const fetched = url => view.evaluate(target => fetch(target, { mode: 'no-cors' }).then(() => true, () => false), url)
  assert.deepEqual([await fetched(dsh.origin), await fetched(intranet.origin)], [false, true])
})

test("a remote server's View reaches a private address only if the user allows it", async () => {
  // This address is not loopback's, and yet leads to the neighbour.
  const remote = { ...neighbour.entry, serverName: 'remote', url: neighbour.entry.url.replace('127.0.0.1', '0.0.0.0') }
  dsh.configure({ servers: [...servers, remote], rows })
  assert.ok(await dsh.seesTools(['remote']))
  const fetched = view => view.evaluate(url => fetch(url).then(() => true, () => false), intranet.origin)
  await stage.newChat()
  await stage.say(call('remote', 'show', { tag: 'remote' }))
  assert.ok((await answerPrompt(page, 'Deny')).includes(intranet.origin))
  const denied = await probeView(page, 'remote')
  const card = await cardOf(denied)
  assert.equal(await fetched(denied), false)
  assert.match(await logOf(card), /private addresses were not allowed/)

  await press(card, 'Reload')
  await answerPrompt(page, 'Allow')
  assert.equal(await fetched(await probeView(page, 'remote')), true)
})

test('where the browser blocks storage, Porthole keeps localStorage, for each origin and up to its limit', async () => {
  await stage.newChat()
  const tab = await browserWith('--disable-features=ThirdPartyStoragePartitioning')
  const show = async (tag, server) => (await stage.say(call(server, 'show', { tag })), probeView(tab, tag))
  await openSession(tab, dsh, stage.session)
  const view = await show('emulated', 'probe')
  assert.match(await logOf(await cardOf(view)), /IndexedDB and cookies do not work/)
  const used = await view.evaluate(() => {
    Object.assign(localStorage, { a: 1, gone: 'soon' })
    localStorage.setItem('文', '</script>\u{1f600}')
    localStorage.removeItem('gone')
    sessionStorage.setItem('brief', 'yes')
    try {
      localStorage.setItem('large', 'x'.repeat(5 * 2 ** 20))
    } catch ({ name }) {
      return [name, localStorage.length, localStorage.key(0), localStorage.a, sessionStorage.getItem('brief')]
    }
  })
  assert.deepEqual(used, ['QuotaExceededError', 2, 'a', '1', 'yes'])
  assert.equal(await (await show('apart', 'strict')).evaluate(() => localStorage.length), 0)

  await openSession(tab, dsh, stage.session)
  const contents = await (await probeView(tab, 'emulated')).evaluate(() => [{ ...localStorage }, { ...sessionStorage }])
  assert.deepEqual(contents, [{ a: '1', 文: '</script>\u{1f600}' }, {}])
})

test('without *.localhost, and on a page that is not on loopback, the user gets the text result, the reason and Retry', async () => {
  await stage.newChat()
  await stage.show('fallback')
  const tab = await browserWith('--host-resolver-rules=MAP dsh.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1')
  for (const [host, reason] of [['127.0.0.1', /must resolve \*\.localhost/], ['dsh.test', /only on a page opened at 127\.0\.0\.1 or localhost/]]) {
    await openSession(tab, { loginUrl: dsh.loginUrl.replace('127.0.0.1', host) }, stage.session)
    await tab.getByRole('status').getByText(reason).waitFor()
    await tab.getByText('done fallback').filter({ visible: true }).waitFor()
    await button(tab, 'Retry').waitFor()
    assert.equal(tab.frames().length, 1)
    await screenshot(tab, `apps-fallback-${host}`)
  }
})

test('Apps work with both ports behind forwards, and say which port is missing until then', async () => {
  await stage.newChat()
  await stage.show('forwarded')
  const [{ port }, near] = [new URL((await boot()).url), await freePort()]
  using toDsh = await forward(dsh.port)
  // The browser finds Porthole's port only through the forward, as it would on another machine.
  const tab = await browserWith(`--host-resolver-rules=MAP *:${port} 127.0.0.1:${near}, MAP * 127.0.0.1`)
  await openSession(tab, { loginUrl: dsh.loginUrl.replace(dsh.port, toDsh.port) }, stage.session)
  await tab.getByText(`cannot reach Porthole at http://127.0.0.1:${port}`).waitFor()
  shared(await forward(Number(port), { port: near }))
  assert.ok((await callTool(await probeView(tab, 'forwarded'), 'echo')).result)
})

test('when its port is taken, Porthole says so and Apps work on another', async () => {
  const squatter = createServer(socket => socket.destroy()).unref()
  const port = await listen(squatter, await freePort())
  await stage.restart({ config: { port } })
  assert.notEqual(new URL(await originOf(await stage.show('moved'))).port, String(port))
  await becomes(() => dsh.log, new RegExp(`port ${port} is not available`))
})
