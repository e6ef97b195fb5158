// The tests that every browser must pass. They need only `evaluate`, `stage.show`, `stage.press` and `stage.restart`.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ask, callTool, received } from '../../probe/drive.mjs'
import { becomes, contextOf, requestMode, serverWith } from './cards.mjs'
import { startSite } from './site.mjs'

export const sites = Object.fromEntries(
  await Promise.all(['connect', 'resource', 'frame', 'undeclared'].map(async name => [name, await startSite()])),
)

const NOTHING = { connectDomains: [], resourceDomains: [], frameDomains: [], baseUriDomains: [] }
const csp = {
  connectDomains: [sites.connect.origin, sites.connect.origin.replace('http', 'ws')],
  resourceDomains: [sites.resource.origin],
  frameDomains: [sites.frame.origin],
}

/** The servers that these tests need. `views` are more Views of the one named "probe". */
export const serversWith = views => [
  serverWith('probe', { online: { ui: { csp } }, sealed: { ui: { csp: NOTHING, permissions: {} } }, ...views }),
  { ...serverWith('strict', { schemes: { ui: { csp: { connectDomains: ['blob:'], resourceDomains: ['data:'] } } } }), csp: 'literal' },
]

export const originOf = view => view.evaluate(() => location.origin)

/** It waits a moment, so that this call is answered before the View is gone. */
const navigateProxy = (view, url) =>
  view.evaluate(target => void parent.eval(`setTimeout(() => location.assign('${target}'), 500)`), url)

/** Tries every kind of request to `origin`, and waits until each has succeeded or failed. */
export const reach = (view, origin) => view.evaluate(async base => {
  const settled = target => new Promise(resolve => ['load', 'open', 'error'].forEach(type => target.addEventListener(type, resolve)))
  const load = (tag, properties) => settled(document.body.appendChild(Object.assign(document.createElement(tag), properties)))
  const refused = directive => new Promise(resolve =>
    addEventListener('securitypolicyviolation', event => event.effectiveDirective === directive && resolve()))
  await Promise.allSettled([
    fetch(`${base}/fetch`),
    Promise.try(() => settled(new WebSocket(`${base.replace('http', 'ws')}/socket`))),
    load('script', { src: `${base}/script` }),
    load('link', { rel: 'stylesheet', href: `${base}/style` }),
    load('img', { src: `${base}/image` }),
    Promise.race([refused('frame-src'), load('iframe', { src: `${base}/frame` })]),
  ])
}, origin)

/** Which ways of running or reading local data work in this View. */
export const abilitiesOf = view => view.evaluate(async () => {
  // The browser exempts a debugger's own call from the ban on eval.
  await new Promise(resolve => setTimeout(resolve))
  const blob = text => URL.createObjectURL(new Blob([text], { type: 'text/javascript' }))
  const attempts = {
    eval: () => new Function('return 1')(),
    wasm: () => WebAssembly.compile(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0)),
    blobWorker: () => new Promise((onmessage, onerror) => Object.assign(new Worker(blob('postMessage(1)')), { onmessage, onerror })),
    blobFetch: () => fetch(blob('')),
    dataScript: () => import('data:text/javascript,'),
  }
  const outcomes = await Promise.allSettled(Object.values(attempts).map(attempt => Promise.try(attempt)))
  return Object.keys(attempts).filter((_, index) => outcomes[index].status === 'fulfilled')
})

/** The error's name if `act`, run in the View, throws. */
const errorOf = (view, act) => view.evaluate(`Promise.try(${act}).then(() => 'none', error => error.name)`)

export function testHandshake(stage) {
  test('a View connects, gets its input and then its result, and calls its server', async () => {
    const view = await stage.show('handshake')
    const notices = (await received(view)).map(({ method }) => method).filter(method => /tool-(input|result)$/.test(method))
    assert.deepEqual(notices, ['ui/notifications/tool-input', 'ui/notifications/tool-result'])
    assert.equal(Object.keys((await contextOf(view)).styles.variables).length, 76)
    assert.equal((await callTool(view, 'echo', { tag: 'back' })).result.structuredContent.tag, 'back')
  })
}

