// The tools and resources, against real sessions.
import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { ResourceListChangedNotificationSchema, ResourceUpdatedNotificationSchema } from '@modelcontextprotocol/sdk/types.js'
import { binaryOf } from '../dsh/support.mjs'
import { shared } from '../lib/stage.mjs'
import { until } from '../lib/wait.mjs'
import { MODEL, WAIT, startControl, use } from './support/control.mjs'

const control = shared(await startControl())
const { begin, client, create, dsh, model, read, refusal, tool, whole } = control
const prompt = (sessionId, task, more) => tool('session_prompt', { sessionId, task, ...more })
const result = (sessionId, requestId, more) => tool('session_result', { sessionId, requestId, ...WAIT, ...more })
const submit = (sessionId, requestId, task, more) => tool('session_submit', { sessionId, requestId, task, ...more })

test('a session is made only from valid choices', async () => {
  const valid = { cwd: dsh.workspace, ...MODEL, preset: 'standard' }
  const missing = join(dsh.root, 'missing')
  const { total } = await tool('session_list')
  for (const [wrong, code, message] of [
    [{ cwd: missing }, 'INVALID_CWD', /does not exist/],
    [{ model: '' }, 'INVALID_ARGUMENT', /provider \+ model are required/],
    [{ model: 'nope' }, 'UNKNOWN_MODEL', /deepseek-flash/],
    [{ reasoningEffort: 'nope' }, 'UNKNOWN_MODEL', /nope/],
    [{ preset: 'nope' }, 'UNKNOWN_PRESET', /unknown preset.*standard/],
    [{ permission: 'nope' }, 'UNKNOWN_PRESET', /read-only/],
  ]) {
    const refused = await refusal('session_create', { ...valid, ...wrong })
    assert.equal(refused.code, code)
    assert.match(refused.error, message)
  }
  assert.equal(existsSync(missing), false)
  assert.equal((await tool('session_list')).total, total)

  const [inner, link] = [join(dsh.workspace, 'inner'), join(dsh.root, 'link')]
  mkdirSync(inner)
  symlinkSync(inner, link)
  const made = await tool('session_create', { ...valid, cwd: link, title: 'Inner Work', permission: 'read-only', approvalPolicy: 'never' })
  const meta = await tool('session_meta', { sessionId: made.sessionId })
  assert.deepEqual([made.cwd, meta.title, meta.sandbox, meta.approvalPolicy, meta.state], [inner, 'Inner Work', 'read-only', 'never', 'idle'])
  assert.deepEqual((await tool('workspace_list')).workspaces.find(({ path }) => path === inner).sessionIds, [made.sessionId])
  const listed = await tool('session_list', { cwd: dsh.workspace, title: 'inner w', includeCold: true })
  assert.deepEqual(listed.sessions.map(({ sessionId, model }) => [sessionId, model.model]), [[made.sessionId, MODEL.model]])
})

test('choosing a model leaves the default alone, and each result names its own', async () => {
  const before = (await tool('model_list')).default
  const sessionId = await create({ model: 'deepseek-v4-pro' })
  const first = await prompt(sessionId, 'say one')
  assert.equal(model.steps.at(-1).body.model, 'deepseek-v4-pro')
  assert.deepEqual((await tool('model_list')).default, before)
  await tool('session_select_model', { sessionId, ...MODEL })
  assert.equal((await prompt(sessionId, 'say two')).model.model, MODEL.model)
  assert.equal((await result(sessionId, first.requestId)).model.model, 'deepseek-v4-pro')
})

