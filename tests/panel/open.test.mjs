// `porthole open`: real servers and a real browser, with no dsh.
import assert from 'node:assert/strict'
import { copyFileSync, existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { launchBrowser, newPage, screenshot } from '../lib/browser.mjs'
import { answerPrompt } from '../lib/consent.mjs'
import { exampleServer } from '../lib/examples.mjs'
import { projectPath, scratch } from '../lib/paths.mjs'
import { descendants } from '../lib/processes.mjs'
import { shared } from '../lib/stage.mjs'
import { awaitView, probeView, viewWith } from '../lib/views.mjs'
import { until } from '../lib/wait.mjs'
import { isProbeServer, probeLog, probeServer, startHttpProbe } from '../probe/config.mjs'
import { ask, callTool, received } from '../probe/drive.mjs'
import { commandOf, openPage, startPorthole } from './open-page.mjs'
import { button } from './settings-page.mjs'

const folder = scratch()
const [log, html] = [join(folder, 'log'), join(scratch(), 'view.html')]
copyFileSync(projectPath('tests/probe/view.html'), html)
const properties = {
  tag: { type: 'string', default: 'first', description: '<i>Names</i> the result' },
  bytes: { type: 'integer' },
  secrets: { type: 'boolean' },
  size: { enum: ['small', 2] },
  extra: { type: 'object' },
}
const tools = [{ name: 'form', inputSchema: { type: 'object', properties }, _meta: { ui: { resourceUri: 'ui://probe/tiny' } } }]
const ui = { csp: { connectDomains: ['https://api.example.com', '*'] } }
const server = probeServer('probe', `--log=${log}`, `--html=${html}`, `--tools=${JSON.stringify(tools)}`, `--ui=${JSON.stringify(ui)}`)

const browser = await launchBrowser()
const probe = shared(await openPage(browser, ['--watch', html, ...commandOf(server)]))
shared(browser)
const { page } = probe
const calls = () => probeLog(log).filter(({ method, params }) => method === 'tools/call' && params.name === 'form')

async function show(tag) {
  await probe.choose('form')
  await page.getByLabel('tag').fill(tag)
  await probe.run()
  return probeView(page, tag)
}

test('the React example shows its result and calls its server', async () => {
  await using open = await openPage(browser, commandOf(exampleServer('basic-react')))
  await open.run()
  const view = await viewWith(open.page, 'code')
  const shown = () => view.locator('code').first().innerText()
  const first = await until('the time', async () => (await shown()).match(/^\d{4}-.*/)?.[0])
  await view.getByRole('button', { name: 'Get Server Time' }).press('Enter')
  await until('a later time', async () => (await shown()) > first)
})

test('the budget allocator draws its data, from a config file', async () => {
  const { command, args } = exampleServer('budget-allocator')
  const file = join(folder, 'mcp.json')
  writeFileSync(file, `// VS Code\n${JSON.stringify({ servers: { budget: { type: 'stdio', command, args } } })}`)
  await using open = await openPage(browser, ['--config', file])
  await open.run()
  const view = await viewWith(open.page, 'input[type=range]')
  assert.match(await view.locator('body').innerText(), /Marketing[^]*Engineering/)
})

test('the three.js example runs, and the literal CSP is shown to block its eval', async () => {
  await using open = await openPage(browser, commandOf(exampleServer('threejs')))
  await open.page.getByLabel('code').fill('canvas.dataset.drawn = "yes"')
  await open.run()
  await viewWith(open.page, 'canvas[data-drawn]')
  await open.page.getByRole('switch', { name: 'Literal CSP' }).click()
  await (await open.inspect('CSP')).getByRole('region', { name: 'Blocked' }).getByText('eval').waitFor()
})

test('a URL opens, and a tool with no App shows its text', async () => {
  using http = await startHttpProbe()
  await using open = await openPage(browser, [http.entry.url], { locale: 'zh-CN' })
  await open.choose('plain')
  await button(open.page, '以 JSON 编辑').click()
  await open.page.getByLabel('参数').fill('{ "tag": "<b>x</b>" }')
  await open.page.keyboard.press('Control+Enter')
  await open.page.locator('.result').getByText('done <b>x</b>').waitFor()
})

test('the form gives each argument its type, and refuses what has another', async () => {
  await probe.choose('form')
  await page.getByText('<i>Names</i> the result').waitFor()
  await page.getByLabel('bytes').fill('1.5')
  await probe.run()
  await page.getByRole('alert').getByText('bytes needs a whole number').waitFor()
  await page.getByLabel('bytes').fill('3')
  await page.getByLabel('secrets').selectOption('true')
  await page.getByLabel('size').selectOption('2')
  await page.getByLabel('extra').fill('{ "a": [1] }')
  await probe.run()
  const view = await probeView(page, 'first')
  const expected = { tag: 'first', bytes: 3, secrets: true, size: 2, extra: { a: [1] } }
  assert.deepEqual(calls().map(({ params }) => params.arguments), [expected])
  assert.deepEqual((await received(view, 'ui/notifications/tool-input'))[0].params.arguments, expected)
})

test('the trace pairs answers with their requests, and filters', async () => {
  await callTool(await show('trace'), 'echo', { tag: 'needle' })
  const inspector = await probe.inspect('Trace')
  await inspector.locator('summary', { hasText: /ui\/initialize.*answer \d+\.\d ms/ }).waitFor()
  assert.match(await inspector.innerText(), /Time\s+Message\s+\d+ ms/)
  await screenshot(page, 'open-light')
  await inspector.getByLabel('Filter messages').fill('needle')
  await inspector.locator('summary', { hasText: /←tools\/call echo.*answer/ }).waitFor()
  assert.equal(await inspector.locator('summary').count(), 2)
})

test("the model's side has content, context and messages, but no structuredContent", async () => {
  const view = await show('model')
  const inspector = await probe.inspect('Model')
  const text = words => [{ type: 'text', text: words }]
  await ask(view, 'ui/update-model-context', { content: text('the user is on step 2') })
  await Promise.all([ask(view, 'ui/message', { role: 'user', content: text('please go on') }), answerPrompt(page)])
  for (const words of ['done model', 'the user is on step 2', 'please go on']) await inspector.getByText(words).waitFor()
  assert.doesNotMatch(await inspector.innerText(), /settledAt/)
})

test('the CSP tab shows the policy, what was left out and what was blocked', async () => {
  const view = await show('csp')
  await view.evaluate(() => fetch('https://other.example.com/').catch(() => {}))
  const part = async name => (await probe.inspect('CSP')).getByRole('region', { name })
  await (await part('Blocked')).getByText('https://other.example.com').waitFor()
  await (await part('In force')).getByText('https://api.example.com').waitFor()
  await (await part('Declared, but left out')).getByText('would allow every host').waitFor()
})

test('theme, width and display mode reach the View', async () => {
  const view = await show('display')
  const told = (name, value) => until(`${name} to be ${value}`, async () =>
    (await received(view, 'ui/notifications/host-context-changed')).findLast(({ params }) => name in params)?.params[name] === value)
  await page.getByLabel('Theme').selectOption('Dark')
  await told('theme', 'dark')
  await page.getByLabel('Width').selectOption('360px')
  await until('a narrow View', () => view.evaluate(() => innerWidth > 300 && innerWidth <= 360))
  const marked = name => page.getByRole('group', { name: 'Display' }).getByRole('button', { name, pressed: true }).waitFor()
  await marked('Inline')
  await screenshot(page, 'open-dark')
  for (const [label, mode] of [['Picture-in-picture', 'pip'], ['Inline', 'inline'], ['Fullscreen', 'fullscreen']]) {
    await button(page.getByRole('group', { name: 'Display' }), label).press('Enter')
    await told('displayMode', mode)
    await marked(label)
  }
  await page.keyboard.press('Escape')
  await told('displayMode', 'inline')
  await marked('Inline')
  assert.equal(await page.locator('.toolbar [aria-pressed=true]').count(), 1)
})

test('--watch restarts the server and reloads the View, without running the tool again', async () => {
  await show('watch')
  const before = calls().length
  // Twice, and as editors save: by replacing the file.
  for (const edit of ['one', 'two']) {
    writeFileSync(`${html}.new`, `${readFileSync(html, 'utf8')}<p id="${edit}"></p>`)
    renameSync(`${html}.new`, html)
    await awaitView(page, id => document.getElementById(id) && window.probe.tag === 'watch', edit)
  }
  assert.equal(calls().length, before)
  assert.deepEqual(page.errors.filter(error => /wasm/.test(error)), [])
})

test('without the token the page gets nothing, and with it no setting can be changed', async () => {
  const url = new URL(probe.line)
  const stranger = await newPage(browser)
  await stranger.goto(url.origin)
  await stranger.getByRole('alert').getByText(/cannot reach Porthole/).waitFor()
  assert.equal(await stranger.getByRole('navigation').count(), 0)
  await stranger.close()

  const headers = { authorization: `Bearer ${url.hash.replace('#token=', '')}` }
  const body = JSON.stringify({ entry: { serverName: 'more', command: 'node' } })
  const response = await fetch(`${url.origin}/api/settings/saveServer`, { method: 'POST', headers, body })
  assert.equal((await response.json()).error.message, 'settings can be changed only in dsh')
})

test('it starts the browser without showing others the token, and a signal ends it with its server', async () => {
  const [starter, opened] = [join(folder, 'browser'), join(folder, 'opened')]
  writeFileSync(starter, `#!/bin/sh\necho "$1" > '${opened}.new' && mv '${opened}.new' '${opened}'\n`, { mode: 0o755 })
  await using running = await startPorthole(['open', ...commandOf(probeServer())], { BROWSER: starter })
  await until('the browser', () => existsSync(opened))
  const argument = readFileSync(opened, 'utf8').trim()
  assert.equal(statSync(argument).mode & 0o077, 0)
  const tab = await newPage(browser)
  await tab.goto(`file://${argument}`)
  await tab.getByText('show_400k').first().waitFor()
  await tab.close()
  const child = await until('the server', () => descendants(running.pid).find(isProbeServer))
  assert.equal(await running.close(), 0)
  assert.throws(() => process.kill(child, 0), { code: 'ESRCH' })
})

test('a second run keeps a port of its own, without complaint', async () => {
  const [args, env] = [['open', '--no-browser', ...commandOf(probeServer())], { DSH_HOME: scratch('home') }]
  await using first = await startPorthole(args, env)
  await using second = await startPorthole(args, env)
  assert.notEqual(new URL(second.line).port, new URL(first.line).port)
  await second.close()
  assert.doesNotMatch(second.stderr(), /ERROR/)
  await using again = await startPorthole(args, env)
  assert.equal(new URL(again.line).port, new URL(second.line).port)
})
