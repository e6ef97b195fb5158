// Opening a chat with 20 App rows from the sidebar: time until the last is on screen, and the browser's extra memory.
import { call } from '../lib/model.mjs'
import { lower } from './support/figures.mjs'
import { median, repeat, unlessQuick } from './support/numbers.mjs'
import { reopen } from './support/reopening.mjs'
import { withQuietTab, withTimedDsh } from './support/timed.mjs'

const ROWS = 20
const RUNS = unlessQuick(3)

export const compared = true

export default plugin => withTimedDsh(plugin, async dsh => {
  const start = await dsh.newSession('start')
  const figures = []
  for (const [size, tool] of [['tiny', 'show'], ['400 KB', 'show_400k']]) {
    // One turn, because dsh loads only the last page of a long history.
    const calls = Array.from({ length: ROWS }, (_, row) => call('probe', tool, { tag: `row${row + 1}` }))
    await dsh.say(await dsh.newSession(size), calls.join('\n'))
    const runs = await repeat(RUNS, () => withQuietTab(dsh, start, quiet => reopen(quiet, size, `row${ROWS}`), { listen: true }))
    const typical = key => median(runs.map(run => run[key]))
    figures.push(
      lower(`reopen 20 ${size} Apps, last on screen`, typical('ms'), 'ms', `${typical('live')} Views started`),
      lower(`reopen 20 ${size} Apps, extra browser memory`, typical('mb'), 'MB'),
    )
  }
  return figures
})
