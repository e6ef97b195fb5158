// A stage that records what Views hear and which sockets frames open, and checks all of it after each test.
import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach } from 'node:test'
import { projectPath, scratch } from '../../lib/paths.mjs'
import { assertMatches, assertValidMessage } from '../../lib/schema.mjs'
import { openStage } from '../../lib/stage.mjs'
import { awaitView, findViews } from '../../lib/views.mjs'
import { PATIENCE_MS, until, within } from '../../lib/wait.mjs'
import { probeLog, probeServer } from '../../probe/config.mjs'

export const text = text => ({ type: 'text', text })
export const PIXEL = { type: 'image', mimeType: 'image/png', data: 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==' }

/** The probe server's flag for a View of this HTML that keeps every message it gets in `window.heard`. */
export function recordedView(html = readFileSync(projectPath('tests/probe/view.html'), 'utf8')) {
  const file = join(scratch('view'), 'view.html')
  writeFileSync(file, html.replace('<script>', "<script>window.heard = []; addEventListener('message', ({ data }) => heard.push(data));"))
  return `--html=${file}`
}

/** A probe server whose `entry` has these `fields` too, and what it has received. */
export function loggedServer(name, flags = [], fields = {}) {
  const file = join(scratch('log'), 'messages.jsonl')
  const got = method => probeLog(file).filter(message => message.method === method)
  const calls = tag => got('tools/call').filter(({ params }) => params.arguments?.tag === tag)
  return {
    entry: { ...probeServer(name, `--log=${file}`, recordedView(), ...flags), ...fields },
    got,
    calls,
    awaitCall: tag => until(`the call "${tag}"`, () => calls(tag)[0]),
    awaitCancellation: ({ id }) => until('the cancellation', () => got('notifications/cancelled').some(({ params }) => params.requestId === id)),
  }
}

/** The flag for one more tool and View of each name. */
export const viewsFlag = (...names) => `--views=${JSON.stringify(Object.fromEntries(names.map(name => [name, {}])))}`

function recordSockets() {
  window.sockets = []
  window.WebSocket = class extends WebSocket {
    sent = 0
    constructor(...args) {
      super(...args)
      sockets.push(this)
    }
    send(data) {
      this.sent++
      super.send(data)
    }
  }
}

/** The SDK's schema joins two closed objects here, so no value with both axes passes. It is checked by hand, and taken out. */
function takeDimensions(context) {
  if (!context?.containerDimensions) return
  assert.match(Object.keys(context.containerDimensions).sort().join(), /^(height|maxHeight),width$/)
  assert.ok(Object.values(context.containerDimensions).every(Number.isFinite))
  delete context.containerDimensions
}

function assertValid(message) {
  const { jsonrpc, id, method, params, result, error, ...rest } = message
  assert.deepEqual([jsonrpc, rest], ['2.0', {}])
  if (method === undefined) assert.ok(id !== undefined && !result !== !error, JSON.stringify(message))
  else assert.ok(params && !method.startsWith('ui/notifications/sandbox-'), JSON.stringify(message))
  takeDimensions(result?.hostContext ?? params)
  if (method?.startsWith('ui/')) assertValidMessage(message)
  if (result?.hostInfo) assertMatches('McpUiInitializeResult', result)
  if (error) assert.ok(Number.isInteger(error.code) && error.message)
}

/** Takes the options of `openStage`. */
export async function openProtocolStage(options) {
  const stage = await openStage({ ...options, prepare: page => page.addInitScript(recordSockets) })
  afterEach(async () => {
    for (const view of await findViews(stage.page, () => window.heard?.length)) {
      // A View may go at any time, to make room for newer ones.
      const unchecked = await view.evaluate(() => heard.slice(window.checked, (window.checked = heard.length))).catch(() => [])
      unchecked.forEach(assertValid)
    }
  })
  return stage
}

/** What a View has heard of its call, as `[kind, params]` with kinds such as "input" and "result". */
export const story = view => view.evaluate(() => heard
  .filter(({ method }) => method?.startsWith('ui/notifications/tool-'))
  .map(({ method, params }) => [method.replace('ui/notifications/tool-', ''), params]))

/** The story once it has ended, without partial input. */
export async function wholeStory(view) {
  await until('the end of the call', async () => ['result', 'cancelled'].includes((await story(view)).at(-1)?.[0]))
  return (await story(view)).filter(([kind]) => kind !== 'input-partial')
}

/** The connected probe View of this tool, whether or not it has a result. */
export const viewOfTool = (page, tool) => awaitView(page, name => window.probe?.host?.hostContext.toolInfo?.tool.name === name, tool)

/** Starts a request in a probe View without waiting for it. */
export async function begin(view, method, params) {
  const id = await view.evaluate(args => {
    const id = crypto.randomUUID()
    probe.post({ id, method: args[0], params: args[1] })
    return id
  }, [method, params])
  const answers = () => view.evaluate(wanted => heard.filter(message => message.id === wanted), id)
  return {
    answers,
    answer: () => until(`the answer to ${method}`, async () => (await answers())[0]),
    cancel: () => notify(view, 'notifications/cancelled', { requestId: id }),
  }
}

export const notify = (view, method, params = {}) => view.evaluate(message => probe.post(message), { method, params })

/** Runs `task` in a frame, and fails if it never settles. */
export const inView = (view, task, arg) => within(PATIENCE_MS, view.evaluate(task, arg))

/** How many messages have taken the View's lanes, which its proxy opens. */
export const laneUse = view => view.parentFrame().evaluate(() => sockets.reduce((sum, socket) => sum + socket.sent, 0))
