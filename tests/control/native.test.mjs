// The rice_ tools, called by dsh's own sessions.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { shared } from '../lib/stage.mjs'
import { until } from '../lib/wait.mjs'
import { MODEL, WAIT, startControl, use } from './support/control.mjs'

const control = shared(await startControl({ selfToolsEnabled: true }))
const { create, dsh, model, tool } = control
const CHILD = { cwd: dsh.workspace, ...MODEL, preset: 'standard' }
const rice = (name, args) => use(`rice_${name}`, args)
const parse = text => JSON.parse(text.replace(/^Error: /, ''))

/** Has the session make these calls in one turn, and gives their results. */
async function callsAs(sessionId, ...calls) {
  const { toolResults } = await tool('session_prompt', { sessionId, task: calls.join('\n'), detail: 'full' })
  return toolResults.map(parse)
}
const codes = results => results.map(({ code }) => code)

test('a session makes a child with its own rights, and gets its answer', async () => {
  const parent = await create({ permission: 'read-only', approvalPolicy: 'never' })
  const [own, { sessionId }] = await callsAs(parent, rice('session_meta'), rice('session_create', CHILD))
  assert.equal(own.sessionId, parent)
  assert.equal(model.toolNames().filter(name => name.startsWith('rice_')).length, 33)
  const { sandbox, approvalPolicy, createdBy } = await tool('session_meta', { sessionId })
  assert.deepEqual([sandbox, approvalPolicy, createdBy], ['read-only', 'never', parent])
  assert.equal((await callsAs(parent, rice('session_prompt', { sessionId, task: 'say from the child' })))[0].assistantTail, 'from the child')
})

test('a session cannot create, drive or become one with wider rights', async () => {
  const [self, wide] = [await create({ approvalPolicy: 'never' }), await create({ permission: 'danger-full-access' })]
  const attempts = [
    rice('session_create', { ...CHILD, permission: 'danger-full-access' }),
    rice('session_create', { ...CHILD, approvalPolicy: 'ask' }),
    rice('session_create', { ...CHILD, cwd: `${dsh.workspace}/..` }),
    rice('session_create', { ...CHILD, preset: 'cordis' }),
    rice('session_submit', { sessionId: wide, task: 'work' }),
    rice('session_fork', { sessionId: wide }),
    rice('session_queue', { sessionId: wide, action: 'edit', itemId: 'any', content: 'work' }),
    rice('session_set_permission', { sessionId: self, permission: 'danger-full-access' }),
    rice('approval_policy', { sessionId: self, action: 'set', policy: 'ask' }),
    rice('session_command', { action: 'run', name: '/permission', args: 'danger-full-access' }),
    rice('session_command', { action: 'run', name: 'permission danger-full-access' }),
  ]
  assert.deepEqual(codes(await callsAs(self, ...attempts)), attempts.map(() => 'FORBIDDEN'))
})

test('a fork does not bring back rights that its source has lost', async () => {
  const source = await create({ permission: 'danger-full-access' })
  await tool('session_prompt', { sessionId: source, task: 'work' })
  const atSeq = (await tool('session_history', { sessionId: source, limit: 1 })).turns[0].index
  await tool('session_set_permission', { sessionId: source, permission: 'workspace-write' })
  const [{ sessionId }] = await callsAs(source, rice('session_fork', { sessionId: source, atSeq }))
  assert.equal((await tool('session_meta', { sessionId })).sandbox, 'workspace-write')
})

test('a child\'s approval goes to the person, even when its parent has full access', async () => {
  const parent = await create({ permission: 'danger-full-access' })
  const [{ sessionId }] = await callsAs(parent, rice('session_create', CHILD))
  const [{ waiting: { approvals: [{ approvalId, answerable }] } }] = await callsAs(parent, rice('session_prompt', { sessionId, task: use('guarded') }))
  assert.equal(answerable, false)
  const answer = id => rice('approval_answer', { sessionId: id, approvalId, decision: 'allow' })
  assert.deepEqual(codes(await callsAs(parent, answer(sessionId), answer(parent))), ['FORBIDDEN', 'FORBIDDEN'])
  assert.deepEqual(codes(await callsAs(await create(), answer(sessionId))), ['FORBIDDEN'])
  await tool('session_cancel', { sessionId })
})

test('a session cannot wait on itself or on a cycle', async () => {
  const [a, b] = [await create(), await create()]
  const onItself = [rice('session_prompt', { sessionId: a, task: 'work' }), rice('session_poll', { sessionIds: [a], ...WAIT }), rice('session_result', { sessionId: a, ...WAIT })]
  assert.deepEqual(codes(await callsAs(a, ...onItself)), onItself.map(() => 'WAIT_CYCLE'))
  const [back] = await callsAs(a, rice('session_prompt', { sessionId: b, detail: 'normal', task: rice('session_prompt', { sessionId: a, task: 'work' }) }))
  assert.equal(parse(back.toolResults[0]).code, 'WAIT_CYCLE')
})

test('handing work on is bounded in depth and in number', async () => {
  const sessionId = await create()
  const toItself = depth => (depth ? rice('session_submit', { sessionId, task: toItself(depth - 1) }) : 'say too deep')
  await tool('session_submit', { sessionId, task: toItself(4) })
  await dsh.idle(sessionId, { turns: 4 })
  assert.equal(parse(model.lastToolResult().text).code, 'LIMIT_REACHED')

  const busy = await create()
  await control.begin(busy)
  await tool('session_prompt', { sessionId, task: Array(65).fill(rice('session_submit', { sessionId: busy, task: 'work' })).join('\n') })
  assert.equal(parse(model.lastToolResult().text).code, 'LIMIT_REACHED')
  assert.equal((await tool('session_queue', { sessionId: busy, action: 'list' })).queued.length, 64)
  await tool('session_cancel', { sessionId: busy })
})

test('without HTTP only the native tools are left, and by default there are none', async () => {
  const sessionId = await dsh.blankSession()
  dsh.configure({ config: { control: { http: false, selfToolsEnabled: true } } })
  await until('the new settings', async () => (await dsh.say(sessionId, rice('dsh_status')), model.lastToolResult().text.includes('"httpEnabled":false')))
  await assert.rejects(control.http({ method: 'ping' }))
  await control.configure()
  await dsh.newSession()
  assert.deepEqual(model.toolNames().filter(name => name.startsWith('rice_')), [])
})
