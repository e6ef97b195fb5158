// Settings → MCP Service, in real dsh, with a real MCP client on the other side.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { test } from 'node:test'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { outputOf, porthole } from '../lib/commands.mjs'
import { freePort, listen } from '../lib/ports.mjs'
import { openStage } from '../lib/stage.mjs'
import { until } from '../lib/wait.mjs'
import { button, closeSettings, confirm, openSettings, savedSettings, settingsPath } from './settings-page.mjs'

let port = await freePort()
const rice = { id: 'dsh-rice-on-a-stick', name: 'dsh-rice-on-a-stick', disabled: true, config: { authToken: 'token-of-the-old-plugin', approvalTimeoutMs: 5000 } }
const rows = [{ insert: [rice] }]
const { dsh, page } = await openStage({
  servers: [],
  rows,
  // The port is in the settings file and not in the row, so that the page can change it.
  config: { control: { port: null } },
  async install(home) {
    await outputOf(porthole(['install'], { home }))
    writeFileSync(settingsPath(home), JSON.stringify({ version: 1, control: { port } }))
  },
  tab: { permissions: ['clipboard-read', 'clipboard-write'] },
})

const openService = () => openSettings(page, 'MCP Service')
const endpoint = () => `http://127.0.0.1:${port}/mcp`
const saved = () => savedSettings(dsh).control
const clipboard = () => page.evaluate(() => navigator.clipboard.readText())
const isSaved = (name, value) => until(`${name} to be saved`, () => JSON.stringify(saved()[name]) === JSON.stringify(value))

async function withClient(token, use = () => true) {
  const client = new Client({ name: 'panel-test', version: '1' })
  const headers = { 'user-agent': '<b>panel-test</b>', ...(token && { authorization: `Bearer ${token}` }) }
  await client.connect(new StreamableHTTPClientTransport(new URL(endpoint()), { requestInit: { headers } }))
  try {
    return await use(client)
  } finally {
    await client.close()
  }
}
const admits = token => withClient(token).catch(() => false)

async function type(panel, label, text) {
  await panel.getByLabel(label, { exact: true }).fill(text)
  await page.keyboard.press('Enter')
}

test('a token is shown once, admits a client, and is revoked', async () => {
  const panel = await openService()
  await panel.getByRole('status').getByText('Running').waitFor()
  await type(panel, 'Name of a new token', 'laptop')
  await button(panel.locator('.secret'), 'Copy').click()
  await button(panel, 'Copied').waitFor()
  const token = await clipboard()
  await panel.getByLabel('Client', { exact: true }).selectOption('Codex')
  await panel.locator('pre').getByText(`url = "${endpoint()}"`).getByText(token).waitFor()
  await button(panel, 'Done').click()
  await panel.getByText(token).first().waitFor({ state: 'detached' })

  await withClient(token, () => panel.getByRole('region', { name: 'Clients' }).getByText('<b>panel-test</b>').first().waitFor())
  const tokens = panel.getByRole('region', { name: 'Tokens' })
  await confirm(tokens, 'Revoke')
  await tokens.getByText('laptop').waitFor({ state: 'detached' })
  assert.equal(await admits(token), false)
})

test('the row of dsh-rice-on-a-stick is imported with its token', async () => {
  const panel = await openService()
  assert.equal(await admits(rice.config.authToken), false)
  await button(panel, 'Import').click()
  await button(panel, 'Import').waitFor({ state: 'detached' })
  assert.deepEqual(saved(), { port, ...rice.config })
  await until('the old token to work', () => admits(rice.config.authToken))
  assert.ok(!(await page.content()).includes(rice.config.authToken))
})

