// What most browser tests share: one dsh, one Chromium, and one tab open on a chat named "main".
import { after } from 'node:test'
import { probeServer } from '../probe/config.mjs'
import { CHAT, launchBrowser, newPage, openSession } from './browser.mjs'
import { startDsh } from './dsh.mjs'
import { call } from './model.mjs'
import { probeView } from './views.mjs'

/** Closes `resource` after the file's tests, or after the running test if called inside one. */
export function shared(resource) {
  after(() => resource.close())
  return resource
}

/** Takes the options of `startDsh`, and those of `newPage` as `tab`. `prepare(page)` runs before a tab loads. */
export async function openStage({ servers = [probeServer()], tab, prepare, ...options } = {}) {
  // If the set-up fails, what it has started must not keep the process alive.
  await using started = new AsyncDisposableStack()
  const dsh = started.use(await startDsh({ servers, ...options }))
  const browser = started.use(await launchBrowser())

  async function openTab(session, tabOptions = tab) {
    const page = await newPage(browser, tabOptions)
    await prepare?.(page)
    await openSession(page, dsh, session)
    return page
  }

  const stage = {
    dsh, browser, openTab, model: dsh.model,

    /** Moves the tab to a new chat, so that a test sees only its own Views. */
    async newChat(title) {
      stage.session = await dsh.newSession(title)
      await openSession(stage.page, dsh, stage.session)
    },

    say: text => dsh.say(stage.session, text),

    /** Has the model call a probe tool, and gives its View once that is on screen. */
    async show(tag, { server = 'probe', tool = 'show', ...args } = {}) {
      // dsh follows a chat only from its end, which an earlier test may have left.
      await stage.page.locator(CHAT).evaluate(chat => chat.scrollTo(0, chat.scrollHeight))
      await stage.say(call(server, tool, { tag, ...args }))
      return probeView(stage.page, tag)
    },
  }
  stage.session = await dsh.newSession('main')
  stage.page = await openTab(stage.session)
  started.move()
  // Last, because an error at the top of a file ends the process only while no hook is registered.
  shared(browser)
  shared(dsh)
  return stage
}
