// Opening a chat with 20 App rows from the sidebar: time until the last is on screen, and the browser's extra memory.
import { sidebarEntry } from '../lib/browser.mjs'
import { call } from '../lib/model.mjs'
import { outPath } from '../lib/paths.mjs'
import { ownMb } from '../lib/processes.mjs'
import { findViews } from '../lib/views.mjs'
import { sleep } from '../lib/wait.mjs'
import { lower } from './support/figures.mjs'
import { median, repeat, sum, unlessQuick } from './support/numbers.mjs'
import { withQuietTab, withTimedDsh } from './support/timed.mjs'

const ROWS = 20
const RUNS = unlessQuick(3)

async function reopen(quiet, title) {
  const memory = () => sum(quiet.pids().map(ownMb))
  // The click comes from a timer, so that Playwright is gone by then.
  await sidebarEntry(quiet.page, title).evaluate(entry => void setTimeout(() => {
    window.clickedAt = Date.now()
    entry.click()
  }, 1500))
  await quiet.detach()
  await sleep(700)
  const before = memory()
  const { paintedAt } = await quiet.painted(`row${ROWS}`)
  await sleep(3000)
  const mb = memory() - before
  await quiet.attach()
  await quiet.page.screenshot({ path: outPath(`reopen-${title.replace(' ', '')}.png`) })
  const live = (await findViews(quiet.page, () => Boolean(window.probe?.result))).length
  return { ms: paintedAt - await quiet.page.evaluate(() => window.clickedAt), mb, live }
}

export const compared = true

export default plugin => withTimedDsh(plugin, async dsh => {
  const start = await dsh.newSession('start')
  const figures = []
  for (const [size, tool] of [['tiny', 'show'], ['400 KB', 'show_400k']]) {
    // One turn, because dsh loads only the last page of a long history.
    const calls = Array.from({ length: ROWS }, (_, row) => call('probe', tool, { tag: `row${row + 1}` }))
    await dsh.say(await dsh.newSession(size), calls.join('\n'))
    const runs = await repeat(RUNS, () => withQuietTab(dsh, start, quiet => reopen(quiet, size), { listen: true }))
    const typical = key => median(runs.map(run => run[key]))
    figures.push(
      lower(`reopen 20 ${size} Apps, last on screen`, typical('ms'), 'ms', `${typical('live')} Views started`),
      lower(`reopen 20 ${size} Apps, extra browser memory`, typical('mb'), 'MB'),
    )
  }
  return figures
})
