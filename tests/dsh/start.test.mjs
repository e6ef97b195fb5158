// How the plugin starts beside bad config, slow servers and dsh's own MCP client.
import assert from 'node:assert/strict'
import { chmodSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { prepareDsh } from '../lib/dsh.mjs'
import { call } from '../lib/model.mjs'
import { scratch } from '../lib/paths.mjs'
import { isAlive } from '../lib/processes.mjs'
import { shared } from '../lib/stage.mjs'
import { until } from '../lib/wait.mjs'
import { probeServer } from '../probe/config.mjs'
import { binaryOf, boot, guideServer, reports, systemPrompt, warden } from './support.mjs'

const folder = scratch('start')
const [go, prompt] = [join(folder, 'go'), join(folder, 'prompt.txt')]
writeFileSync(prompt, 'Score above')
const log = warden()
const builtIn = disabled => ({ insert: [{ id: 'theirs', name: '@deepseek-ai/dsh-mcp-client', disabled, config: probeServer('both') }] })
const servers = [
  probeServer('good'),
  probeServer('both'),
  probeServer('quitter', '--start=exit'),
  probeServer('mute', '--start=hang'),
  { ...probeServer('missing'), command: 'no-such-command' },
  { ...probeServer('wrong'), args: 'not a list' },
  guideServer('slow', `--start-after=${go}`, `--prompt=${prompt}`),
]
const config = { maxBodyBytes: 'large', prompts: { autoInject: [{ serverName: 'slow', name: 'review' }] } }

const dsh = await prepareDsh()
const { model } = dsh
const binary = join(dsh.home, 'profiles/web/node_modules/dsh-porthole/bin/porthole')
chmodSync(binary, 0o644)
await dsh.start({ servers, config, rows: [log.row, builtIn(false)], expect: [] })
shared(dsh)

/** Changes the row, and waits until the binary that had the old one is gone. */
async function reconfigure(options) {
  const old = await binaryOf(dsh)
  dsh.configure(options)
  await until('the old binary to end', () => !isAlive(old))
}
const offered = async name => (await dsh.newSession(), model.toolNames().includes(name))

test('the first turn waits for a server that is connecting, though not for ever', async () => {
  await until('the binary, whose mode was repaired', async () => (await boot(dsh)).ok)
  const session = await dsh.blankSession()
  await dsh.send(session, 'hello')
  await until('the turn to start', () => log.events(session, 'turn/start').length)
  writeFileSync(go, '')
  await dsh.idle(session, { turns: 1 })
  assert.equal(model.steps.length, 1)
  assert.ok(model.toolNames().includes('mcp__slow__meta'))
  assert.match(systemPrompt(model), /Score above[^]*MCP server: slow/)
})

test('each problem costs only its server, and is shown once and logged', async () => {
  await dsh.say(await dsh.blankSession(), call('good', 'plain', { tag: 'healthy' }))
  assert.equal(model.lastToolResult().text, 'done healthy')
  const problems = [/maxBodyBytes must be/, /"wrong": args must be/, /"missing".*no-such-command/]
  await until('the reports', () => [...problems, /"quitter"/].every(problem => reports(dsh, problem).length))
  assert.equal(reports(dsh, /"quitter"/).length, 1)
  // A new run of the binary finds the same problems again.
  const file = () => readFileSync(join(dsh.home, 'porthole/porthole.log'), 'utf8')
  const counts = () => problems.map(problem => file().split('\n').filter(line => problem.test(line) && line.includes('ERROR')).length)
  const before = counts()
  process.kill(await binaryOf(dsh), 'SIGKILL')
  await until('the second run to log them', () => counts().every((count, index) => count > before[index]))
  await boot(dsh)
  for (const problem of problems) assert.equal(reports(dsh, problem).length, 1, `${problem} in ${dsh.log}`)
})

test("a server that dsh's own client has too gets one message, and is ours once that row is off", async () => {
  await until('the report', () => reports(dsh, /"both"/).length)
  assert.equal(reports(dsh, /"both"/).length, 1)
  assert.match(reports(dsh, /"both"/)[0], /built-in MCP client.*disable the row "theirs"/)
  assert.ok(await offered('mcp__both__echo'), 'the built-in client shows app-only tools')
  dsh.configure({ servers, config, rows: [log.row, builtIn(true)] })
  await until('our tools', async () => !(await offered('mcp__both__echo')) && model.toolNames().includes('mcp__both__show'))
  const session = await dsh.blankSession()
  await dsh.say(session, call('both', 'show'))
  assert.equal(log.events(session, 'tool/result')[0].data.meta.kind, 'porthole/app')
})

test('a changed row applies live, and 2,000 tools are offered', async () => {
  await reconfigure({ servers: [probeServer('large', '--many=2000')] })
  await until('the new tools', () => offered('mcp__large__tool1999'))
  assert.deepEqual(model.toolNames().filter(name => /^mcp__(?!large__)/.test(name)), [])
  assert.doesNotMatch(systemPrompt(model), /Score above|MCP server: slow/)
})

test('without its binary dsh goes on and says why, and the plugin returns with it', async () => {
  const old = await binaryOf(dsh)
  renameSync(binary, `${binary}.away`)
  dsh.configure({ servers: [probeServer('later')] })
  await until('the report', () => !isAlive(old) && reports(dsh, /cannot run .*ENOENT/).length)
  assert.ok(!(await offered('mcp__later__plain')))
  const response = await boot(dsh)
  assert.equal(response.status, 503)
  assert.match((await response.json()).error, /Porthole is not running: cannot run/)
  renameSync(`${binary}.away`, binary)
  await until('the tools', () => offered('mcp__later__plain'))
  assert.equal(reports(dsh, /cannot run/).length, 1)
})
