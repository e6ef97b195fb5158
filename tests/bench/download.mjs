// What the browser downloads with the plugin and not without it, in all frames, as gzip -9 would pack it.
// Counted once dsh has loaded, and in all once the first (tiny) App is on screen.
import { gzipSync } from 'node:zlib'
import { newPage, openSession } from '../lib/browser.mjs'
import { call } from '../lib/model.mjs'
import { probeView } from '../lib/views.mjs'
import { sleep, within } from '../lib/wait.mjs'
import { lower } from './support/figures.mjs'
import { sum } from './support/numbers.mjs'
import { withBrowser, withTimedDsh } from './support/timed.mjs'

const downloads = plugin => withTimedDsh(plugin, dsh => withBrowser(async browser => {
  const page = await newPage(browser)
  const items = [] // some are promises
  const pathOf = url => new URL(url).pathname
  // The debugger does not keep very large bodies, such as dsh's joined scripts.
  async function refetch(request) {
    if (request.method() !== 'GET' || !request.url().startsWith(`${dsh.origin}/`)) return
    return Buffer.from(await (await fetch(request.url(), { headers: { cookie: dsh.cookie } })).arrayBuffer())
  }
  async function read(response) {
    const body = await within(3000, response.body()).catch(() => refetch(response.request())).catch(() => {})
    return { path: pathOf(response.url()), isData: /json/.test(response.headers()['content-type']), body }
  }
  page.on('response', response => {
    const isStream = /event-stream/.test(response.headers()['content-type'])
    if (response.ok() && response.url().startsWith('http') && !isStream) items.push(read(response))
  })
  page.on('websocket', socket => socket.on('framereceived', ({ payload }) => items.push({ path: pathOf(socket.url()), isData: true, body: payload })))
  const session = await dsh.newSession()
  await openSession(page, dsh, session)
  await sleep(3000)
  const before = await Promise.all(items)
  await dsh.say(session, call('probe', 'show', { tag: 'first' }))
  if (plugin) await probeView(page, 'first')
  await sleep(1500)
  return { before, after: await Promise.all(items) }
}))

export const compared = true

export default async function download(plugin) {
  const plain = await downloads()
  const loaded = await downloads(plugin)
  // dsh joins plugins' scripts, so totals are compared. Its own API traffic varies and is left out.
  const dshApi = new Set(plain.after.filter(item => item.isData).map(item => item.path))
  const size = items => sum(items.filter(item => item.body && !dshApi.has(item.path)).map(item => gzipSync(item.body, { level: 9 }).length))
  return [['before', 'before the first App'], ['after', 'with the first App']].map(([key, when]) => {
    const unread = loaded[key].filter(item => !item.body).map(item => item.path)
    return lower(`extra download (gzip), ${when}`, (size(loaded[key]) - size(plain[key])) / 1000, 'KB', unread.length ? `NOT COUNTED: ${unread}` : undefined)
  })
}
