// The observe App draws 4,000 boxes over a 5 MB image, against the same drawing as static SVG.
// The App's clock starts when the host posts the result. The floor's starts with its markup already in the frame.
// Both stop when the browser has presented the frame that holds the image.
import { launchBrowser } from '../lib/browser.mjs'
import { startBridgeHost } from '../observe/support/bridge.mjs'
import { APPS, overStdio } from '../observe/support/client.mjs'
import { imageBlock, noise, result } from '../observe/support/screens.mjs'
import { lower } from './support/figures.mjs'
import { median, unlessQuick } from './support/numbers.mjs'

const RUNS = unlessQuick(9)
const [WIDTH, HEIGHT] = [915, 1820]

const bounds = Array.from({ length: 4000 }, (_, index) => [index % 40 * 22, Math.floor(index / 40) * 18]).map(([x, y]) => [x, y, x + 20, y + 16])

/** Runs in the View. `presented` will be the time at which an image was first on screen. */
function watchImage() {
  new MutationObserver(() => document.querySelector('image')?.setAttribute('elementtiming', 'screen')).observe(document.body, { childList: true, subtree: true })
  window.presented = new Promise(resolve =>
    new PerformanceObserver(list => resolve(performance.timeOrigin + list.getEntries()[0].renderTime)).observe({ type: 'element' }))
}

export default async () => {
  await using server = await overStdio([])
  const shell = (await server.read(APPS)).text
  const image = imageBlock(noise(WIDTH, HEIGHT))
  const node = bounds.map((bounds, index) => ({ text: `Cell ${index}`, 'resource-id': 'org.example:id/cell', class: 'android.widget.TextView', bounds }))
  const toolResult = JSON.stringify(result({ screenSize: { width: WIDTH, height: HEIGHT }, viewHierarchy: { hierarchy: { node } } }, image))
  const markup = `<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" height="560"><image width="${WIDTH}" height="${HEIGHT}" href="data:image/png;base64,${image.data}"/>${
    bounds.map(([x, y]) => `<rect x="${x}" y="${y}" width="20" height="16"/>`).join('')}</svg>`

  const starts = {
    app: page => page.evaluate(json => {
      const parsed = JSON.parse(json)
      const start = performance.timeOrigin + performance.now()
      return bridge.sendToolResult(parsed).then(() => start)
    }, toolResult),
    // The App's page lends its style sheet, and its script stays idle.
    floor: (_, view) => view.evaluate(markup => {
      const start = performance.timeOrigin + performance.now()
      document.body.innerHTML = markup
      return start
    }, markup),
  }

  await using browser = await launchBrowser()
  const host = await startBridgeHost(browser, { '/shell': shell })
  const samples = { app: [], floor: [] }
  try {
    for (const [name, start] of Array(RUNS).fill(Object.entries(starts)).flat()) {
      const { page, view } = await host.open('/shell')
      await page.evaluate(() => (document.querySelector('iframe').style.height = '600px'))
      await view.waitForFunction(() => innerHeight === 600)
      await view.evaluate(watchImage)
      const startedAt = await start(page, view)
      samples[name].push(await view.evaluate(() => presented) - startedAt)
      if (await view.locator('rect').count() !== bounds.length) throw new Error(`the ${name} drew too few boxes`)
      await page.context().close()
    }
  } finally {
    host.close()
  }
  const [app, floor] = [median(samples.app), median(samples.floor)]
  return [
    lower('observe App, size', Buffer.byteLength(shell) / 1000, 'KB'),
    lower('observe App, 4,000 boxes over a 5 MB image', app, 'ms'),
    lower('static SVG, 4,000 boxes over a 5 MB image', floor, 'ms'),
    lower('observe App against static SVG', app / floor, 'x'),
  ]
}
