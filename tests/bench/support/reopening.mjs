// Times the opening of a chat that has many Apps.
import { sidebarEntry } from '../../lib/browser.mjs'
import { outPath } from '../../lib/paths.mjs'
import { ownMb } from '../../lib/processes.mjs'
import { findViews } from '../../lib/views.mjs'
import { sleep } from '../../lib/wait.mjs'
import { sum } from './numbers.mjs'

/** Opens the chat `title` from the sidebar, and waits for the View with the tag `lastTag`. */
export async function reopen(quiet, title, lastTag) {
  const memory = () => sum(quiet.pids().map(ownMb))
  // The click comes from a timer, so that Playwright is gone by then.
  await sidebarEntry(quiet.page, title).evaluate(entry => void setTimeout(() => {
    window.clickedAt = Date.now()
    entry.click()
  }, 1500))
  await quiet.detach()
  await sleep(700)
  const before = memory()
  const { paintedAt } = await quiet.painted(lastTag)
  await sleep(3000)
  const mb = memory() - before
  await quiet.attach()
  await quiet.page.screenshot({ path: outPath(`reopen-${title.replace(' ', '')}.png`) })
  const live = (await findViews(quiet.page, () => Boolean(window.probe?.result))).length
  return { ms: paintedAt - await quiet.page.evaluate(() => window.clickedAt), mb, live }
}
