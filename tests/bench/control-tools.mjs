// Each control tool over HTTP, among 10 sessions of which one has 10 turns, and with ten times both.
// Left out are those that need something pending: approval_answer, question_answer and read_more.
import { MODEL, WAIT, startControl } from '../control/support/control.mjs'
import { atTenTimes, lower } from './support/figures.mjs'
import { median, medianMs, repeat, unlessQuick } from './support/numbers.mjs'

const CALLS = unlessQuick(9)

/** Each tool with its arguments. Those that add sessions or turns come last. */
function callsOn(sessionId, cwd) {
  const one = { sessionId }
  const several = { sessionIds: [sessionId] }
  return {
    echo: { text: 'hi' },
    dsh_get_started: {},
    dsh_status: {},
    dsh_list_tools: {},
    workspace_list: {},
    model_list: {},
    permission_list: {},
    subagent_list: { parentSessionId: sessionId },
    session_list: {},
    session_history: one,
    session_meta: one,
    session_search: { query: 'in no message' },
    session_poll: several,
    session_result: one,
    session_changes: one,
    session_queue: { ...one, action: 'list' },
    session_command: { ...one, action: 'list' },
    session_cancel: one,
    session_rename: { ...one, title: 'long' },
    session_select_model: { ...one, ...MODEL },
    session_set_permission: { ...one, permission: 'workspace-write' },
    approval_list: several,
    approval_policy: { ...one, action: 'get' },
    question_list: several,
    session_create: { cwd, ...MODEL, preset: 'standard' },
    session_fork: one,
    session_prompt: { ...one, task: 'hello', ...WAIT },
  }
}

export default () => atTenTimes(unlessQuick(10), async count => {
  await using control = await startControl()
  const prompt = sessionId => control.tool('session_prompt', { sessionId, task: 'hello', ...WAIT })
  await repeat(count, async () => prompt(await control.create()))
  const sessionId = await control.create()
  await repeat(count, () => prompt(sessionId))

  const figures = []
  const record = (name, ms) => figures.push(lower(`${name}, ${count} sessions and turns`, ms, 'ms'))
  for (const [name, args] of Object.entries(callsOn(sessionId, control.dsh.workspace))) {
    record(name, await medianMs(CALLS, () => control.tool(name, args)))
  }
  // Each of these needs the state that the one before it leaves.
  const cycle = { session_archive: {}, session_unarchive: {}, session_submit: { task: 'hello' } }
  const rounds = await repeat(CALLS, async () => {
    const ms = {}
    for (const [name, args] of Object.entries(cycle)) ms[name] = await medianMs(1, () => control.tool(name, { sessionId, ...args }))
    await control.tool('session_result', { sessionId, ...WAIT })
    return ms
  })
  for (const name of Object.keys(cycle)) record(name, median(rounds.map(ms => ms[name])))
  return figures
})
