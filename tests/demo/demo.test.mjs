// The demo, as its user meets it: open the printed URL, type, and click.
import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { test } from 'node:test'
import { launchBrowser, newPage, screenshot } from '../lib/browser.mjs'
import { descendants, isAlive, killAtExit } from '../lib/processes.mjs'
import { viewWith } from '../lib/views.mjs'
import { until } from '../lib/wait.mjs'

test('without a key, a stand-in shows the counter and the capture, and Ctrl-C ends everything', async t => {
  const demo = killAtExit(spawn(process.execPath, [join(import.meta.dirname, 'demo.mjs')], {
    env: { ...process.env, DEEPSEEK_API_KEY: '' }, stdio: ['ignore', 'pipe', 'inherit'],
  }))
  t.after(() => demo.kill())
  let output = ''
  demo.stdout.on('data', data => (output += data))
  const url = await until('the URL', () => output.match(/Open (\S+)\n/)?.[1])

  await using browser = await launchBrowser()
  const page = await newPage(browser)
  await page.goto(url)
  async function ask(text) {
    await page.locator('[contenteditable=true]').fill(text)
    // The button has this name, and is enabled, only when dsh is ready for a new turn.
    await page.getByRole('button', { name: 'Send message' }).click()
  }

  await ask('Please show the counter')
  await page.getByText('I am a scripted stand-in').first().waitFor()
  const counter = await viewWith(page, '#count')
  await counter.getByText('0', { exact: true }).waitFor()
  await counter.getByRole('button', { name: '+' }).click()
  await counter.getByText('1', { exact: true }).waitFor()

  await ask('observe the screen')
  await viewWith(page, 'svg image')
  await screenshot(page, 'demo')

  const started = descendants(demo.pid)
  assert.ok(started.length >= 4, 'dsh, the host and two servers')
  demo.kill('SIGINT')
  await once(demo, 'exit')
  await until('its processes to end', () => !started.some(isAlive))
})
