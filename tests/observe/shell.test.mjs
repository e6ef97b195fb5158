// The App as the binary serves it, under the official AppBridge and the specification's default policy.
import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { test } from 'node:test'
import { launchBrowser, newPage, screenshot } from '../lib/browser.mjs'
import { projectPath } from '../lib/paths.mjs'
import { assertValidMessage } from '../lib/schema.mjs'
import { shared } from '../lib/stage.mjs'
import { assertAligned } from './support/alignment.mjs'
import { startBridgeHost } from './support/bridge.mjs'
import { APPS, overStdio } from './support/client.mjs'
import { android, dump, imageBlock, ios, png, result, saved, screenOfBlocks, skeleton } from './support/screens.mjs'

const demo = await overStdio(['--from', projectPath('examples/observe/capture.xml'), '--screenshot', projectPath('examples/observe/screen.png')])
const html = (await demo.read(APPS)).text
const browser = await launchBrowser()
const host = await startBridgeHost(browser, { '/shell': html })
const { page, view } = await host.open('/shell', { theme: 'dark' })
for (const resource of [demo, browser, host]) shared(resource)

const PORTRAIT = imageBlock(screenOfBlocks(300, 600))
const status = () => view.locator('#status').textContent()
const count = selector => view.locator(selector).count()
const details = () => view.locator('dd').allTextContents()
const post = message => page.evaluate(message => frames[0].postMessage({ jsonrpc: '2.0', ...message }, '*'), message)

/** Waits until the App has handled all messages so far, loaded its image, and been given the height that it asked for. */
async function settle() {
  await page.evaluate(() => bridge.request({ method: 'ping' }))
  await view.waitForFunction(() => {
    const main = document.querySelector('main')
    return main.dataset.state !== 'loading' && innerHeight === Math.ceil(main.getBoundingClientRect().height)
  })
}

async function show(toolResult) {
  await page.evaluate(json => bridge.sendToolResult(JSON.parse(json)), JSON.stringify(toolResult))
  await settle()
}

