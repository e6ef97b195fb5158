// Finds the frame that the bridge draws around a View, and uses it as a person would.
import { randomUUID } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import assert from 'node:assert/strict'
import { poll } from '../../lib/wait.mjs'
import { probeServer } from '../../probe/config.mjs'
import { ask } from '../../probe/drive.mjs'

/** A probe server with one more tool and View for each member of `views`. */
export const serverWith = (name, views, ...flags) => probeServer(name, `--views=${JSON.stringify(views)}`, ...flags)

/** A locator for the card around a View. It stays valid when the View is replaced. */
export async function cardOf(view) {
  const [guard, id] = [await view.parentFrame().parentFrame().frameElement(), randomUUID()]
  await guard.evaluate((element, value) => (element.closest('.porthole-card').dataset.test = value), id)
  return view.page().locator(`[data-test="${id}"]`)
}

export const button = (within, name) => within.getByRole('button', { name, exact: true })
export const press = (within, name) => button(within, name).click()

/** The text of a card's log, open or not. */
export const logOf = card => card.locator('pre').last().textContent()

export const contextOf = view => view.evaluate(() => probe.host.hostContext)
export const requestMode = async (view, mode) => (await ask(view, 'ui/request-display-mode', { mode })).result.mode
export const reportHeight = (view, height) =>
  view.evaluate(value => probe.post({ method: 'ui/notifications/size-changed', params: { height: value } }), height)

/** Waits until `read()` gives `expected`, or text that matches it. A failure shows the last value. */
export async function becomes(read, expected) {
  let last
  const isPattern = expected instanceof RegExp
  await poll(async () => {
    last = await read()
    return isPattern ? expected.test(last) : isDeepStrictEqual(last, expected)
  })
  if (isPattern) assert.match(last, expected)
  else assert.deepEqual(last, expected)
}

/** Whether a click in the middle of this element would reach it. */
export const isOnTop = locator => locator.evaluate(element => {
  const { left, top, width, height } = element.getBoundingClientRect()
  return element.contains(document.elementFromPoint(left + width / 2, top + height / 2))
})