test('an invalid value is reported in place and not written', async t => {
  const panel = await openService()
  const busy = createServer()
  t.after(() => busy.close())
  const before = saved()
  for (const [label, text, message] of [
    ['Port', '70000', /must be a whole number from 1 to 65535/],
    ['Port', String(await listen(busy)), /cannot listen on port/],
    ['Address', 'my laptop', /must be an IP address/],
    ['Other host names', 'https://a.example/', /must be a list of host names/],
    ['Time to answer', '1e3x', /must be a whole number/],
  ]) {
    await type(panel, label, text)
    const input = page.getByLabel(label, { exact: true })
    await panel.locator('.setting', { has: input }).getByRole('alert').getByText(message).waitFor()
    assert.deepEqual([await input.inputValue(), await input.getAttribute('aria-invalid')], [text, 'true'])
  }
  assert.deepEqual(saved(), before)
  await closeSettings(page)
})

test('every setting has a control that saves it and applies it', async () => {
  const panel = await openService()
  const toggle = name => panel.getByRole('switch', { name }).click()
  const model = panel.getByRole('checkbox').first()
  const token = 'a-fixed-token'
  const toolCount = () => withClient(token, async client => (await client.listTools()).tools.length)
  const allTools = await withClient(rice.config.authToken, async client => (await client.listTools()).tools.length)
  const newPort = await freePort()
  const changes = {
    authToken: [token, () => type(panel, 'Fixed token', token)],
    host: ['localhost', () => type(panel, 'Address', 'localhost')],
    port: [newPort, () => type(panel, 'Port', String(newPort))],
    allowedHosts: [['a.example', 'b.example'], () => type(panel, 'Other host names', 'a.example, b.example')],
    sessionTtlMs: [0, () => type(panel, 'Idle connections', '0')],
    approvalTimeoutMs: [9000, () => type(panel, 'Time to answer', '9000')],
    approvalControl: ['fallback', () => panel.getByLabel('Who answers approvals').selectOption('fallback')],
    defaultDetail: ['full', () => panel.getByLabel('Detail of results').selectOption('Full')],
    allowedModels: [[await model.innerText()], () => model.press('Space')],
    allowedModelsEnabled: [false, () => toggle('Limit the models')],
    resourceFirst: [true, () => toggle('Resources first')],
    selfToolsEnabled: [true, () => toggle('Tools inside dsh')],
    authEnabled: [false, () => toggle('Require a token')],
  }
  assert.equal(await panel.locator('.setting').count(), Object.keys(changes).length)
  for (const [name, [value, change]] of Object.entries(changes)) {
    await change()
    await isSaved(name, value)
  }

  port = newPort
  await panel.getByText(endpoint(), { exact: true }).waitFor()
  await until('a client without a token to get in', () => admits())
  assert.ok((await toolCount()) < allTools)
  await until('the native tools', async () => {
    await dsh.newSession()
    return dsh.model.toolNames().some(name => name.startsWith('rice_'))
  })

  await confirm(panel, 'Stop')
  await isSaved('http', false)
  await until('the port to close', async () => !(await admits(token)))
  await button(panel, 'Start').click()
  await until('the port to open', () => admits(token))
})

test('the picker filters, and an emptied field returns to its default', async () => {
  const panel = await openService()
  await panel.getByLabel('Filter models').fill('no such model')
  await panel.getByRole('checkbox').first().waitFor({ state: 'detached' })
  await type(panel, 'Time to answer', '')
  await isSaved('approvalTimeoutMs', undefined)
  await until('the default to show', async () => (await panel.getByLabel('Time to answer').inputValue()) === '120000')
})

test('what is typed is saved when the dialog closes', async () => {
  await (await openService()).getByLabel('Idle connections').fill('1234')
  await page.keyboard.press('Escape')
  await isSaved('sessionTtlMs', 1234)
})

test('what the row sets wins and is locked', async () => {
  dsh.configure({ rows, config: { control: { port: null, defaultDetail: 'normal' } } })
  const detail = (await openService()).getByLabel('Detail of results')
  await until('the lock', () => detail.isDisabled())
  assert.equal(await detail.inputValue(), 'normal')
  assert.equal(saved().defaultDetail, 'full')
})
