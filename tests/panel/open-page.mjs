// Runs `porthole open`, and finds the parts of its page.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { newPage } from '../lib/browser.mjs'
import { PORTHOLE, scratch } from '../lib/paths.mjs'
import { freePort } from '../lib/ports.mjs'
import { killAtExit } from '../lib/processes.mjs'
import { PATIENCE_MS, within } from '../lib/wait.mjs'

export const commandOf = ({ command, args }) => ['--', command, ...args]

/** Starts the binary, and gives it with the first line that it prints. `close()` gives its exit code. */
export async function startPorthole(args, env) {
  const child = killAtExit(spawn(PORTHOLE, args, { env: { ...process.env, DSH_HOME: scratch('home'), ...env } }))
  let stderr = ''
  child.stderr.on('data', data => (stderr += data))
  const exited = once(child, 'close').then(([code]) => code)
  const line = await within(PATIENCE_MS, Promise.race([once(createInterface(child.stdout), 'line'), exited.then(() => [])]))
  if (!line.length) throw new Error(`porthole exited: ${stderr}`)
  const close = () => (child.kill(), exited)
  return { pid: child.pid, line: line[0], stderr: () => stderr, close, [Symbol.asyncDispose]: close }
}

/** `porthole open ARGS`, with its page in a new tab. */
export async function openPage(browser, args, tab) {
  const running = await startPorthole(['open', '--no-browser', '--port', String(await freePort()), ...args])
  const page = await newPage(browser, { width: 1440, height: 900, ...tab })
  await page.goto(running.line)
  const close = () => page.close().then(running.close)
  return {
    ...running,
    page,
    close,
    [Symbol.asyncDispose]: close,
    choose: name => page.getByRole('navigation').getByRole('button').filter({ has: page.getByText(name, { exact: true }) }).click(),
    run: () => page.locator('main button[type=submit]').click(),
    async inspect(tab) {
      const inspector = page.getByRole('complementary')
      await inspector.getByRole('button', { name: tab, exact: true }).click()
      return inspector
    },
  }
}