export function testSandbox(stage) {
  test('each server has a site, and each policy an origin in it', async () => {
    const hosts = []
    for (const [tag, options] of [['a'], ['b'], ['c', { tool: 'online' }], ['d', { server: 'strict' }]]) {
      hosts.push(new URL(await originOf(await stage.show(`site-${tag}`, options))).hostname)
    }
    const [plain, again, online, other] = hosts
    const site = host => host.match(/^\w+\.(\w+)\.localhost$/)[1]
    assert.equal(again, plain)
    assert.notEqual(online, plain)
    assert.equal(site(online), site(plain))
    assert.notEqual(site(other), site(plain))
  })

  test('a View can submit a form to its own script, and cannot touch the page, open a window or send the form', async () => {
    const view = await stage.show('flags')
    assert.equal(await view.evaluate(() => frameElement.getAttribute('sandbox')), 'allow-scripts allow-same-origin allow-forms')
    assert.equal(await view.evaluate(() => (document.forms[0].requestSubmit(), probe.submitted)), true)
    assert.equal(await errorOf(view, () => top.document), 'SecurityError')
    assert.equal(await errorOf(view, () => parent.parent.document), 'SecurityError')
    assert.equal(await errorOf(view, () => (top.location = 'about:blank')), 'SecurityError')
    assert.notEqual(await errorOf(view, () => open('about:blank').close()), 'none')
    // To its own address, which only `form-action` forbids. Another would also put an error page in the View's place.
    const refusal = await view.evaluate(() => new Promise(resolve => {
      addEventListener('securitypolicyviolation', event => resolve(event.effectiveDirective))
      // Firefox also throws.
      Promise.try(() => document.body.appendChild(document.createElement('form')).submit()).catch(() => {})
    }))
    assert.equal(refusal, 'form-action')
  })

  test('a View reaches exactly what it declares, each origin only for its purpose', async () => {
    const hits = () => Object.fromEntries(Object.entries(sites).map(([name, site]) => [name, [...new Set(site.hits)].toSorted()]))
    const offline = await stage.show('offline')
    for (const { origin } of Object.values(sites)) await reach(offline, origin)
    assert.deepEqual(hits(), { connect: [], resource: [], frame: [], undeclared: [] })

    const online = await stage.show('online', { tool: 'online' })
    for (const { origin } of Object.values(sites)) await reach(online, origin)
    await online.evaluate(url => parent.fetch(url).catch(() => {}), `${sites.undeclared.origin}/by-proxy`)
    await becomes(hits, { connect: ['/fetch', '/socket'], resource: ['/image', '/script', '/style'], frame: ['/frame'], undeclared: [] })
  })

  test('eval, wasm, blob: and data: work by default, and under the literal policy only declared schemes do', async () => {
    assert.deepEqual(await abilitiesOf(await stage.show('relaxed')), ['eval', 'wasm', 'blobWorker', 'blobFetch', 'dataScript'])
    assert.deepEqual(await abilitiesOf(await stage.show('literal', { server: 'strict' })), [])
    assert.deepEqual(await abilitiesOf(await stage.show('schemes', { server: 'strict', tool: 'schemes' })), ['blobFetch', 'dataScript'])
  })

  test('a sealed View has an opaque origin and the literal policy, and still talks to its server', async () => {
    const view = await stage.show('sealed', { tool: 'sealed' })
    assert.equal(await view.evaluate(() => origin), 'null')
    assert.equal(await errorOf(view, () => parent.document), 'SecurityError')
    assert.equal(await errorOf(view, () => localStorage.length), 'SecurityError')
    assert.deepEqual(await abilitiesOf(view), [])
    assert.equal((await callTool(view, 'echo', { tag: 'sealed' })).result.structuredContent.tag, 'sealed')
  })

  test('a message counts only if it comes from the View through its own proxy', async () => {
    const view = await stage.show('sources')
    await view.evaluate(() => {
      const message = { jsonrpc: '2.0', id: 'forged', method: 'ui/request-display-mode', params: { mode: 'fullscreen' } }
      // The right origin from the wrong window, to the guard and the page; then the proxy as its own View.
      parent.parent.postMessage(message, '*')
      top.postMessage(message, '*')
      parent.eval(`postMessage(${JSON.stringify(message)}, '*')`)
      const params = { url: '/elsewhere', sandbox: 'allow-scripts' }
      probe.post({ method: 'ui/notifications/sandbox-resource-ready', params })
    })
    assert.deepEqual(await ask(view, 'ping'), { result: {} })
    assert.equal((await contextOf(view)).displayMode, 'inline')
  })

  test('the guard stops a View that navigates its proxy', async () => {
    const view = await stage.show('navigator', { tool: 'online' })
    await stage.page.evaluate(() => {
      const guard = [...document.querySelectorAll('[data-porthole-app] iframe')].at(-1)
      guard.contentWindow.addEventListener('securitypolicyviolation', event => (document.body.dataset.refused = event.effectiveDirective))
    })
    await navigateProxy(view, `${sites.frame.origin}/escaped`)
    await becomes(() => stage.page.evaluate(() => document.body.dataset.refused), 'frame-src')
    assert.ok(!sites.frame.hits.includes('/escaped'))
  })
}

