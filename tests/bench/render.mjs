// A tool's result leaves the server -> its View shows it on screen.
// Cold: the first View in a new browser. Warm: later Views in the same tab.
// The 500 ms tool is cold too, but gives a host time to get the View ready.
import { call } from '../lib/model.mjs'
import { sleep } from '../lib/wait.mjs'
import { lower } from './support/figures.mjs'
import { median, unlessQuick } from './support/numbers.mjs'
import { withQuietTab, withTimedDsh } from './support/timed.mjs'

const RUNS = unlessQuick(5)
const coldThenWarm = (size, tool) => ['cold', 'warm', 'warm', 'warm'].map(state => [`${size} View, ${state}`, tool])
const TABS = [coldThenWarm('tiny', 'show'), coldThenWarm('400 KB', 'show_400k'), [['400 KB View, after a 500 ms tool', 'show_400k', 500]]]

export const compared = true

export default plugin => withTimedDsh(plugin, async dsh => {
  const samples = {}
  for (const steps of Array(RUNS).fill(TABS).flat()) {
    const session = await dsh.newSession()
    await withQuietTab(dsh, session, async quiet => {
      await quiet.detach()
      for (const [index, [name, tool, delayMs]] of steps.entries()) {
        const tag = `step${index}`
        await dsh.send(session, call('probe', tool, { tag, delayMs }))
        const { paintedAt, settledAt } = await quiet.painted(tag)
        ;(samples[name] ??= []).push(paintedAt - settledAt)
        await sleep(600)
      }
    }, { listen: true })
  }
  return Object.entries(samples).map(([name, ms]) =>
    lower(`result to screen, ${name}`, median(ms), 'ms', `${Math.min(...ms)}-${Math.max(...ms)}`))
})
