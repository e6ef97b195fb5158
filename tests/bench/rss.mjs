// Memory of dsh and the plugin's own processes with five servers, less that of plain dsh. The servers are not counted.
import { prepareDsh } from '../lib/dsh.mjs'
import { call } from '../lib/model.mjs'
import { family, rssMb } from '../lib/processes.mjs'
import { sleep } from '../lib/wait.mjs'
import { isProbeServer, probeServer } from '../probe/config.mjs'
import { lower } from './support/figures.mjs'
import { median, round, sum, unlessQuick } from './support/numbers.mjs'

const RUNS = unlessQuick(3)
// V8 gives back start-up garbage only after it has been idle for a while.
const SETTLE_MS = unlessQuick(35_000)

export const compared = true

export default async function rss(plugin) {
  const servers = Array.from({ length: 5 }, (_, index) => probeServer(`s${index}`))
  const [plain, loaded] = [[], []]
  try {
    for (let run = 0; run < RUNS; run++) {
      for (const [list, options] of [[plain, { install: false }], [loaded, { install: plugin }]]) {
        const dsh = await prepareDsh(options)
        list.push(dsh)
        await dsh.start({ servers, expect: [] })
        await dsh.seesTools(options.install ? servers.map(server => server.serverName) : [])
        await dsh.say(await dsh.newSession(), call('s0', 'show'))
        if (options.install && dsh.model.lastToolResult().isError) throw new Error(dsh.model.lastToolResult().text)
      }
    }
    await sleep(SETTLE_MS)
    const typical = list => median(list.map(dsh => sum(family(dsh.pid).filter(pid => !isProbeServer(pid)).map(rssMb))))
    return [lower("extra RSS of dsh and the plugin's processes", typical(loaded) - typical(plain), 'MB', `plain dsh ${round(typical(plain))}`)]
  } finally {
    await Promise.all([...plain, ...loaded].map(dsh => dsh.close()))
  }
}
