// Start-up with 10 servers that each take 500 ms: until dsh is ready, and until a turn is offered every tool.
import { probeServer } from '../probe/config.mjs'
import { lower } from './support/figures.mjs'
import { median, repeat, round, unlessQuick } from './support/numbers.mjs'
import { withTimedDsh } from './support/timed.mjs'

const RUNS = unlessQuick(3)

// It has been started once already, so first-run work is not counted.
const restarts = (plugin, servers) => withTimedDsh(plugin, async dsh => {
  const runs = await repeat(RUNS, async () => {
    await dsh.start({ servers, expect: [] })
    if (!(await dsh.seesTools(servers.map(server => server.serverName)))) throw new Error('no turn was offered every tool')
    return { ready: dsh.readyMs, tools: dsh.model.steps.at(-1).receivedAt - dsh.spawnedAt }
  })
  return key => median(runs.map(run => run[key]))
}, { servers: [], verbose: false })

export const compared = true

export default async function startup(plugin) {
  const plain = await restarts(undefined, [])
  const loaded = await restarts(plugin, Array.from({ length: 10 }, (_, index) => probeServer(`s${index}`, '--start-delay=500')))
  return [['ready', 'dsh is ready'], ['tools', 'a turn sees all tools']].map(([key, event]) =>
    lower(`start-up, 10 slow servers, until ${event}`, loaded(key), 'ms', `plain dsh ${round(plain(key))}`))
}
