// The model asks for an instant App tool -> its next request, with the result, arrives. No browser is open.
// Most of that is dsh's own work, so the same is timed for a tool that does not exist.
import { call } from '../lib/model.mjs'
import { lower } from './support/figures.mjs'
import { PAYLOADS } from './support/load.mjs'
import { modelCallsInTurns } from './support/model-calls.mjs'
import { round, unlessQuick } from './support/numbers.mjs'
import { withTimedDsh } from './support/timed.mjs'

export const compared = true

export default plugin => withTimedDsh(plugin, async dsh => {
  const calls = { missing: [dsh, call('probe', 'missing'), { fails: true }] }
  for (const [size, bytes] of Object.entries(PAYLOADS)) calls[size] = [dsh, call('probe', 'show', { bytes })]
  const ms = await modelCallsInTurns(unlessQuick(30), calls)
  return Object.keys(PAYLOADS).map(size => lower(`model tool call, ${size} result`, ms[size], 'ms', `dsh alone ${round(ms.missing)}`))
})
