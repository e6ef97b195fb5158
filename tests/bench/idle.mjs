// What an untouched tab with five Views on screen does in 20 s.
import { newPage, openSession } from '../lib/browser.mjs'
import { call } from '../lib/model.mjs'
import { outPath } from '../lib/paths.mjs'
import { cpuMs } from '../lib/processes.mjs'
import { probeView } from '../lib/views.mjs'
import { sleep } from '../lib/wait.mjs'
import { lower } from './support/figures.mjs'
import { round, sum, unlessQuick } from './support/numbers.mjs'
import { withBrowser, withTimedDsh } from './support/timed.mjs'

const WATCH_MS = unlessQuick(20_000, 1000)
const TAGS = ['a', 'b', 'c', 'd', 'e']

async function browserPids(browser) {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send('SystemInfo.getProcessInfo')
  return processInfo.map(info => info.id)
}

const watch = plugin => withTimedDsh(plugin, dsh => withBrowser(async browser => {
  const page = await newPage(browser, { height: 2400 }) // tall, so that a lazy plugin starts all five
  let requests = 0
  page.on('request', () => requests++)
  page.on('websocket', socket => socket.on('framesent', () => requests++))
  const session = await dsh.newSession()
  await dsh.say(session, TAGS.map(tag => call('probe', 'show', { tag })).join('\n'))
  await openSession(page, dsh, session)
  if (plugin) for (const tag of TAGS) await probeView(page, tag)
  await sleep(unlessQuick(6000))
  const pids = await browserPids(browser)
  const cpuBefore = sum(pids.map(cpuMs))
  requests = 0
  await sleep(WATCH_MS)
  const result = { cpu: ((sum(pids.map(cpuMs)) - cpuBefore) / WATCH_MS) * 100, requests }
  if (plugin) await page.screenshot({ path: outPath('idle.png') })
  return result
}))

let plain // measured once per run

export const compared = true

export default async function idle(plugin) {
  plain ??= await watch()
  const { cpu, requests } = await watch(plugin)
  return [
    lower('idle with 5 Views, browser CPU', cpu, '% of a core', `plain dsh ${round(plain.cpu)}`),
    lower('idle with 5 Views, requests and socket messages sent', requests, `in ${WATCH_MS / 1000} s`, `plain dsh ${plain.requests}`),
  ]
}
