// A dsh that has other methods than 0.2.1-rc.2. What a test hides stays hidden for the later ones.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openPage } from '../dsh/support.mjs'
import { call } from '../lib/model.mjs'
import { shared } from '../lib/stage.mjs'
import { probeServer } from '../probe/config.mjs'
import { MODEL, WAIT, startControl, use } from './support/control.mjs'

const control = shared(await startControl())
const { begin, create, dsh, model, refusal, tool } = control
const OTHER = { ...MODEL, model: 'deepseek-v4-pro' }
const prompt = (sessionId, task) => tool('session_prompt', { sessionId, task, detail: 'normal' })
const defaultModel = async () => (await tool('model_list')).default
const usersDefault = await defaultModel()

async function hide(sessionId, ...paths) {
  assert.deepEqual((await prompt(sessionId, use('hide', { paths }))).toolResults, ['hidden'])
}

async function modelOfNextTurn(sessionId) {
  await prompt(sessionId, 'work')
  return model.steps.at(-1).body.model
}

async function eventsOf(sessionId, after = '') {
  const { lines, truncated, next } = await control.read(`dsh://sessions/${sessionId}/events${after}`)
  return [...lines.map(line => JSON.parse(line)), ...(truncated ? await eventsOf(sessionId, `/${next}`) : [])]
}

test('agent.model is used where there is one', async () => {
  const sessionId = await create()
  await prompt(sessionId, use('add_agent_model'))
  await tool('session_select_model', { sessionId, ...OTHER })
  assert.deepEqual((await prompt(sessionId, use('add_agent_model'))).toolResults, [OTHER.model])
  assert.equal(await modelOfNextTurn(sessionId), OTHER.model)
  assert.deepEqual(await defaultModel(), usersDefault)
})

test('a server gets its secret without dsh\'s credentials, and its App samples what agent.model names', async () => {
  const [sessionId, page] = [await create(), await openPage(dsh)]
  await hide(sessionId, 'credentials.resolve', 'llm.resolveModelInfo')
  await page.request('settings/saveServer', { entry: { ...probeServer(), env: { NAMED: '${DEEPSEEK_API_KEY}' } } })
  assert.ok(await dsh.seesTools(['probe']))
  await prompt(sessionId, use('add_agent_model', { current: OTHER }))
  assert.deepEqual((await prompt(sessionId, call('probe', 'show', { env: 'NAMED' }))).toolResults, ['dummy'])

  const { meta } = (await eventsOf(sessionId)).findLast(({ type }) => type === 'tool/result').data
  const view = await page.openView({ session: sessionId, meta, logged: true })
  const messages = [{ role: 'user', content: { type: 'text', text: 'one' } }]
  assert.equal((await view.ask('sampling/createMessage', { messages, maxTokens: 50 })).model, OTHER.model)
})

test('without wakeDriver a parked queue still resumes, and gains no turn', async () => {
  const sessionId = await create()
  await hide(sessionId, 'agent.wakeDriver')
  await begin(sessionId, 'stopped')
  for (const requestId of ['parked', 'last']) await tool('session_submit', { sessionId, requestId, task: 'work' })
  await tool('session_cancel', { sessionId })
  assert.equal((await tool('session_result', { sessionId, requestId: 'parked', ...WAIT })).parked, true)
  const held = model.hold()
  await tool('session_queue', { sessionId, action: 'resume' })
  await held
  await tool('session_cancel', { sessionId, requestId: 'parked' })
  await dsh.idle(sessionId, { turns: 4 })
  assert.equal((await tool('session_result', { sessionId, requestId: 'last' })).status, 'completed')
  assert.equal((await tool('session_meta', { sessionId })).turn.started, 4)
  assert.match(JSON.stringify(await eventsOf(sessionId)), /Go on\./)
  assert.doesNotMatch(model.lastMessages(), /Go on\./)
})

test('with only the gateway to choose a model, the default is put back', async () => {
  await hide(await create(), 'sessionController.agents.selectForNextRequest')
  const sessions = await Promise.all([create(OTHER), create(OTHER), create(OTHER)])
  for (const sessionId of sessions) assert.equal(await modelOfNextTurn(sessionId), OTHER.model)
  assert.deepEqual(await defaultModel(), usersDefault)
})

test('a task runs without the methods that only add to it', async () => {
  await hide(await create(), 'llm.resolveCallConfig', 'sessions.flush', 'workspaceChanges.summary')
  const done = await prompt(await create(), use('write', { file_path: 'note.txt', content: 'one' }))
  assert.deepEqual([done.status, done.changedFiles], ['completed', undefined])
})

test('where the default could not be put back, only the choice of a model fails', async () => {
  const sessionId = await create()
  await hide(sessionId, 'agentDefaultModel.saveSelection')
  const { code, error } = await refusal('session_select_model', { sessionId, ...OTHER })
  assert.deepEqual([code, error], ['SERVICE_UNAVAILABLE', 'this dsh has no agentDefaultModel.saveSelection'])
  assert.deepEqual(await defaultModel(), usersDefault)
  assert.equal(await modelOfNextTurn(sessionId), MODEL.model)
})