test('the page is small, and its policy pins its one script and its one style sheet', async () => {
  assert.ok(Buffer.byteLength(html) <= 100_000, `${Buffer.byteLength(html)} bytes`)
  const hashOf = tag => {
    const found = [...html.matchAll(new RegExp(`<${tag}[^>]*>(.*?)</${tag}>`, 'gs'))]
    assert.equal(found.length, 1)
    return `'sha256-${createHash('sha256').update(found[0][1]).digest('base64')}'`
  }
  const closed = ['default-src', 'connect-src', 'frame-src', 'object-src', 'form-action', 'base-uri'].map(name => `${name} 'none'`)
  const policy = await view.locator('head > meta[http-equiv=Content-Security-Policy]').getAttribute('content')
  assert.deepEqual(policy.split('; ').sort(), [...closed, 'img-src data:', `script-src ${hashOf('script')}`, `style-src ${hashOf('style')}`].sort())
  assert.doesNotMatch(html, /WebAssembly|fetch\(|eval\(|Function\(|(inner|outer|Adjacent)HTML|document\.write|\.style\b|<link/)
  assert.match(await status(), /^Waiting/)
})

for (const [name, payload, image, boxes] of [
  ['Android, with each node once', android(300, 600), PORTRAIT, 4],
  ['Android in landscape', { ...android(640, 300), rotation: 1, screenshotOrientation: 'display' }, imageBlock(screenOfBlocks(640, 300, { scale: 2 })), 4],
  ['a skeleton', skeleton(300, 600), PORTRAIT, 3],
  ['iOS, in points over pixels', ios(301, 650), imageBlock(screenOfBlocks(301, 650, { scale: 3 })), 4],
  ...[[1, 650, 300], [2, 300, 650], [3, 650, 300]].map(([turns, width, height]) =>
    [`iOS at rotation ${turns}, over an image that did not turn`, ios(width, height, { rotation: turns, screenshotOrientation: 'native' }), imageBlock(screenOfBlocks(width, height, { scale: 2, turns })), 4]),
  ['iOS at rotation 1, over an image that did turn', ios(650, 300, { rotation: 1, screenshotOrientation: 'native' }), imageBlock(screenOfBlocks(650, 300)), 4],
  ['a capture that states no size', { ...skeleton(), screenSize: undefined }, PORTRAIT, 3],
]) {
  test(`boxes lie on their pixels: ${name}`, async () => {
    await show(result(payload, image))
    assert.equal(await status(), `${boxes} elements.`)
    assert.equal(await count('rect'), boxes)
    await assertAligned(page, view)
  })
}

test('boxes stay on their pixels at any width, and within the height that the host allows', async () => {
  await show(result(android(640, 300), imageBlock(screenOfBlocks(640, 300, { scale: 2 }))))
  for (const width of [233, 1111, 760]) {
    await page.setViewportSize({ width, height: 900 })
    await view.waitForFunction(width => innerWidth === width, width)
    await settle()
    await assertAligned(page, view)
    assert.equal(await view.evaluate(() => document.documentElement.scrollWidth), width)
  }
  await show(result(android(300, 600), PORTRAIT))
  await page.evaluate(() => bridge.setHostContext({ containerDimensions: { maxHeight: 333 } }))
  await settle()
  assert.ok(await view.evaluate(() => innerHeight) <= 333)
  await assertAligned(page, view)
  await page.evaluate(() => bridge.setHostContext({ containerDimensions: {} }))
})

test('in a narrow frame the details stay beside a tall screen', async () => {
  await show(result(android(300, 600), PORTRAIT))
  for (const width of [320, 480, 760]) {
    await page.setViewportSize({ width, height: 900 })
    await view.waitForFunction(width => innerWidth === width, width)
    await settle()
    const [screen, aside] = [await view.locator('svg').boundingBox(), await view.locator('aside').boundingBox()]
    assert.ok(aside.y === screen.y && aside.x > screen.x + screen.width && aside.x + aside.width < width, JSON.stringify({ width, screen, aside }))
    await assertAligned(page, view)
  }
})

test('a JPEG and a WebP are drawn too', async () => {
  for (const type of ['image/jpeg', 'image/webp']) {
    const data = await page.evaluate(async ([png, type]) => {
      const image = Object.assign(new Image(), { src: `data:image/png;base64,${png}` })
      await image.decode()
      const canvas = Object.assign(document.createElement('canvas'), { width: 900, height: 1800 })
      canvas.getContext('2d').drawImage(image, 0, 0, 900, 1800)
      return canvas.toDataURL(type).split(',')[1]
    }, [PORTRAIT.data, type])
    await show(result(android(300, 600), { type: 'image', mimeType: type, data }))
    assert.ok((await view.locator('image').getAttribute('href')).startsWith(`data:${type};`))
    await assertAligned(page, view)
  }
})

test('it says why there is no image', async () => {
  const svg = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg"/>')
  const leftOut = { screenshotImage: { included: false, reason: 'too big' } }
  for (const [blocks, note, more] of [
    [[], 'No screenshot was included.'],
    [[], 'No screenshot was included: too big', leftOut],
    [[imageBlock(svg, 'image/svg+xml')], 'The image was refused: it is not a PNG, JPEG or WebP.'],
    [[imageBlock(svg)], 'The image was refused: it is not a PNG, JPEG or WebP.'],
    [[{ ...PORTRAIT, data: `${PORTRAIT.data}"><b>` }], 'The image was refused: it is not valid base64.'],
    [[{ ...PORTRAIT, data: PORTRAIT.data.slice(0, 20) }], 'The image was refused: it could not be decoded.'],
    [[{ ...PORTRAIT, data: 'iVBORw0KGgo'.padEnd(12_000_004, 'A') }], 'The image was refused: it is too large (over 12,000,000 base64 characters).'],
  ]) {
    await show(result({ ...android(300, 600), ...more }, ...blocks))
    assert.deepEqual([await status(), await count('image'), await count('rect')], [`4 elements. ${note}`, 0, 4])
  }
  await show(result(android(300, 600), imageBlock(png(40, 10))))
  assert.match(await status(), /shape differs/)
})

test('a result that cannot be drawn clears the view', async () => {
  for (const [toolResult, said] of [
    [{ isError: true, content: [{ type: 'text', text: 'No <b>device</b>' }], structuredContent: android(300, 600) }, 'observe failed: No <b>device</b>'],
    [result({ viewHierarchy: { hierarchy: { error: 'locked' } } }, PORTRAIT), 'This result has no view hierarchy to draw: locked'],
    [{ content: [] }, 'This result has no view hierarchy to draw.'],
  ]) {
    await show(result({ ...android(300, 600), deviceId: 'earlier' }, PORTRAIT))
    await show(toolResult)
    assert.deepEqual([await view.locator('main').innerText(), await count('rect, image')], [said, 0])
  }
  await show(result(android(300, 600), PORTRAIT))
  await page.evaluate(() => bridge.sendToolCancelled({}))
  await settle()
  assert.deepEqual([await status(), await count('rect, image')], ['The call was cancelled.', 0])
})

test('an image that is still loading never shows under a later result', async () => {
  await page.evaluate(results => results.forEach(it => bridge.sendToolResult(it)), [result(android(300, 600), PORTRAIT), result(skeleton(300, 600))])
  await settle()
  assert.deepEqual([await status(), await count('image')], ['3 elements. No screenshot was included.', 0])
  const wide = result(android(640, 300), imageBlock(screenOfBlocks(640, 300)))
  await page.evaluate(results => results.forEach(it => bridge.sendToolResult(it)), [result(android(300, 600), PORTRAIT), wide, wide])
  await settle()
  assert.deepEqual([await status(), await count('image')], ['4 elements.', 1])
})

test('it says when a cap cut the tree', async () => {
  const rows = Array.from({ length: 4001 }, (_, index) => ({ label: `Row ${index} ✓`, bounds: [0, index, 9, index + 1] }))
  await show(result({ screenSize: { width: 2000, height: 4001 }, skeleton: rows }))
  assert.match(await status(), /^4000 elements.*truncated at 4,000 boxes/)
  assert.equal(await count('rect'), 4000)
  // The App's memory has grown by now, and its strings must survive that.
  await view.locator('rect').last().focus()
  assert.equal((await details())[0], 'Row 3999 ✓')

  await page.evaluate(() => {
    const node = { bounds: [0, 0, 9, 9] }
    const loop = Object.assign(node, { node })
    bridge.sendToolResult({ content: [], structuredContent: { viewHierarchy: { hierarchy: { node: loop } } } })
  })
  await settle()
  assert.match(await status(), /^80 elements.*truncated at 80 levels/)
})

test('pointing at a box or focusing it shows its details, as text', async () => {
  const payload = android(300, 600)
  const text = '<img src=x onerror=alert(1)> 第 1 屏'
  // The cover comes last and hides the rest, but the smallest box under the pointer counts.
  payload.viewHierarchy.hierarchy.node.push({ text: 'hunter2', password: true, bounds: [0, 500, 9, 509] }, { text, bounds: [0, 0, 300, 400] })
  await show(result(payload, PORTRAIT))
  const red = ['Red', 'org.example:id/red', 'android.widget.Button', '[20, 30, 140, 90]']
  const awaitText = text => view.waitForFunction(text => document.querySelector('dd').textContent === text, text)
  await view.locator('rect').nth(1).hover({ force: true })
  await awaitText('Red')
  assert.deepEqual(await details(), red)

  await page.mouse.down()
  await page.mouse.up()
  await page.keyboard.press('ArrowDown')
  await awaitText('Cyan')
  await page.keyboard.press('End')
  await awaitText(text)
  await page.keyboard.press('ArrowUp')
  await awaitText('')
  assert.deepEqual(await details(), ['', '', '', '[0, 500, 9, 509]'])
  assert.deepEqual([await count('[tabindex="0"]'), await count(':focus[aria-current=true]'), await count('img')], [1, 1, 0])
  await page.mouse.move(0, 0)
})

test('it follows the theme of the host', async () => {
  await show(await demo.observe({ includeScreenshotImage: true }))
  await view.locator('rect.tappable').last().focus()
  const scheme = () => view.evaluate(() => getComputedStyle(document.documentElement).colorScheme)
  assert.equal(await scheme(), 'dark')
  await screenshot(page, 'observe-dark')
  await page.evaluate(() => bridge.setHostContext({ theme: 'light' }))
  await settle()
  assert.equal(await scheme(), 'light')
  await screenshot(page, 'observe-light')
})

test('it hears only its parent', async () => {
  await show(result(android(300, 600)))
  const forged = { jsonrpc: '2.0', method: 'ui/notifications/tool-result', params: result(skeleton(300, 600)) }
  await view.evaluate(message => new Promise(resolve => {
    addEventListener('message', () => resolve(), { once: true })
    postMessage(message, '*')
  }), forged)
  assert.equal(await count('rect'), 4)
  await post(forged)
  await settle()
  assert.equal(await count('rect'), 3)
})

test('it answers teardown, refuses other requests, and survives nonsense', async () => {
  assert.deepEqual(await page.evaluate(() => bridge.teardownResource({})), {})
  assert.equal(await page.evaluate(() => bridge.listTools({}).catch(error => error.code)), -32601)
  for (const params of [null, 'text', { content: 7, structuredContent: { viewHierarchy: [], skeleton: 'x', screenSize: 0 } }]) {
    await post({ method: 'ui/notifications/tool-result', params })
  }
  await post({ id: 1, result: {} })
  await show(result(android(300, 600)))
  assert.equal(await count('rect'), 4)
})

test('all along, it sent only its three methods and broke no policy', async () => {
  const sent = (await page.evaluate(() => sent)).filter(({ method }) => method)
  sent.forEach(assertValidMessage)
  const [first, second, ...rest] = sent.map(({ method }) => method)
  assert.deepEqual([first, second, ...new Set(rest)], ['ui/initialize', 'ui/notifications/initialized', 'ui/notifications/size-changed'])
  assert.deepEqual(page.errors, [])
})

test('the static snapshot is aligned too, and keeps text as text', async () => {
  const markup = '<node text="&lt;/title&gt;&lt;script&gt;x&lt;/script&gt; &amp;amp;" bounds="[0,500][9,509]"/>'
  await using server = await overStdio(['--from', saved('a.xml', dump(300, 600, markup)), '--screenshot', saved('a.png', screenOfBlocks(300, 600, { scale: 2 }))])
  await server.observe()
  const tab = await newPage(browser)
  await tab.setContent((await server.read()).text)
  assert.equal(await tab.locator('rect[y="500"] title').textContent(), '</title><script>x</script> &amp;\n[0, 500, 9, 509]')
  assert.equal(await tab.locator('script').count(), 0)
  await screenshot(tab, 'observe-snapshot')
  await assertAligned(tab, tab)
  assert.deepEqual(tab.errors, [])
})
