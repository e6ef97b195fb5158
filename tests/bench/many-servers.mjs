// 5 and 50 servers with 40 tools each: start-up, a model's call, memory and `porthole check`.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { outputOf, porthole } from '../lib/commands.mjs'
import { call } from '../lib/model.mjs'
import { scratch } from '../lib/paths.mjs'
import { rssMb } from '../lib/processes.mjs'
import { connect } from '../lib/stdio-client.mjs'
import { probeServer } from '../probe/config.mjs'
import { atTenTimes, lower } from './support/figures.mjs'
import { medianMs, round, unlessQuick } from './support/numbers.mjs'
import { hostPid } from './support/plugins.mjs'
import { withTimedDsh } from './support/timed.mjs'

const TOOLS_EACH = 40
const RUNS = unlessQuick(3)
const VIEWS = ['tiny', '400k', '600k', '4m'].map(name => `ui://probe/${name}`)

/** Starting that many Node processes, and their reading of `views`, is most of the time on a small machine. */
const floorMs = (servers, views) => medianMs(RUNS, () => Promise.all(servers.map(async server => {
  const client = await connect(server)
  for (const uri of views) await client.request('resources/read', { uri })
  client.close()
})))

export default plugin => atTenTimes(unlessQuick(5), async count => {
  const servers = Array.from({ length: count }, (_, index) => probeServer(`s${index}`, `--many=${TOOLS_EACH}`, '--sound'))
  const size = `${count} servers, ${count * TOOLS_EACH} tools`
  const floor = async views => `the servers alone ${round(await floorMs(servers, views))}`
  const [toStart, toRead] = [await floor([]), await floor(VIEWS)]
  const config = join(scratch(), 'row.json')
  writeFileSync(config, JSON.stringify({ servers }))
  const check = await medianMs(RUNS, () => outputOf(porthole(['check', '--config', config])))

  return withTimedDsh(plugin, async dsh => {
    const offered = dsh.model.steps.at(-1).receivedAt - dsh.spawnedAt
    const session = await dsh.newSession()
    const turn = await medianMs(RUNS, () => dsh.say(session, call(`s${count - 1}`, `tool${TOOLS_EACH - 1}`)))
    if (dsh.model.lastToolResult().isError) throw new Error(dsh.model.lastToolResult().text)
    return [
      lower(`${size}, until a turn sees them all`, offered, 'ms', toStart),
      lower(`${size}, a turn with one call`, turn, 'ms'),
      lower(`${size}, the host's memory`, rssMb(hostPid(dsh)), 'MB'),
      lower(`${size}, porthole check`, check, 'ms', toRead),
    ]
  }, { servers })
})
