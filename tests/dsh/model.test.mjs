// What dsh's model is offered, and what it gets back.
import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { startDsh } from '../lib/dsh.mjs'
import { call, runCode } from '../lib/model.mjs'
import { scratch } from '../lib/paths.mjs'
import { shared } from '../lib/stage.mjs'
import { until } from '../lib/wait.mjs'
import { addTool, probeLog, probeServer } from '../probe/config.mjs'
import { binaryOf, boot, guideServer, reports, systemPrompt, warden } from './support.mjs'

const folder = scratch('model')
const [received, prompt, privateResult] = ['probe.log', 'prompt.txt', 'result.json'].map(name => join(folder, name))
writeFileSync(prompt, 'Score above')
const log = warden()
const dsh = await startDsh({
  servers: [
    { ...probeServer('probe', `--log=${received}`), env: { GIVEN: 'by the row', NAMED: '${env:NAMED_TOKEN}' }, disabledTools: ['show_4m'] },
    { ...guideServer('guide', `--prompt=${prompt}`), forwardWorkspace: true },
    guideServer('untrusted', `--prompt=${prompt}`),
  ],
  config: {
    prompts: { autoInject: [{ serverName: 'guide', name: 'review', arguments: { threshold: '85' } }, { serverName: 'guide', name: 'absent' }] },
  },
  rows: [log.row],
  env: { DEEPSEEK_API_KEY: 'the-model-key', NAMED_TOKEN: 'named-secret', OTHER_PASSWORD: 'other-secret', HARMLESS: 'inherited' },
})
const { model } = dsh
const session = await dsh.newSession()
shared(dsh)

async function ask(prompt, inSession = session) {
  await dsh.say(inSession, prompt)
  return model.lastToolResult()
}
const lastLogged = () => log.events(session, 'tool/result').at(-1).data
const reached = tag => probeLog(received).filter(({ params }) => params?.arguments?.tag === tag)
const sentToProvider = text => model.traffic.some(({ raw }) => raw.includes(text))

test('the model is offered the tools that are meant for it', () => {
  const offered = model.toolNames().filter(name => name.startsWith('mcp__probe__')).map(name => name.slice('mcp__probe__'.length))
  assert.deepEqual(offered, ['model_only', 'plain', 'show', 'show_400k', 'show_600k', 'show_missing'])
})

test("a call gives the model text, and dsh's log a reference if there is a View", async () => {
  assert.equal((await ask(call('probe', 'show', { tag: 'one' }))).text, 'done one')
  assert.deepEqual(Object.keys(lastLogged().meta), ['kind', 'ref'])
  assert.equal(lastLogged().meta.kind, 'porthole/app')
  assert.equal((await ask(call('probe', 'plain', { tag: 'two' }))).text, 'done two')
  assert.deepEqual(lastLogged().meta, {})
})

test('a failed call keeps its reference and its image', async () => {
  const { isError, blocks } = await ask(call('probe', 'show', { tag: 'three', isError: true, image: true }))
  assert.deepEqual([isError, blocks[0].text, blocks.map(({ type }) => type).at(-1)], [true, 'Error: failed three', 'image'])
  assert.equal(lastLogged().meta.kind, 'porthole/app')
})

test('images reach the model, and one that dsh refuses costs only itself', async () => {
  const { blocks } = await ask(call('probe', 'plain', { image: true }))
  const { source } = blocks.find(({ type }) => type === 'image')
  const content = [
    { type: 'image', mimeType: 'image/png', data: btoa('no picture') },
    { type: 'image', mimeType: source.media_type, data: source.data },
    { type: 'text', text: 'after' },
  ]
  const mixed = await ask(call('probe', 'plain', { result: { content } }))
  assert.equal(mixed.blocks.filter(({ type }) => type === 'image').length, 1)
  assert.match(mixed.text, /\[image left out: .+\][^]*after/)
})

test('half a character in the arguments does no harm', async () => {
  await dsh.say(session, 'call mcp__probe__plain {"tag":"half \\ud83d \\\\ud83d"}')
  assert.equal(model.lastToolResult().text, 'done half \ufffd \\ud83d')
})

test('structuredContent and _meta are in no request to the provider, in code mode either', async () => {
  const result = { content: [{ type: 'text', text: 'public' }], structuredContent: { a: 'private-data' }, _meta: { a: 'private-meta' } }
  const content = [{ type: 'text', text: 'public', _meta: { a: 'private-block' } }]
  const code = await dsh.newCodeSession()
  for (const isError of [false, true]) {
    writeFileSync(privateResult, JSON.stringify({ ...result, content, isError }))
    for (const tool of ['show', 'plain']) {
      const args = { resultFile: privateResult }
      assert.match((await ask(call('probe', tool, args))).text, /public/)
      const program = `return JSON.stringify(await tools.mcp__probe__${tool}(${JSON.stringify(args)}).catch(error => ({ ...error, text: error.message })))`
      assert.match((await ask(runCode(program), code)).text, /public/)
    }
  }
  assert.deepEqual(log.events(code, 'tool/ptc-dispatch').map(({ data }) => data.meta?.kind), ['porthole/app', undefined, 'porthole/app', undefined])
  // dsh sends the rest of its log with the next request.
  await Promise.all([dsh.say(session, 'hello'), dsh.say(code, 'hello')])
  assert.ok(sentToProvider('porthole/app'), "dsh's log is among what was searched")
  assert.ok(!sentToProvider('private-'))
})

