// Opening a chat that has 50 or 500 Apps, all in one turn, so that dsh loads every row.
import { call } from '../lib/model.mjs'
import { atTenTimes, lower } from './support/figures.mjs'
import { round, unlessQuick } from './support/numbers.mjs'
import { reopen } from './support/reopening.mjs'
import { withQuietTab, withTimedDsh } from './support/timed.mjs'

export default plugin => atTenTimes(unlessQuick(50, 3), count => withTimedDsh(plugin, async dsh => {
  const start = await dsh.newSession('start')
  // dsh draws a row for each call too. A chat with one App after as many plain calls shows what that costs.
  async function open(title, tool) {
    const calls = Array.from({ length: count - 1 }, (_, row) => call('probe', tool, { tag: `row${row}` }))
    await dsh.say(await dsh.newSession(title), [...calls, call('probe', 'show', { tag: 'last' })].join('\n'), 300_000)
    return withQuietTab(dsh, start, quiet => reopen(quiet, title, 'last'), { listen: true })
  }
  const [plain, apps] = [await open('plain calls', 'plain'), await open('many Apps', 'show')]
  return [
    lower(`open a chat with ${count} Apps, last on screen`, apps.ms, 'ms', `${apps.live} Views started; with plain calls ${plain.ms}`),
    lower(`open a chat with ${count} Apps, extra browser memory`, apps.mb, 'MB', `with plain calls ${round(plain.mb)}`),
  ]
}))