test('a result has the turn\'s tools, usage and changed files', async () => {
  const sessionId = await create()
  const done = await prompt(sessionId, use('write', { file_path: 'note.txt', content: 'one\ntwo\n' }))
  assert.deepEqual([done.status, done.toolCallNames, done.toolResultCount, done.changes], ['completed', ['write'], 1, ''])
  assert.deepEqual(done.usage, { inputTokens: 10, outputTokens: 6, totalTokens: 16 })
  assert.deepEqual(done.changedFiles, [{ path: 'note.txt', added: 2, deleted: 0 }])
  assert.equal((await tool('session_changes', { sessionId })).diff, '--- /dev/null\n+++ b/note.txt\n@@ -0,0 +1,2 @@\n+one\n+two\n')
  await prompt(sessionId, 'say {"changes": "none"}').then(({ changes }) => assert.equal(changes, 'none'))
  assert.deepEqual((await tool('session_changes', { sessionId })).files, [])
})

test('a failed turn fails the prompt, with its ids, but not the result', async () => {
  const sessionId = await create()
  model.hold().then(reply => reply.fail(400, 'no such luck'))
  const failed = await refusal('session_prompt', { sessionId, task: 'work' })
  assert.deepEqual([failed.code, failed.status, failed.sessionId], ['TURN_FAILED', 'errored', sessionId])
  assert.match((await result(sessionId, failed.requestId)).error, /no such luck/)
  assert.match((await refusal('session_result', { sessionId, requestId: 'never' })).error, /unknown requestId/)
  assert.equal((await refusal('session_submit', { sessionId: 'nope', task: 'x' })).code, 'SESSION_NOT_FOUND')
})

test('a requestId runs once, however it races', async () => {
  const [sessionId, other] = [await create(), await create()]
  const receipts = await Promise.all(Array.from({ length: 8 }, (_, index) => submit(sessionId, 'once', `say try ${index}`)))
  assert.equal(new Set(receipts.map(receipt => receipt.messageId)).size, 1)
  const first = await result(sessionId, 'once')
  assert.equal((await prompt(sessionId, 'say again', { requestId: 'once' })).assistantTail, first.assistantTail)
  assert.equal((await tool('session_meta', { sessionId })).turn.started, 1)
  assert.equal((await refusal('session_submit', { sessionId: other, requestId: 'once', task: 'x' })).code, 'REQUEST_CONFLICT')
})

test('a wait that runs out or is given up leaves the turn running', async () => {
  const sessionId = await create()
  const held = model.hold()
  const pending = await prompt(sessionId, 'work', { waitMs: 1 })
  assert.deepEqual([pending.pending, pending.sessionId], [true, sessionId])
  const reply = await held
  const giveUp = new AbortController()
  const call = { name: 'session_result', arguments: { sessionId, ...WAIT } }
  const progress = []
  await assert.rejects(client.callTool(call, undefined, { signal: giveUp.signal, onprogress: ({ message }) => (progress.push(message), giveUp.abort()) }))
  assert.match(progress[0], /turn 1, step 1/)
  assert.equal((await tool('session_poll', { sessionIds: [sessionId], waitMs: 1, waitFor: 'turn' })).timedOut, true)
  reply.text('late').end()
  assert.equal((await result(sessionId, pending.requestId)).assistantTail, 'late')
})

test('a poll does not wait on finished work, unless it has a cursor', async () => {
  const [done, busy] = [await create(), await create()]
  const reply = await begin(busy)
  await submit(done, undefined, 'say done')
  await dsh.idle(done, { turns: 1 })
  const both = await tool('session_poll', { sessionIds: JSON.stringify([done, busy, 'nope']), waitFor: 'turn', ...WAIT })
  assert.deepEqual([both.changed, ...both.sessions.map(row => row.state)], [true, 'idle', 'running', 'not-found'])
  assert.deepEqual([both.sessions[0].lastMessage, both.sessions[0].lastTurn], ['done', { turn: 1, reason: 'completed' }])
  const again = await tool('session_poll', { sessionIds: [done], ...WAIT })
  assert.equal(again.timedOut, false)
  const next = tool('session_poll', { sessionIds: [done], cursors: { [done]: again.sessions[0].cursor }, waitFor: 'turn', ...WAIT })
  await dsh.send(done, 'say from a person')
  assert.equal((await next).sessions[0].lastMessage, 'from a person')
  assert.equal((await tool('session_poll', { sessionIds: [done], cursors: { [done]: again.sessions[0].cursor } })).changed, true)
  assert.equal((await result(done)).assistantTail, 'done')
  reply.text('ok').end()
})

