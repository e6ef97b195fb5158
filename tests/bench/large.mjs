// Views of 400 KB and 4 MB, and results of 1 and 10 MB, which the peer cannot show.
import { call } from '../lib/model.mjs'
import { peakRssMb } from '../lib/processes.mjs'
import { probeView } from '../lib/views.mjs'
import { sleep } from '../lib/wait.mjs'
import { atTenTimes, lower } from './support/figures.mjs'
import { median, repeat, unlessQuick } from './support/numbers.mjs'
import { hostPid } from './support/plugins.mjs'
import { withQuietTab, withTimedDsh } from './support/timed.mjs'

const RUNS = unlessQuick(3)
const VIEW_TOOLS = { 400: 'show_400k', 4000: 'show_4m' }

/** From the server's answer to the View on screen, in a new browser. `then(tab)` takes one more sample there. */
async function showOnce(dsh, tool, bytes, then) {
  const session = await dsh.newSession()
  return withQuietTab(dsh, session, async quiet => {
    await quiet.detach()
    await dsh.send(session, call('probe', tool, { tag: 'large', bytes }))
    const { paintedAt, settledAt } = await quiet.painted('large')
    return { shown: paintedAt - settledAt, called: await then?.(quiet) }
  }, { listen: true })
}

async function callFromView(quiet, bytes) {
  await sleep(500)
  await quiet.attach()
  const view = await probeView(quiet.page, 'large')
  await view.evaluate(size => {
    window.timed = new Promise(go => setTimeout(go, 400)).then(async () => {
      const start = performance.now()
      const { structuredContent } = await probe.call('echo', { bytes: size })
      if (structuredContent.pad.length !== size) throw new Error('wrong result')
      return performance.now() - start
    })
  }, bytes)
  // Playwright would copy the whole answer while it passes.
  await quiet.detach()
  await sleep(2500)
  await quiet.attach()
  return (await probeView(quiet.page, 'large')).evaluate(() => window.timed)
}

const views = plugin => atTenTimes(400, kb => withTimedDsh(plugin, async dsh => {
  const runs = await repeat(RUNS, () => showOnce(dsh, VIEW_TOOLS[kb]))
  return [lower(`View of ${kb} KB, result to screen in a new browser`, median(runs.map(run => run.shown)), 'ms')]
}))

const results = plugin => atTenTimes(1, mb => withTimedDsh(plugin, async dsh => {
  const runs = await repeat(RUNS, () => showOnce(dsh, 'show', mb * 1e6, quiet => callFromView(quiet, mb * 1e6)))
  return [
    lower(`result of ${mb} MB, to screen in a new browser`, median(runs.map(run => run.shown)), 'ms'),
    lower(`result of ${mb} MB, a View's own call`, median(runs.map(run => run.called)), 'ms'),
    lower(`result of ${mb} MB, the host's peak memory`, peakRssMb(hostPid(dsh)), 'MB'),
  ]
}))

export default async plugin => [...await views(plugin), ...await results(plugin)]
