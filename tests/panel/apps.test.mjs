// Settings → MCP Apps, in real dsh.
import assert from 'node:assert/strict'
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { screenshot } from '../lib/browser.mjs'
import { answerPrompt, consentPrompt } from '../lib/consent.mjs'
import { counterServer } from '../lib/examples.mjs'
import { call } from '../lib/model.mjs'
import { argv, descendants } from '../lib/processes.mjs'
import { openStage } from '../lib/stage.mjs'
import { viewWith } from '../lib/views.mjs'
import { until } from '../lib/wait.mjs'
import { probeServer } from '../probe/config.mjs'
import { ask } from '../probe/drive.mjs'
import { guardedServer } from '../servers/support/guarded.mjs'
import { button, closeSettings, confirm, openSettings, savedSettings, settingsPath } from './settings-page.mjs'

const DECLARED = { csp: { connectDomains: ['https://api.example.com'] } }
const servers = [
  { ...probeServer('probe', `--ui=${JSON.stringify(DECLARED)}`), env: { ROW_SECRET: 'row-secret-value' } },
  probeServer('broken', '--start=exit'),
]
const builtIn = { id: 'native', name: '@deepseek-ai/dsh-mcp-client', config: probeServer('native', '--as=native') }
const requested = []
const pushed = []
const stage = await openStage({
  servers,
  expect: ['probe'],
  rows: [{ insert: [builtIn] }],
  prepare(page) {
    page.on('request', request => requested.push(request.url()))
    page.on('websocket', socket => socket.on('framereceived', ({ payload }) => pushed.push(String(payload))))
  },
})
const { dsh, page } = stage

const openApps = () => openSettings(page, 'MCP Apps')
const pidOf = flag => descendants(dsh.pid).find(pid => argv(pid).some(word => word.startsWith(flag)))
const savedServer = name => savedSettings(dsh).servers.find(server => server.serverName === name)

async function openCard(name) {
  const card = (await openApps()).getByRole('group', { name, exact: true })
  const toggle = card.locator('[aria-expanded]')
  if ((await toggle.getAttribute('aria-expanded')) === 'false') await toggle.click()
  return card
}

async function paste(text) {
  const panel = await openApps()
  await button(panel, '+ Add server').click()
  await panel.getByLabel(/JSON from/).fill(text)
  return panel
}

async function modelGets(tool, wanted) {
  const session = await dsh.blankSession()
  await until(`${tool} to be ${wanted ? 'offered' : 'withdrawn'}`, async () => {
    await dsh.say(session, 'hello')
    return dsh.model.toolNames().includes(tool) === wanted
  })
}

test('the panel is loaded only when it is opened', async () => {
  const isPanel = url => url.includes('/assets/panel/')
  assert.deepEqual(requested.filter(isPanel), [])
  await openApps()
  assert.ok(requested.some(isPanel))
})

test("a card shows the server's tools, Apps and locks, but not the row's secrets", async () => {
  const card = await openCard('probe')
  await card.getByText(/^\d+ tools$/).waitFor()
  await card.getByText('Declares https://api.example.com').first().waitFor()
  await card.locator('.row', { hasText: 'ui://probe/missing' }).getByText(/no resource/).waitFor()
  await card.locator('.row', { hasText: 'echo' }).getByText('App only').waitFor()
  assert.ok(await button(card, 'Remove').isDisabled())
  await button(card, 'Edit').click()
  assert.ok(await card.getByLabel('Command', { exact: true }).isDisabled())
  assert.ok(await card.getByLabel('Timeout in ms').isEnabled())
  await button(card, 'Cancel').click()
  assert.ok(pushed.some(frame => frame.includes('mcp__probe__echo')))
  assert.ok(!pushed.some(frame => frame.includes('row-secret-value')))
})

test('a failed server shows its cause and its stderr', async () => {
  const card = await openCard('broken')
  await card.locator('.warning').getByText(/exit/).waitFor()
  await card.locator('pre').getByText('probe: refusing to start').waitFor()
})