test('queued requests keep their ids when edited or steered, and say when removed', async () => {
  const sessionId = await create()
  const reply = await begin(sessionId, 'q-first')
  const item = async id => ({ sessionId, itemId: (await submit(sessionId, id, `say ${id}`)).messageId })
  const [edited, steered, removed] = [await item('q-edited'), await item('q-steered'), await item('q-removed')]
  const waits = ['q-first', 'q-edited', 'q-steered', 'q-removed'].map(id => result(sessionId, id))
  assert.deepEqual((await tool('session_queue', { sessionId, action: 'list' })).queued.map(({ text }) => text), ['say q-edited', 'say q-steered', 'say q-removed'])
  await tool('session_queue', { ...edited, action: 'edit', content: 'say new text' })
  await tool('session_queue', { ...steered, action: 'steer' })
  await tool('session_queue', { ...removed, action: 'remove' })
  reply.text('first').end()
  assert.deepEqual((await Promise.all(waits)).map(({ status, turn, assistantTail, removed }) => [status, turn, assistantTail ?? removed]), [
    ['completed', 1, 'first\nq-steered'], ['completed', 2, 'new text'], ['completed', 1, 'first\nq-steered'], ['cancelled', null, true],
  ])
  assert.equal((await refusal('session_prompt', { sessionId, requestId: 'q-removed', task: 'say again' })).removed, true)
})

test('a cancel parks the queue and says so; one request can be cancelled alone', async () => {
  const sessionId = await create()
  await begin(sessionId, 'c-stopped')
  for (const id of ['c-parked', 'c-dropped', 'c-last']) await submit(sessionId, id, 'work')
  const parked = result(sessionId, 'c-parked')
  await tool('session_cancel', { sessionId })
  assert.deepEqual([(await parked).status, (await parked).parked], ['pending', true])
  assert.equal((await result(sessionId, 'c-stopped')).status, 'cancelled')

  const held = model.hold()
  await tool('session_queue', { sessionId, action: 'resume' })
  await held
  for (const requestId of ['c-dropped', 'c-parked']) assert.equal((await tool('session_cancel', { sessionId, requestId })).cancelled, true)
  const statuses = await Promise.all(['c-parked', 'c-dropped', 'c-last'].map(async id => (await result(sessionId, id)).status))
  assert.deepEqual(statuses, ['cancelled', 'cancelled', 'completed'])
  assert.equal((await tool('session_cancel', { sessionId, requestId: 'c-last' })).cancelled, false)
})

test('resuming an empty queue starts no turn', async () => {
  // The change of policy leaves a note for the model in dsh's queue.
  const sessionId = await create({ approvalPolicy: 'never' })
  await tool('session_queue', { sessionId, action: 'resume' })
  assert.equal((await tool('session_meta', { sessionId })).turn.started, 0)
})

test('a request that moves on while it is being cancelled takes no other with it', async t => {
  const [sessionId, pid] = [await create(), await binaryOf(dsh)]
  t.after(() => process.kill(pid, 'SIGCONT'))
  const helper = await dsh.blankSession()
  let reply = await begin(sessionId, 'm-ends')
  for (const id of ['m-next', 'm-starts']) await submit(sessionId, id, 'work')

  /** The running turn ends, and the next one starts, after Porthole has looked and before it acts. */
  async function cancelLate(requestId) {
    await dsh.say(helper, use('stop_at_read', { pid, session: sessionId }))
    const cancelling = tool('session_cancel', { sessionId, requestId })
    await until('the binary to stop', () => /^State:\tT/m.test(readFileSync(`/proc/${pid}/status`, 'utf8')))
    const next = model.hold()
    reply.text('done').end()
    reply = await next
    process.kill(pid, 'SIGCONT')
    return (await cancelling).cancelled
  }
  assert.deepEqual([await cancelLate('m-ends'), await cancelLate('m-starts')], [false, true])
  const statuses = await Promise.all(['m-ends', 'm-next', 'm-starts'].map(async id => (await result(sessionId, id)).status))
  assert.deepEqual(statuses, ['completed', 'completed', 'cancelled'])
})

