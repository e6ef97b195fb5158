// Approvals and questions, between an MCP client and a person at dsh's UI.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { binaryOf } from '../dsh/support.mjs'
import { CHAT, launchBrowser, newPage, openSession, sidebarEntry } from '../lib/browser.mjs'
import { shared } from '../lib/stage.mjs'
import { until } from '../lib/wait.mjs'
import { WAIT, startControl, use } from './support/control.mjs'

const [control, browser] = await Promise.all([startControl(), launchBrowser()])
const { create, dsh, refusal, tool } = control
const sessionId = await create({ title: 'From a client' })
await tool('session_prompt', { sessionId, task: 'say Hello from MCP' })
const page = await newPage(browser)
await openSession(page, dsh, sessionId)
shared(browser)
shared(control)

const allow = page.getByRole('button', { name: 'Allow once' })
const guarded = target => tool('session_prompt', { sessionId, task: use('guarded', { target }) })
const outcome = async () => (await tool('session_result', { sessionId, detail: 'normal', waitFor: 'turn', ...WAIT })).toolResults[0]
const listed = () => until('an approval', async () => (await tool('approval_list', { sessionIds: [sessionId] })).sessions[0].approvals[0])

test('dsh\'s UI shows the client\'s session', async () => {
  await sidebarEntry(page, 'From a client').waitFor()
  await page.locator(CHAT).getByText('Hello from MCP', { exact: true }).waitFor()
})

test('exclusive: the caller alone answers, and sees the arguments', async () => {
  const { pending, waiting: { approvals: [approval] } } = await guarded('staging')
  assert.deepEqual([pending, approval.toolName, approval.arguments, approval.answerable], [true, 'guarded', { target: 'staging' }, true])
  const [row] = (await tool('session_poll', { sessionIds: [sessionId], ...WAIT })).sessions
  assert.deepEqual([row.state, row.pendingApprovals[0].requestId], ['waiting-approval', approval.approvalId])
  assert.equal((await tool('session_prompt', { sessionId: await create(), task: 'say unblocked' })).assistantTail, 'unblocked')
  assert.equal(await allow.count(), 0)
  const answer = { sessionId, approvalId: approval.approvalId, decision: 'allow' }
  assert.equal((await tool('approval_answer', answer)).outcome, 'allowed-once')
  assert.equal((await refusal('approval_answer', answer)).ok, false)
  assert.equal(await outcome(), 'ran on staging')

  const { callId } = (await guarded('prod')).waiting.approvals[0]
  await tool('approval_answer', { sessionId, callId, decision: 'reject' })
  assert.match(await outcome(), /rejected/)
})

test('exclusive: a person\'s own turn in that session keeps its card', async () => {
  await dsh.send(sessionId, use('guarded', { target: 'mine' }))
  await allow.waitFor()
  const { approvalId, answerable } = await listed()
  assert.equal(answerable, false)
  assert.equal((await refusal('approval_answer', { sessionId, approvalId, decision: 'allow' })).code, 'NOT_ANSWERABLE')
  await allow.click()
  await dsh.idle(sessionId)
  assert.equal(control.model.lastToolResult().text, 'ran on mine')
})

test('a question can be answered by the caller, which removes its card, or by the person', async () => {
  const questions = [{ id: 'colour', question: 'Which colour suits?', options: [{ label: 'Crimson' }, { label: 'Teal' }] }]
  const ask = () => tool('session_prompt', { sessionId, task: use('ask_user_question', { questions }) })
  const option = page.getByRole('radio', { name: 'Teal' })
  assert.equal((await ask()).waiting.questions[0].questions[0].question, 'Which colour suits?')
  await option.waitFor()
  const [{ state, questions: [{ eventId }] }] = (await tool('question_list', { sessionIds: [sessionId] })).sessions
  assert.equal(state, 'waiting-question')
  for (const answers of [[], [{ id: 'colour', selected: ['Mauve'] }], [{ id: 'colour', selected: ['Crimson', 'Teal'] }]]) {
    assert.equal((await refusal('question_answer', { sessionId, answers })).code, 'INVALID_ARGUMENT')
  }
  await tool('question_answer', { sessionId, eventId, answers: [{ id: 'colour', selected: ['Crimson'] }] })
  assert.match(await outcome(), /Crimson/)
  await option.waitFor({ state: 'hidden' })

  await ask()
  await option.click()
  await page.getByRole('button', { name: 'Submit' }).click()
  assert.match(await outcome(), /Teal/)
  assert.deepEqual((await tool('question_list', { sessionIds: [sessionId] })).sessions[0].questions, [])
})

test('exclusive: while the binary is frozen, the approval goes to the person', async t => {
  const [reply, binary] = [await control.begin(sessionId), await binaryOf(dsh)]
  t.after(() => process.kill(binary, 'SIGCONT'))
  process.kill(binary, 'SIGSTOP')
  reply.call('guarded', { target: 'frozen' }).end()
  await allow.waitFor()
  process.kill(binary, 'SIGCONT')
  assert.equal((await listed()).answerable, false)
  await allow.click()
  assert.equal(await outcome(), 'ran on frozen')
})

test('exclusive: an approval that the binary holds goes to the person when it dies', async () => {
  assert.equal((await guarded('orphan')).waiting.approvals[0].answerable, true)
  const since = Date.now()
  process.kill(await binaryOf(dsh), 'SIGKILL')
  await allow.click()
  await control.serving({}, since)
  assert.equal(await outcome(), 'ran on orphan')
})

test('exclusive: an approval that nobody answers is refused in the end', async () => {
  await control.configure({ approvalTimeoutMs: 1000 })
  await tool('session_submit', { sessionId, task: use('guarded', { target: 'forgotten' }) })
  assert.match(await outcome(), /approval/)
})

test('fallback: the card shows, the first answer wins, and no card stays', async () => {
  await control.configure({ approvalControl: 'fallback' })
  const [first] = (await guarded('by caller')).waiting.approvals
  await allow.waitFor()
  await tool('approval_answer', { sessionId, approvalId: first.approvalId, decision: 'allow' })
  assert.equal(await outcome(), 'ran on by caller')
  await allow.waitFor({ state: 'hidden' })

  const [second] = (await guarded('by person')).waiting.approvals
  await allow.click()
  assert.equal(await outcome(), 'ran on by person')
  await refusal('approval_answer', { sessionId, approvalId: second.approvalId, decision: 'reject' })
})

test('off: the caller sees the approval, and only the person answers', async () => {
  await control.configure({ approvalControl: 'off' })
  const [{ approvalId, answerable }] = (await guarded('watched')).waiting.approvals
  assert.equal(answerable, false)
  assert.equal((await refusal('approval_answer', { sessionId, approvalId, decision: 'allow' })).code, 'NOT_ANSWERABLE')
  await allow.click()
  assert.equal(await outcome(), 'ran on watched')
})
