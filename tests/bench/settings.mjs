// Opening the two settings pages: with 200 tools and 10,000 stored results, and with ten times both.
import { newPage, openSession } from '../lib/browser.mjs'
import { call } from '../lib/model.mjs'
import { probeServer } from '../probe/config.mjs'
import { atTenTimes, lower } from './support/figures.mjs'
import { fillStore } from './support/filled-store.mjs'
import { median, repeat, unlessQuick } from './support/numbers.mjs'
import { withBrowser, withTimedDsh } from './support/timed.mjs'

const RUNS = unlessQuick(3)
const SERVERS = 5

/** Runs in the page. From the click until the frame after the one in which the panel has this text. */
async function timeOpening(entry, wanted) {
  const start = performance.now()
  entry.click()
  let isShown
  while (!isShown) {
    if (performance.now() - start > 30_000) throw new Error(`the page never showed ${wanted}`)
    isShown = new RegExp(wanted, 's').test(document.querySelector('.porthole-panel')?.textContent)
    await new Promise(requestAnimationFrame)
  }
  return performance.now() - start
}

async function openBoth(browser, dsh, session) {
  const page = await newPage(browser)
  await openSession(page, dsh, session)
  await page.getByText('More', { exact: true }).click()
  await page.getByText('Settings', { exact: true }).click()
  const entry = name => page.getByRole('dialog').getByRole('navigation').getByRole('button', { name })
  const apps = await entry('MCP Apps').evaluate(timeOpening, `server${SERVERS - 1}.*filler-`)
  const lastServer = page.locator('.porthole-panel').getByRole('group', { name: `server${SERVERS - 1}`, exact: true })
  const tools = await lastServer.locator('[aria-expanded]').evaluate(timeOpening, 'tool39')
  const service = await entry('MCP Service').evaluate(timeOpening, `:${dsh.controlPort}/mcp`)
  await page.context().close()
  return { apps, tools, service }
}

export default plugin => atTenTimes(1, scale => {
  const servers = Array.from({ length: SERVERS }, (_, index) => probeServer(`server${index}`, `--many=${40 * scale}`))
  return withTimedDsh(plugin, dsh => withBrowser(async browser => {
    await dsh.say(await dsh.newSession(), call('server0', 'show'))
    await dsh.stop()
    fillStore(dsh.home, 10_000 * scale)
    await dsh.start({ servers })
    const session = await dsh.newSession()
    const runs = await repeat(RUNS, () => openBoth(browser, dsh, session))
    const figure = (key, name) => lower(`settings, ${200 * scale} tools, ${10_000 * scale} results, ${name}`, median(runs.map(run => run[key])), 'ms')
    return [figure('apps', 'MCP Apps, first opening'), figure('tools', "a server's tools"), figure('service', 'MCP Service')]
  }), { servers })
})
