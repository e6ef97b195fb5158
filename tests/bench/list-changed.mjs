// tools/list_changed -> the model calls the new App tool as soon as it can -> its View is on screen.
import { call } from '../lib/model.mjs'
import { sleep, until } from '../lib/wait.mjs'
import { addTool } from '../probe/config.mjs'
import { lower } from './support/figures.mjs'
import { median, repeat, unlessQuick } from './support/numbers.mjs'
import { withQuietTab, withTimedDsh } from './support/timed.mjs'

const RUNS = unlessQuick(5)
const POLL_PERIOD_MS = 5000

export const compared = true

export default plugin => withTimedDsh(plugin, async dsh => {
  const session = await dsh.newSession()
  return withQuietTab(dsh, session, async quiet => {
    await quiet.detach()
    await dsh.send(session, call('probe', 'show', { tag: 'first' }))
    await quiet.painted('first')

    async function offeredAndCalled(tool) {
      const index = dsh.model.steps.length
      await dsh.send(session, call('probe', tool, { tag: tool }))
      const { body } = await until('a model request', () => dsh.model.steps[index], { every: 5 })
      return body.tools.some(({ name }) => name === `mcp__probe__${tool}`)
    }
    const ms = await repeat(RUNS, async run => {
      await sleep(((run + 0.5) * POLL_PERIOD_MS) / RUNS) // spread over the period of a plugin that polls
      const tool = `added${run}`
      const changedAt = Date.now()
      addTool(dsh)
      await sleep(50)
      await until('the new tool', () => offeredAndCalled(tool), { every: 200 })
      return (await quiet.painted(tool)).paintedAt - changedAt
    })
    return [lower('list_changed to new App on screen', median(ms), 'ms', `${Math.min(...ms)}-${Math.max(...ms)}`)]
  }, { listen: true })
})
