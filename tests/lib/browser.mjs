// Launches a Chromium that cannot leave loopback, and opens dsh's chats in it.
import { chromium } from 'playwright-core'
import { findTool, outPath } from './paths.mjs'
import { PATIENCE_MS } from './wait.mjs'

export const FLAGS = [
  '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking', '--lang=en-US',
  '--disable-component-update', '--disable-sync', '--no-proxy-server', '--enable-unsafe-swiftshader',
  // Replaces Playwright's list, which turns off storage partitioning and so makes storage throw in cross-site frames.
  '--disable-features=HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,Translate',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost',
]

export const findChromium = () => process.env.CHROMIUM ?? findTool('chromium', 'chromium-browser', 'google-chrome')

/** Of two flags with one name, the later counts, so `args` can replace one of `FLAGS`. */
export const launchBrowser = ({ args = [] } = {}) => chromium.launch({ executablePath: findChromium(), args: [...FLAGS, ...args] })

/** A tab with an empty cache. `page.errors` collects the errors of all its frames. Other options are the context's. */
export async function newPage(browser, { width = 1280, height = 1000, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width, height }, locale: 'en-US', ...options })
  context.setDefaultTimeout(PATIENCE_MS)
  const page = await context.newPage()
  // The MCP Apps SDK logs every message, which is slow only while a debugger listens.
  await page.addInitScript(() => { console.debug = () => {} })
  page.errors = []
  page.on('console', message => message.type() === 'error' && page.errors.push(message.text()))
  page.on('pageerror', error => page.errors.push(String(error)))
  return page
}

export const CHAT = '[data-conversation-scroll]'

/** Logs in and loads dsh on one chat. Chats have no URL; the selection lives in localStorage. */
export async function openSession(page, { loginUrl }, sessionId) {
  const script = await page.addInitScript(id => {
    if (window === top && location.protocol === 'http:') localStorage.setItem('dsh.sessions.current', JSON.stringify({ sessionId: id }))
  }, sessionId)
  await page.goto(loginUrl, { timeout: PATIENCE_MS })
  await page.locator(`${CHAT} [data-chat-anchor-key]`).first().waitFor({ timeout: PATIENCE_MS })
  await script.dispose()
}

/** A chat's entry in the sidebar. */
export const sidebarEntry = (page, title) => page.getByRole('treeitem').getByText(title, { exact: true })

/** The text of the chat after the last scripted call, folded rows included, without what is inside Views. */
export async function lastTurnText(page) {
  const rows = await page.locator('[data-chat-anchor-key]:not([data-chat-anchor-key] *)').allTextContents()
  return rows.slice(Math.max(0, rows.findLastIndex(row => /^(call|slow) /.test(row)) + 1)).join(' ').replace(/\s+/g, ' ')
}

/** Saves .scratch/out/<name>.png. */
export const screenshot = (page, name) => page.screenshot({ path: outPath(`${name}.png`) })
