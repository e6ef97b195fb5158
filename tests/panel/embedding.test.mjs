// The example of docs/embedding.md.
import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { test } from 'node:test'
import { launchBrowser, newPage } from '../lib/browser.mjs'
import { counterServer } from '../lib/examples.mjs'
import { projectPath, scratch } from '../lib/paths.mjs'
import { listen } from '../lib/ports.mjs'
import { viewWith } from '../lib/views.mjs'
import { startPorthole } from './open-page.mjs'

const FILES = { '/examples/embed/index.html': 'text/html', '/bridge-wasm/js/connect.js': 'text/javascript' }

test('a page of another origin shows the counter', async t => {
  const site = createServer(({ url }, response) => {
    if (url in FILES) response.setHeader('content-type', FILES[url]).end(readFileSync(projectPath(url)))
    else response.writeHead(404).end()
  })
  t.after(() => site.close())
  const origin = `http://127.0.0.1:${await listen(site)}`
  const config = join(scratch(), 'mcp.json')
  writeFileSync(config, JSON.stringify({ servers: [counterServer()] }))
  await using host = await startPorthole(['serve', '--config', config, '--origin', origin])
  await using browser = await launchBrowser()

  const page = await newPage(browser)
  const fragment = new URLSearchParams({ ...JSON.parse(host.line), tool: 'mcp__counter__show_counter' })
  await page.goto(`${origin}/examples/embed/index.html#${fragment}`)
  const view = await viewWith(page, '#increment:enabled')
  await view.locator('#increment').press('Enter')
  await view.locator('#count', { hasText: '1' }).waitFor()
})

test('the manual quotes the example as it is', () => {
  const quoted = readFileSync(projectPath('docs/embedding.md'), 'utf8').match(/```html\n([^]*?)```/)[1]
  assert.ok(readFileSync(projectPath('examples/embed/index.html'), 'utf8').includes(quoted))
})
