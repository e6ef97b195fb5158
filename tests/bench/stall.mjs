// The longest gap between the dsh page's 4 ms timers while a View keeps its own thread busy for 2 s.
import { call } from '../lib/model.mjs'
import { probeView } from '../lib/views.mjs'
import { sleep } from '../lib/wait.mjs'
import { lower } from './support/figures.mjs'
import { median, repeat, unlessQuick } from './support/numbers.mjs'
import { withQuietTab, withTimedDsh } from './support/timed.mjs'

const RUNS = unlessQuick(3)

const longestGap = () => new Promise(resolve => {
  const start = performance.now()
  let [last, longest] = [start, 0]
  const timer = setInterval(() => {
    const now = performance.now()
    ;[last, longest] = [now, Math.max(longest, now - last)]
    if (now - start < 3000) return
    clearInterval(timer)
    resolve(longest)
  }, 4)
})

const spinSoon = () => void setTimeout(() => {
  const end = performance.now() + 2000
  while (performance.now() < end);
}, 500)

export const compared = true

export default plugin => withTimedDsh(plugin, async dsh => {
  const session = await dsh.newSession()
  return withQuietTab(dsh, session, async ({ page }) => {
    await dsh.say(session, call('probe', 'show', { tag: 'busy' }))
    const view = await probeView(page, 'busy')
    await sleep(1500)
    const gaps = await repeat(RUNS, async () => {
      await view.evaluate(spinSoon)
      return page.evaluate(longestGap)
    })
    return [lower('longest stall of the dsh page, View busy for 2 s', median(gaps), 'ms')]
  })
})
