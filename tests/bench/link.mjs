// The same instant tool through Porthole and through the MCP client in dsh's own process, in turns within one dsh:
// the model's call -> its next request, with the result, arrives.
import { startDsh } from '../lib/dsh.mjs'
import { call } from '../lib/model.mjs'
import { sleep, until } from '../lib/wait.mjs'
import { probeServer } from '../probe/config.mjs'
import { lower } from './support/figures.mjs'
import { median, round, unlessQuick } from './support/numbers.mjs'

const WARM_UP = 10
const RUNS = unlessQuick(60)
const CALLS = { builtIn: call('theirs', 'plain'), plain: call('ours', 'plain'), app: call('ours', 'show') }

export default async () => {
  const rows = [{ insert: [{ id: 'theirs', name: '@deepseek-ai/dsh-mcp-client', config: probeServer('theirs') }] }]
  await using dsh = await startDsh({ servers: [probeServer('ours')], rows, expect: ['ours', 'theirs'] })
  const samples = {}
  const sessions = {}
  for (let run = 0; run < WARM_UP + RUNS; run++) {
    for (const [name, prompt] of Object.entries(CALLS)) {
      if (run % 10 === 0) sessions[name] = await dsh.newSession() // keeps the history short
      const index = dsh.model.steps.length
      await dsh.send(sessions[name], prompt)
      const next = await until('the result', () => dsh.model.steps[index + 1], { every: 20 })
      if (dsh.model.lastToolResult().isError) throw new Error(dsh.model.lastToolResult().text)
      if (run >= WARM_UP) (samples[name] ??= []).push(next.receivedAt - dsh.model.steps[index].answeredAt)
      await sleep(60)
    }
  }
  const note = `dsh's built-in client ${round(median(samples.builtIn))}`
  return [
    lower('model tool call, no View', median(samples.plain), 'ms', note),
    lower('model tool call, stored for a View', median(samples.app), 'ms', note),
  ]
}