test('a call that dsh denies, or the user rejects, never reaches the server', async () => {
  assert.match((await ask(call('probe', 'show', { tag: 'denied', warden: 'deny' }))).text, /the warden objects/)
  assert.match((await ask(call('probe', 'show', { tag: 'rejected', warden: 'ask', answer: 'rejected' }))).text, /the user rejected/)
  assert.equal(lastLogged().meta, undefined)
  assert.equal((await ask(call('probe', 'show', { tag: 'allowed', warden: 'ask', answer: 'allowed-once' }))).text, 'done allowed')
  assert.deepEqual(['denied', 'rejected', 'allowed'].map(tag => reached(tag).length), [0, 0, 1])
})

test('a result that dsh blocks leaves no reference', async () => {
  for (const isError of [false, true]) {
    assert.equal((await ask(call('probe', 'show', { warden: 'block', isError }))).text, 'the warden kept it')
    assert.equal(lastLogged().meta, undefined)
  }
})

test('stopping a turn cancels its call at the server', async () => {
  await dsh.send(session, call('probe', 'show', { tag: 'stopped', hang: true }))
  const { id } = await until('the call', () => reached('stopped')[0])
  await dsh.cancel(session)
  await until('the cancellation', () => probeLog(received).some(({ method, params }) => method === 'notifications/cancelled' && params.requestId === id))
  await dsh.idle(session)
  assert.deepEqual([lastLogged().message.isError, lastLogged().meta], [true, undefined])
})

test('a new tool is offered, and a call that is waiting meanwhile completes', async () => {
  const go = join(folder, 'go')
  await dsh.send(session, call('probe', 'show', { tag: 'waiting', waitFor: go }))
  await until('the call', () => reached('waiting')[0])
  addTool(dsh)
  await until('the new tool', async () => (await dsh.newSession(), model.toolNames().includes('mcp__probe__added0')))
  writeFileSync(go, '')
  await dsh.idle(session)
  assert.equal(model.lastToolResult().text, 'done waiting')
})

test('neither the binary nor a server has a secret that the config does not name', async () => {
  const environment = readFileSync(`/proc/${await binaryOf(dsh)}/environ`, 'utf8')
  assert.match(environment, /HARMLESS=inherited/)
  assert.doesNotMatch(environment, /the-model-key|-secret/)
  const expected = { DEEPSEEK_API_KEY: 'unset', OTHER_PASSWORD: 'unset', NAMED_TOKEN: 'unset', DSH_HOME: 'unset', HARMLESS: 'inherited', GIVEN: 'by the row', NAMED: 'named-secret' }
  for (const [env, value] of Object.entries(expected)) assert.equal((await ask(call('probe', 'plain', { env }))).text, value, env)
})

test('forwardWorkspace tells only the server that has it', async () => {
  const workspace = async server => JSON.parse((await ask(call(server, 'meta'))).text)['ai.deepseek.dsh/workspace']
  assert.deepEqual(await workspace('guide'), { cwd: dsh.workspace })
  assert.equal(await workspace('untrusted'), undefined)
})

test("a server's instructions are in the system prompt, literally", async () => {
  await dsh.newSession()
  assert.ok(systemPrompt(model).includes('### MCP server: guide\\n\\nMind the {{gap}}.'))
})

test("dsh's resource tools reach our servers, without _meta", async () => {
  const use = async (tool, args) => (await ask(`call ${tool} ${JSON.stringify({ server: 'guide', ...args })}`)).text
  assert.match(await use('list_mcp_resources'), /guide:\/\/rules/)
  assert.match(await use('list_mcp_resource_templates'), /guide:\/\/page\/\{n\}/)
  assert.match(await use('read_mcp_resource', { uri: 'guide://rules' }), /Rule one\./)
  assert.match(await use('read_mcp_resource', { server: 'probe', uri: 'probe://none' }), /no resource probe:\/\/none/)
  assert.ok(!sentToProvider('only-for-the-host'))
})

test('autoInject adds only the listed prompt, follows its changes and names a missing one', async () => {
  await dsh.newSession()
  assert.equal(systemPrompt(model).split('Score above 85').length, 2)
  assert.equal(reports(dsh, /"guide": the prompt "absent" is left out: .*no prompt absent/).length, 1)
  writeFileSync(prompt, 'Now aim at')
  await ask(call('guide', 'touch'))
  await until('the new prompt', async () => (await dsh.newSession(), systemPrompt(model).includes('Now aim at 85')))
  assert.ok(!systemPrompt(model).includes('Score above'))
})

test("the boot route is behind dsh's login and gives the API's address", async () => {
  assert.equal((await boot(dsh, { cookie: '' })).status, 401)
  const response = await boot(dsh)
  assert.deepEqual([response.status, response.headers.get('cache-control')], [200, 'no-store'])
  const { url, token } = await response.json()
  assert.match(url, /^http:\/\//)
  assert.ok(token.length >= 32)
})