test('pasted JSON adds a server whose App works, with no restart of dsh or of another server', async () => {
  const [dshPid, probePid] = [dsh.pid, pidOf('--ui')]
  const { command } = counterServer()
  const panel = await paste(`{
    // from a README
    "mcpServers": { "counter": { "command": ${JSON.stringify(command)}, "args": [], }, },
  }`)
  await panel.locator('.candidate').getByText(command).waitFor()
  assert.ok(!existsSync(settingsPath(dsh.home)), 'nothing is saved or started before the user agrees')
  await button(panel, 'Add and start').click()
  await panel.getByRole('group', { name: 'counter' }).getByText('2 tools').waitFor()
  await closeSettings(page)

  await modelGets('mcp__counter__show_counter', true)
  await stage.say(call('counter', 'show_counter'))
  const view = await viewWith(page, '#increment:enabled')
  await view.locator('#increment').press('Enter')
  await view.locator('#count', { hasText: '1' }).waitFor()
  assert.deepEqual([dsh.pid, pidOf('--ui')], [dshPid, probePid])
})

test('a paste names the line of an error, asks for placeholders, and stays text', async () => {
  const panel = await paste('{\n  "mcpServers": {\n    "a": { "command": "x" "args": [] }')
  await panel.getByRole('alert').getByText(/^line 3: invalid JSON/).waitFor()
  assert.ok(await button(panel, 'Add and start').isDisabled())

  const server = { command: '<img src=x>', args: [], env: { KEY: '${input:key}' } }
  await panel.getByLabel(/JSON from/).fill(JSON.stringify({ servers: { a: server, probe: { command: 'x' } } }))
  await panel.getByText('Name in use; left out').waitFor()
  await panel.getByLabel('Value for ${input:key}').pressSequentially('abc')
  await panel.locator('.candidate').getByText('"<img src=x>"\nKEY="abc"').waitFor()
  assert.equal(await panel.locator('img').count(), 0)
  await button(panel, 'Cancel').click()
})

test('a server is added from the keyboard, then edited, restarted, disabled and removed', async () => {
  const panel = await openApps()
  const { command, args } = probeServer()
  await button(panel, '+ Add server').press('Enter')
  await button(panel, 'Fill in a form').press('Enter')
  await panel.getByLabel('Name', { exact: true }).and(page.locator(':focus')).waitFor()
  await page.keyboard.type('by hand')
  for (const text of ['', command, `${args[0]}\n--as=first`]) {
    await page.keyboard.press('Tab')
    await page.keyboard.insertText(text)
  }
  await panel.getByLabel('Name', { exact: true }).press('Enter')
  await panel.getByRole('alert').getByText(/^serverName must be/).waitFor()
  await panel.getByLabel('Name', { exact: true }).fill('hand')
  await page.keyboard.press('Enter')
  await button(panel, '+ Add server').and(page.locator(':focus')).waitFor()
  await until('the server to start', () => pidOf('--as=first'))

  const card = await openCard('hand')
  await button(card, 'Edit').click()
  await card.getByLabel('Arguments').fill(`${args[0]}\n--as=second`)
  await button(card, 'Save').click()
  const second = await until('the new command to run', () => !pidOf('--as=first') && pidOf('--as=second'))
  assert.deepEqual(savedServer('hand'), { serverName: 'hand', transport: 'stdio', command, args: [args[0], '--as=second'] })

  await button(card, 'Restart').click()
  await until('a new process', () => (pidOf('--as=second') ?? second) !== second)
  await card.getByRole('switch', { name: 'Enable hand' }).press('Space')
  await card.getByText('Disabled').waitFor()
  await until('the process to end', () => !pidOf('--as=second'))
  await confirm(card, 'Remove')
  await card.waitFor({ state: 'detached' })
  assert.equal(savedServer('hand'), undefined)
})

test('a server that needs a sign-in gets one in a new tab, until the user signs out or removes it', async () => {
  await using server = await guardedServer()
  await button(await paste(JSON.stringify({ guarded: { url: server.url } })), 'Add and start').click()
  const card = await openCard('guarded')
  const tokenFiles = () => readdirSync(join(dsh.home, 'porthole')).filter(name => /^oauth-.*json$/.test(name))
  async function signIn() {
    const [tab] = await Promise.all([page.context().waitForEvent('page'), button(card, 'Sign in').click()])
    await tab.getByText('is signed in to guarded').waitFor()
    await tab.close()
    await card.locator('.state.good').waitFor()
  }
  await signIn()
  await button(card, 'Sign out').click()
  await card.getByText('Needs sign-in').waitFor()
  await signIn()
  assert.equal(tokenFiles().length, 1)
  await confirm(card, 'Remove')
  await card.waitFor({ state: 'detached' })
  assert.deepEqual(tokenFiles(), [])
})