test('long output is cut, marked, and readable whole', async () => {
  const sessionId = await create()
  const [answer, content] = ['汉字 "😀"\n'.repeat(12_000), '行\n'.repeat(15_000)]
  const reply = await begin(sessionId)
  model.hold().then(last => last.text(answer).end())
  reply.call('write', { file_path: 'long.txt', content })
  for (let index = 0; index < 12; index++) reply.call('pad', { events: 0, filler: '字'.repeat(3000) })
  reply.end()

  const summary = await result(sessionId)
  assert.ok(summary.truncated && answer.endsWith(summary.assistantTail))
  assert.equal(await whole(summary.more.assistantTail), answer)
  const full = await result(sessionId, undefined, { detail: 'full' })
  assert.equal(JSON.parse(await whole(full.more.result)).assistantText, [...answer].slice(0, 8000).join(''))
  assert.equal(JSON.parse(JSON.parse(await whole(full.more.tools)).toolCalls[0].args).content, content)
  const { turns: [entry] } = await tool('session_history', { sessionId, roles: ['assistant'] })
  assert.equal(await whole(entry.more.text), answer)
  assert.ok((await whole((await tool('session_changes', { sessionId })).more.diff)).endsWith('+行\n'.repeat(15_000)))

  const events = []
  let page = await read(`dsh://sessions/${sessionId}/events`)
  for (;; page = await read(`dsh://sessions/${sessionId}/events/${page.next}`)) {
    events.push(...page.lines.map(line => JSON.parse(line)))
    if (!page.truncated) break
  }
  assert.deepEqual(events.map(({ i }) => i), [...Array(page.total).keys()])
  const big = events.findLast(({ type }) => type === 'assistant/message')
  assert.equal(JSON.parse(await whole(big.more.event)).data.message.content[0].text, answer)
})

test('history pages back without gaps, and search finds a phrase', async () => {
  const sessionId = await create()
  await prompt(sessionId, 'say A Rare Zebra')
  await prompt(sessionId, use('pad', { events: 1500 }))
  const entries = []
  for (let page = { hasMore: true }; page.hasMore;) {
    page = await tool('session_history', { sessionId, limit: 3, beforeIndex: page.nextBeforeIndex })
    entries.unshift(...page.turns)
  }
  assert.deepEqual(entries.map(({ role }) => role), ['user', 'assistant', 'turn_end', 'user', 'tool_call', 'tool_result', 'assistant', 'turn_end'])
  const { results } = await tool('session_search', { query: 'rare zebra' })
  assert.deepEqual(results.map(hit => [hit.sessionId, hit.snippet]), [[sessionId, 'say A Rare Zebra']])
})

test('a fork has the history and model, and goes its own way', async () => {
  const source = await create({ model: 'deepseek-v4-pro' })
  assert.equal((await refusal('session_fork', { sessionId: source })).code, 'WRONG_STATE')
  const { requestId } = await prompt(source, 'say shared')
  const { sessionId } = await tool('session_fork', { sessionId: source })
  const own = await prompt(sessionId, 'say apart')
  assert.deepEqual([own.turn, own.model.model, own.preset], [2, 'deepseek-v4-pro', 'standard'])
  assert.equal((await result(sessionId, requestId)).assistantTail, 'shared')
  assert.equal((await tool('session_meta', { sessionId })).parentSession, source)
  assert.equal((await tool('session_meta', { sessionId: source })).turn.started, 1)
})

