// Times the model's call of an instant tool, until its next request arrives with the result.
import { sleep, until } from '../../lib/wait.mjs'
import { median } from './numbers.mjs'

const WARM_UP = 5

/** `calls` has `[dsh, prompt, { fails }]` by name. Gives each name's median of `runs`. */
export async function modelCallsInTurns(runs, calls) {
  const [samples, sessions] = [{}, {}]
  for (let run = 0; run < WARM_UP + runs; run++) {
    for (const [name, [dsh, prompt, { fails = false } = {}]] of Object.entries(calls)) {
      if (run % 5 === 0) sessions[name] = await dsh.newSession() // keeps the history short
      const index = dsh.model.steps.length
      await dsh.send(sessions[name], prompt)
      const next = await until('the result', () => dsh.model.steps[index + 1], { every: 20 })
      const { isError, text } = dsh.model.lastToolResult()
      if (isError && !fails) throw new Error(text)
      if (run >= WARM_UP) (samples[name] ??= []).push(next.receivedAt - dsh.model.steps[index].answeredAt)
      await sleep(60)
    }
  }
  return Object.fromEntries(Object.entries(samples).map(([name, ms]) => [name, median(ms)]))
}
