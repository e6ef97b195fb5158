// A View's call beside another View that misbehaves on its lane, without a browser.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { openLane, openView, ticketOf } from '../apps/support/api.mjs'
import { killAtExit, peakRssMb } from '../lib/processes.mjs'
import { startServe } from '../lib/serve.mjs'
import { probeServer } from '../probe/config.mjs'
import { lower } from './support/figures.mjs'
import { median, unlessQuick } from './support/numbers.mjs'

const FLOODS = ['hanging calls', 'answered calls', 'notifications', 'oversized messages', 'deep messages', 'answers that it never reads']

async function medianCallMs(lane) {
  const times = []
  for (const end = performance.now() + unlessQuick(1500, 100); performance.now() < end;) {
    const start = performance.now()
    const { error } = await lane.ask('tools/call', { name: 'echo' })
    if (error) throw new Error(error.message)
    times.push(performance.now() - start)
  }
  return median(times)
}

export default async function viewFlood() {
  await using serve = await startServe({ servers: [probeServer(), probeServer('noisy')] })
  using lane = await openLane(serve, await openView(serve))
  await medianCallMs(lane)
  const figures = []
  for (const kind of FLOODS) {
    const quiet = await medianCallMs(lane)
    const view = await openView(serve, 'mcp__noisy__show')
    const args = [`${import.meta.dirname}/support/flooder.mjs`, kind, serve.url, view.origin, await ticketOf(serve, view)]
    const flooder = killAtExit(spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] }))
    await once(flooder.stdout, 'data')
    const flooded = await medianCallMs(lane)
    if (!flooder.kill()) throw new Error(`the flood of ${kind} ended early`)
    await serve.post('view/close', view)
    figures.push(lower(`a View's call beside a flood of ${kind}, p50`, flooded, 'ms', `${(flooded / quiet).toFixed(2)}x the quiet time`))
  }
  return [...figures, lower('peak memory of the binary under these floods', peakRssMb(serve.pid), 'MB')]
}