test('a session can be renamed, archived, brought back and given other rights', async () => {
  const sessionId = await create()
  assert.equal((await tool('session_rename', { sessionId, title: 'Kept' })).title, 'Kept')
  await begin(sessionId)
  assert.equal((await refusal('session_archive', { sessionId })).code, 'BUSY')
  await tool('session_archive', { sessionId, stopActivity: true })
  assert.deepEqual((await tool('session_list', { scope: 'archived' })).sessions.map(({ title }) => title), ['Kept'])
  await result(sessionId)
  assert.equal((await refusal('session_prompt', { sessionId, task: 'work' })).status, 'blocked')
  await tool('session_unarchive', { sessionId })
  assert.equal((await prompt(sessionId, 'work')).status, 'completed')

  assert.deepEqual((await tool('permission_list')).permissions.map(({ id }) => id), ['read-only', 'workspace-write', 'danger-full-access'])
  await tool('session_set_permission', { sessionId, permission: 'danger-full-access' })
  assert.equal((await tool('approval_policy', { sessionId, action: 'get' })).policy, 'never')
  assert.ok((await tool('session_command', { sessionId, action: 'list' })).commands.some(({ name }) => name === 'permission'))
  assert.equal((await tool('session_command', { sessionId, action: 'run', name: '/permission', args: 'read-only' })).ok, true)
  assert.equal((await tool('session_meta', { sessionId })).sandbox, 'read-only')
  assert.equal((await tool('session_command', { sessionId, action: 'run', name: 'permission', args: 'nope' })).ok, false)
  assert.equal((await refusal('session_command', { sessionId, action: 'run', name: 'nope' })).code, 'NOT_FOUND')
})

test('subagents are listed', async () => {
  const parentSessionId = await create()
  await prompt(parentSessionId, use('subagent', { description: 'Helper', prompt: 'say helped' }))
  const { subagents: [child] } = await tool('subagent_list', { parentSessionId })
  assert.deepEqual([child.label, child.parentId, typeof child.createdAt], ['Helper', parentSessionId, 'number'])
  assert.equal((await tool('session_meta', { sessionId: child.sessionId })).origin, 'subagent')
})

test('every listed resource reads, and templates complete', async () => {
  const { resources } = await client.listResources()
  const [{ sessionId }] = (await read('dsh://sessions')).sessions
  const sample = resources.filter(({ uri }) => !uri.startsWith('dsh://sessions/') || uri.includes(sessionId))
  assert.ok(sample.length > 15)
  for (const { uri } of sample) assert.ok(Object.keys(await read(uri)).length > 0, uri)
  assert.ok((await read('dsh://tools')).tools.some(({ name }) => name === 'guarded'))
  assert.equal((await read('dsh://status/config')).config.approvalControl, 'exclusive')
  for (const uri of ['dsh://nope', 'dsh://sessions/nope', 'dsh://guide/nope']) {
    await assert.rejects(read(uri), { code: -32602 })
    await assert.rejects(client.subscribeResource({ uri }), { code: -32602 })
  }
  const ref = { type: 'ref/resource', uri: 'dsh://sessions/{sessionId}' }
  assert.deepEqual((await client.complete({ ref, argument: { name: 'sessionId', value: sessionId.slice(0, -2) } })).completion.values, [sessionId])
})

test('what a person does in dsh reaches subscribers', async () => {
  const { client, tool } = await control.connect()
  const [sessionId, heard] = [await create(), new Set()]
  client.setNotificationHandler(ResourceUpdatedNotificationSchema, ({ params }) => heard.add(params.uri))
  client.setNotificationHandler(ResourceListChangedNotificationSchema, () => heard.add('list'))
  const uris = ['history', 'events', 'activity'].map(part => `dsh://sessions/${sessionId}/${part}`)
  for (const uri of [...uris, 'dsh://sessions']) await client.subscribeResource({ uri })
  assert.equal((await tool('dsh_status')).stats.subscriptions.subscriptions, 4)
  await dsh.say(sessionId, 'hello')
  await until('the updates', () => [...uris, 'dsh://sessions'].every(uri => heard.has(uri)))
  await dsh.blankSession()
  await until('the list change', () => heard.has('list'))
})