test('a switch undoes an entry under the public name, and an open form does not undo the switch', async () => {
  const entry = { ...probeServer('named'), disabledTools: ['mcp__named__plain'] }
  await button(await paste(JSON.stringify({ servers: [entry] })), 'Add and start').click()
  const card = await openCard('named')
  await button(card, 'Edit').click()
  await card.getByRole('switch', { name: 'plain', checked: false }).click()
  await card.getByRole('switch', { name: 'plain', checked: true }).waitFor()
  await card.getByLabel('Timeout in ms').fill('9000')
  await button(card, 'Save').click()
  await until('the form to be saved', () => savedServer('named').toolCallTimeoutMs)
  assert.deepEqual(savedServer('named').disabledTools, [])
  await confirm(card, 'Remove')
  await card.waitFor({ state: 'detached' })
})

test("a tool of the row's server can be switched off", async () => {
  const card = await openCard('probe')
  await card.getByRole('switch', { name: 'plain' }).click()
  await modelGets('mcp__probe__plain', false)
  assert.deepEqual(savedServer('probe'), { serverName: 'probe', disabledTools: ['plain'] })
})

test("a server of dsh's own client is imported", async () => {
  const offer = (await openApps()).getByRole('region', { name: "Servers of dsh's own MCP client" })
  await offer.getByText('--as=native').waitFor()
  await button(offer, 'Import').click()
  await (await openApps()).getByRole('group', { name: 'native' }).getByText(/^\d+ tools$/).waitFor()
  assert.deepEqual(savedServer('native').args, builtIn.config.args)
})

test('a View cannot reach the settings', async () => {
  await closeSettings(page)
  const view = await stage.show('settings')
  const entry = { serverName: 'fromview', command: process.execPath, args: ['--version'] }
  const { error } = await ask(view, 'settings/saveServer', { previous: null, entry })
  assert.equal(error.code, -32601)
  assert.equal(savedServer('fromview'), undefined)
})

test('a revoked consent is asked for again', async () => {
  await stage.newChat('consents')
  const view = await stage.show('consent')
  const download = () => ask(view, 'ui/download-file', { contents: [{ type: 'resource', resource: { uri: 'file:///a.txt', text: 'a' } }] })
  await Promise.all([download(), answerPrompt(page, 'Always allow')])

  const consents = (await openApps()).getByRole('region', { name: 'Always allowed' })
  await consents.getByText('Download files').waitFor()
  await button(consents, 'Revoke').click()
  await consents.getByText(/^Nothing yet/).waitFor()
  await closeSettings(page)
  await Promise.all([download(), answerPrompt(page, 'Deny')])
  await consentPrompt(page).waitFor({ state: 'hidden' })
})

test('stored results are deleted by session and by age', async () => {
  const store = (await openApps()).getByRole('region', { name: 'Stored results' })
  const rowOf = title => store.locator('.row', { has: page.getByText(title, { exact: true }) })
  await store.getByText(/The total is the whole database/).scrollIntoViewIfNeeded()
  await screenshot(page, 'settings-store-light')
  await confirm(rowOf('consents'), 'Delete')
  await rowOf('consents').waitFor({ state: 'detached' })
  await rowOf('main').getByText(/^2 calls/).waitFor()

  await store.getByLabel('Age').selectOption('Everything')
  await confirm(store.locator('.row').first(), 'Delete')
  await rowOf('main').waitFor({ state: 'detached' })
})

test("the page follows dsh's theme and language", async () => {
  const panel = await openApps()
  const color = () => panel.evaluate(element => getComputedStyle(element).color)
  const light = await color()
  await dsh.setTheme('dark')
  await until('the dark theme', async () => (await color()) !== light)
  await dsh.rpc('settings/update', { ns: 'locale', patch: { preference: 'zh' } })
  await button(panel, '+ 添加服务器').waitFor()
  await panel.getByText(/总量是整个数据库/).scrollIntoViewIfNeeded()
  await screenshot(page, 'settings-store-dark')
  assert.deepEqual(page.errors.filter(error => /wasm|panel/.test(error)), [])
})

test('saved servers come back after a restart', async () => {
  await dsh.start({ servers: [], expect: ['counter', 'native'] })
  assert.ok(!dsh.model.toolNames().some(name => name.startsWith('mcp__probe__')))
})