export function testModes(stage) {
  test('a View moves between inline, fullscreen, picture-in-picture and the side panel without a reload', async () => {
    const view = await stage.show('modes')
    await view.evaluate(() => (window.kept = 'state'))
    const told = async () => {
      const { displayMode, containerDimensions: { width, height } } = await contextOf(view)
      const [realWidth, realHeight] = await view.evaluate(() => [innerWidth, innerHeight])
      const fits = Math.abs(width - realWidth) <= 1 && Math.abs((height ?? realHeight) - realHeight) <= 1
      return { displayMode, isFixed: height !== undefined, fits }
    }
    for (const mode of ['fullscreen', 'pip', 'inline']) {
      assert.equal(await requestMode(view, mode), mode)
      await becomes(told, { displayMode: mode, isFixed: mode !== 'inline', fits: true })
    }
    await stage.press(view, 'Move to the side panel')
    await becomes(told, { displayMode: 'inline', isFixed: true, fits: true })
    await stage.press(view, 'Back to the chat')
    await becomes(told, { displayMode: 'inline', isFixed: false, fits: true })
    assert.equal(await view.evaluate(() => window.kept), 'state')
    assert.ok((await callTool(view, 'echo')).result)
  })
}

export function testStorage(stage) {
  const useStorage = (view, value) => view.evaluate(async written => {
    const done = request => new Promise((resolve, onerror) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror }))
    const opening = Object.assign(indexedDB.open('app'), { onupgradeneeded: () => opening.result.createObjectStore('values') })
    const transaction = (await done(opening)).transaction('values', 'readwrite')
    const committed = new Promise(resolve => (transaction.oncomplete = resolve))
    if (written) {
      localStorage.setItem('note', written)
      transaction.objectStore('values').put(written, 'key')
      for (const domain of ['', '; Domain=localhost']) document.cookie = `key=${written}; SameSite=None; Secure; Partitioned${domain}`
    }
    const indexed = await done(transaction.objectStore('values').get('key'))
    await committed
    return { local: localStorage.getItem('note'), indexed: indexed ?? null, cookie: document.cookie }
  }, value)

  test('a View keeps its origin and storage across a restart, and shares neither with another server or dsh', async () => {
    const writer = await stage.show('writer')
    const origin = await originOf(writer)
    await useStorage(writer, 'mine')
    assert.deepEqual(await useStorage(await stage.show('stranger', { server: 'strict' })), { local: null, indexed: null, cookie: '' })
    assert.doesNotMatch(await stage.page.evaluate(() => document.cookie), /mine/)

    await stage.restart()
    const reader = await stage.show('reader')
    const { local, indexed } = await useStorage(reader)
    assert.deepEqual([await originOf(reader), local, indexed], [origin, 'mine', 'mine'])
    assert.deepEqual(await reader.evaluate(() => Object.keys(localStorage)), ['note'])
  })
}
