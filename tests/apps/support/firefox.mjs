// A stage like lib/stage.mjs's in Firefox, which only WebDriver can drive.
import { Builder, By } from 'selenium-webdriver'
import { Options, ServiceBuilder } from 'selenium-webdriver/firefox.js'
import { CHAT } from '../../lib/browser.mjs'
import { startDsh } from '../../lib/dsh.mjs'
import { call } from '../../lib/model.mjs'
import { findTool, scratch } from '../../lib/paths.mjs'
import { freePort } from '../../lib/ports.mjs'
import { shared } from '../../lib/stage.mjs'
import { PATIENCE_MS, until } from '../../lib/wait.mjs'

/** Loopback bypasses a proxy, and all else goes to one that is not there. */
async function launchFirefox() {
  const [closedPort, home] = [await freePort(), scratch('firefox')]
  const options = new Options().setBinary(process.env.FIREFOX ?? findTool('firefox-esr', 'firefox')).addArguments('--headless', '--width=1280', '--height=1000')
  const preferences = {
    'network.proxy.type': 1, 'network.proxy.failover_direct': false, 'network.proxy.allow_bypass': false,
    'network.proxy.http': '127.0.0.1', 'network.proxy.http_port': closedPort,
    'network.proxy.ssl': '127.0.0.1', 'network.proxy.ssl_port': closedPort,
    'network.dns.forceResolve': '127.0.0.1', 'network.trr.mode': 5, 'intl.accept_languages': 'en-US',
    'dom.ipc.processPrelaunch.enabled': false,
  }
  for (const [name, value] of Object.entries(preferences)) options.setPreference(name, value)
  const service = new ServiceBuilder(findTool('geckodriver')).setHostname('127.0.0.1').setPort(await freePort())
    .setEnvironment({ PATH: process.env.PATH, HOME: home, TMPDIR: home })
  const driver = await new Builder().disableEnvironmentOverrides().forBrowser('firefox').setFirefoxOptions(options).setFirefoxService(service).build()
  await driver.manage().setTimeouts({ script: PATIENCE_MS })
  return driver
}

export async function openFirefoxStage(options) {
  const dsh = await startDsh(options)
  const driver = await launchFirefox()

  /** The page, or the View below a guard frame. */
  const frame = guard => ({
    guard,
    /** Runs `code` in a script element, since the browser would exempt WebDriver's own script from some checks. */
    async evaluate(code, argument) {
      await driver.switchTo().defaultContent()
      if (guard) for (const step of [guard, 0, 0]) await driver.switchTo().frame(step)
      const expression = typeof code === 'string' ? code : `(${code})(${JSON.stringify(argument)})`
      const { value, error } = JSON.parse(await driver.executeAsyncScript((source, done) => {
        document.addEventListener('evaluated', event => done(event.detail), { once: true })
        const text = `Promise.resolve().then(() => ${source}).then(value => ({ value }), error => ({ error: String(error) }))
          .then(outcome => document.dispatchEvent(new CustomEvent('evaluated', { detail: JSON.stringify(outcome) })))`
        document.head.appendChild(Object.assign(document.createElement('script'), { text })).remove()
      }, expression))
      if (error) throw new Error(error)
      return value
    },
  })

  async function openNewChat() {
    stage.session = await dsh.newSession()
    await driver.get(dsh.loginUrl)
    await stage.page.evaluate(sessionId => {
      localStorage.setItem('dsh.sessions.current', JSON.stringify({ sessionId }))
      // The running dsh would write its own selection over this one.
      Storage.prototype.setItem = () => {}
    }, stage.session)
    await driver.get(dsh.origin)
    await until('the chat', async () => (await driver.findElements(By.css(`${CHAT} [data-chat-anchor-key]`))).length)
  }

  const stage = {
    dsh, driver, page: frame(),

    async show(tag, { server = 'probe', tool = 'show' } = {}) {
      await stage.page.evaluate(chat => document.querySelector(chat).scrollTo(0, 1e9), CHAT)
      await dsh.say(stage.session, call(server, tool, { tag }))
      return until(`the View "${tag}"`, async () => {
        await driver.switchTo().defaultContent()
        const view = frame((await driver.findElements(By.css('[data-porthole-app] iframe'))).at(-1))
        // Its frames may not be there yet.
        return (await view.evaluate(wanted => window.probe?.tag === wanted, tag).catch(() => false)) && view
      })
    },

    async press({ guard }, name) {
      await driver.switchTo().defaultContent()
      await guard.findElement(By.xpath(`../..//button[@aria-label="${name}"]`)).click()
    },

    async restart() {
      await driver.get('about:blank')
      await dsh.start(options)
      await openNewChat()
    },
  }
  shared({ close: () => driver.quit() })
  shared(dsh)
  await openNewChat()
  return stage
}
