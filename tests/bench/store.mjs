// A store with 10,000 and 100,000 results of 1 KB, through `porthole serve` and plain POSTs.
import { toolName } from '../lib/model.mjs'
import { scratch } from '../lib/paths.mjs'
import { rssMb } from '../lib/processes.mjs'
import { startServe } from '../lib/serve.mjs'
import { probeServer } from '../probe/config.mjs'
import { atTenTimes, lower } from './support/figures.mjs'
import { fillStore } from './support/filled-store.mjs'
import { medianMs, unlessQuick } from './support/numbers.mjs'

const CALLS = unlessQuick(200, 5)
const [session, tool] = ['bench', toolName('probe', 'show')]

const store = async serve => (await serve.post('tools/run', { session, tool, arguments: { bytes: 1000 } })).meta

async function reopen(serve, meta) {
  const { handle } = (await serve.post('view/open', { call: { session, tool, logged: true, meta } })).opened
  const { result } = await serve.post('view/outcome', { handle })
  if (result.structuredContent.pad.length !== 1000) throw new Error('wrong result')
  await serve.post('view/close', { handle })
}

export default () => atTenTimes(10_000, async count => {
  const options = { servers: [probeServer()], home: scratch('home') }
  const first = await startServe(options)
  await store(first).finally(first.close)
  fillStore(options.home, count)

  const started = performance.now()
  await using serve = await startServe(options)
  const start = performance.now() - started
  const metas = [await store(serve)]
  const write = await medianMs(CALLS, async () => metas.push(await store(serve)))
  const read = await medianMs(CALLS, run => reopen(serve, metas[run]))
  return [
    lower(`${count} stored results, the host's start`, start, 'ms'),
    lower(`${count} stored results, a call with its durable write`, write, 'ms'),
    lower(`${count} stored results, opening one (3 POSTs)`, read, 'ms'),
    lower(`${count} stored results, the host's memory`, rssMb(serve.pid), 'MB'),
  ]
})
