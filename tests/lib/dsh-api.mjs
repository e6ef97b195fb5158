// Logs in to dsh and drives its chats through its HTTP API, so that few tests depend on its UI.
import { randomUUID } from 'node:crypto'
import { PATIENCE_MS, poll, until } from './wait.mjs'

export async function dshApi({ loginUrl, workspace, model }) {
  const cookie = (await fetch(loginUrl, { redirect: 'manual' })).headers.get('set-cookie').split(';')[0]

  async function rpc(method, args) {
    const response = await fetch(new URL(`/api/${method}`, loginUrl), {
      method: 'POST',
      // A kept-alive connection that dsh is just closing would fail the request.
      headers: { cookie, 'content-type': 'application/json', connection: 'close' },
      body: JSON.stringify({ type: 'client-request', rpcId: randomUUID(), method, payload: { args } }),
      signal: AbortSignal.timeout(PATIENCE_MS),
    })
    if (!response.ok) throw new Error(`${method}: HTTP ${response.status}`)
    const { result } = await response.json()
    if (!result.ok) throw new Error(`${method}: ${JSON.stringify(result.error)}`)
    return result.value
  }
  const request = (method, request) => rpc(method, { request })
  const state = async sessionId => (await request('session/projections', { sessionId })).values
  const isRunning = async sessionId => (await rpc('session/list', { _request: {} })).items.find(item => item.sessionId === sessionId).running

  /** Queues a prompt and returns at once. */
  const send = (sessionId, text) =>
    request('session/prompt', { sessionId, requestId: randomUUID(), mode: 'queue', content: [{ type: 'text', text }] })

  /** Waits until the chat has had at least `turns` turns, and nothing runs or is queued. */
  const idle = (sessionId, { turns = 0, timeout } = {}) => until('the turn to end', async () => {
    const { turnOutline, inbox } = await state(sessionId)
    return turnOutline.length >= turns && inbox['next-turn'].length === 0 && !(await isRunning(sessionId))
  }, { timeout })

  /** Sends a prompt and waits for the end of its turn. */
  async function say(sessionId, text, timeout) {
    const before = (await state(sessionId)).turnOutline.length
    await send(sessionId, text)
    await idle(sessionId, { turns: before + 1, timeout })
  }

  async function blankSession(options) {
    const { workspaceId } = (await request('workspace/create', { path: workspace })).workspace
    return (await request('session/create', { workspaceId, ...options })).sessionId
  }

  /** A chat with one finished turn, since the UI hides empty ones. */
  async function newSession(title, options) {
    const sessionId = await blankSession(options)
    if (title) await request('session/rename', { sessionId, title })
    await say(sessionId, 'hello')
    return sessionId
  }

  /** A chat in code mode. Where dsh has no sandbox backend, it runs code only with full access. */
  async function newCodeSession(title) {
    const sessionId = await newSession(title, { agentPreset: 'ptc' })
    await rpc('commands/execute', { agentId: sessionId, line: '/permission danger-full-access', submittedAttachments: [] })
    return sessionId
  }

  /** Runs turns until one is offered tools of every named server: servers connect in the background. */
  async function seesTools(serverNames, timeout) {
    const sessionId = await blankSession()
    return Boolean(await poll(async () => {
      await say(sessionId, 'hello')
      return serverNames.every(name => model.toolNames().some(tool => tool.startsWith(`mcp__${name}__`)))
    }, { timeout }))
  }

  return {
    cookie, rpc, request, state, send, say, idle, isRunning, blankSession, newSession, newCodeSession, seesTools,
    cancel: sessionId => request('session/cancel', { sessionId }),
    setTheme: preference => rpc('settings/update', { ns: 'ui-theme', patch: { preference } }),
  }
}
