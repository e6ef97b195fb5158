// The floor of `render` and `list-changed`: when dsh's page first draws anything of a call, with its built-in client and no App.
import { call } from '../lib/model.mjs'
import { sleep } from '../lib/wait.mjs'
import { probeServer } from '../probe/config.mjs'
import { lower } from './support/figures.mjs'
import { median, unlessQuick } from './support/numbers.mjs'
import { withQuietTab, withTimedDsh } from './support/timed.mjs'

const RUNS = unlessQuick(5)
const rows = [{ insert: [{ id: 'built-in', name: '@deepseek-ai/dsh-mcp-client', config: probeServer() }] }]

/** Runs in the page. Reports each call's row as a probe View reports itself, under its number. */
function watchRows() {
  const seen = new Set()
  const onScreen = new IntersectionObserver(entries => {
    for (const { isIntersecting, target: { dataset: { chatCallId } } } of entries) {
      if (!isIntersecting || seen.has(chatCallId)) continue
      console.log(`probe:${JSON.stringify({ tag: seen.size, paintedAt: Date.now() })}`)
      seen.add(chatCallId)
    }
  })
  const watch = () => document.querySelectorAll('[data-chat-call-id]').forEach(row => onScreen.observe(row))
  new MutationObserver(watch).observe(document.body, { childList: true, subtree: true })
}

export default plugin => withTimedDsh(plugin, async dsh => {
  const samples = { 'result to row, cold': [], 'result to row, warm': [], 'prompt to row, warm': [] }
  for (let run = 0; run < RUNS; run++) {
    const session = await dsh.newSession()
    await withQuietTab(dsh, session, async quiet => {
      await quiet.page.evaluate(watchRows)
      await quiet.detach()
      for (const index of [0, 1, 2, 3]) {
        const sentAt = Date.now()
        await dsh.send(session, call('probe', 'plain', { clock: true }))
        const { paintedAt } = await quiet.painted(index)
        await sleep(600)
        samples[`result to row, ${index ? 'warm' : 'cold'}`].push(paintedAt - Number(dsh.model.lastToolResult().text))
        if (index) samples['prompt to row, warm'].push(paintedAt - sentAt)
      }
    }, { listen: true })
  }
  return Object.entries(samples).map(([name, ms]) => lower(`floor, ${name}`, median(ms), 'ms', `${Math.min(...ms)}-${Math.max(...ms)}`))
}, { servers: [], rows, expect: ['probe'] })
