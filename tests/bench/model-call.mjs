// The model asks for an instant App tool -> its next request, with the result, arrives. No browser is open.
// Most of that is dsh's own work, so the same is timed for a tool that does not exist.
import { call } from '../lib/model.mjs'
import { sleep, until } from '../lib/wait.mjs'
import { lower } from './support/figures.mjs'
import { PAYLOADS } from './support/load.mjs'
import { median, round, unlessQuick } from './support/numbers.mjs'
import { withTimedDsh } from './support/timed.mjs'

const WARM_UP = 5
const RUNS = unlessQuick(30)

export const compared = true

export default plugin => withTimedDsh(plugin, async dsh => {
  const prompts = { missing: call('probe', 'missing') }
  for (const [size, bytes] of Object.entries(PAYLOADS)) prompts[size] = call('probe', 'show', { bytes })
  const samples = {}
  const sessions = {}
  for (let run = 0; run < WARM_UP + RUNS; run++) {
    for (const [name, prompt] of Object.entries(prompts)) {
      if (run % 5 === 0) sessions[name] = await dsh.newSession() // keeps the history short
      const index = dsh.model.steps.length
      await dsh.send(sessions[name], prompt)
      const next = await until('the result', () => dsh.model.steps[index + 1], { every: 20 })
      const { isError, text } = dsh.model.lastToolResult()
      if (isError && name !== 'missing') throw new Error(text)
      if (run >= WARM_UP) (samples[name] ??= []).push(next.receivedAt - dsh.model.steps[index].answeredAt)
      await sleep(60)
    }
  }
  return Object.keys(PAYLOADS).map(size =>
    lower(`model tool call, ${size} result`, median(samples[size]), 'ms', `dsh alone ${round(median(samples.missing))}`))
})
