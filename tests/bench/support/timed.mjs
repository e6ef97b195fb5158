// What the timings share: dsh in Verbose mode, where no turn folds over the peer's App, and a quiet tab on one chat.
import { launchBrowser, openSession } from '../../lib/browser.mjs'
import { startDsh } from '../../lib/dsh.mjs'
import { sleep } from '../../lib/wait.mjs'
import { probeServer } from '../../probe/config.mjs'
import { withQuietBrowser } from './quiet-browser.mjs'

/** `plugin` installs the plugin to measure; without one, dsh is plain. */
export async function withTimedDsh(plugin, use, options) {
  await using dsh = await startDsh({ install: plugin ?? false, servers: [probeServer()], verbose: true, ...options })
  return await use(dsh)
}

export async function withBrowser(use) {
  await using browser = await launchBrowser()
  return await use(browser)
}

/** A new Chromium with an empty cache, settled on the chat `session`. Playwright is still attached. */
export const withQuietTab = (dsh, session, use, options) => withQuietBrowser(async quiet => {
  await openSession(quiet.page, dsh, session)
  await sleep(1500)
  return use(quiet)
}, options)
