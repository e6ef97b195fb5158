// A dsh with its control server up, and MCP clients for it.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import * as v2 from '@modelcontextprotocol/client'
import { StdioClientTransport as StdioV2 } from '@modelcontextprotocol/client/stdio'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { outputOf, porthole } from '../../lib/commands.mjs'
import { prepareDsh } from '../../lib/dsh.mjs'
import { PORTHOLE } from '../../lib/paths.mjs'
import { PATIENCE_MS, until } from '../../lib/wait.mjs'

const rows = [{ insert: [{ id: 'control-tests', name: join(import.meta.dirname, 'plugin.mjs') }] }]
const INFO = { name: 'porthole-tests', version: '1' }
const SDKS = {
  v1: { create: () => new Client(INFO), Http: StreamableHTTPClientTransport, Stdio: StdioClientTransport },
  v2: { create: () => new v2.Client(INFO), Http: v2.StreamableHTTPClientTransport, Stdio: StdioV2 },
  stateless: {
    create: () => new v2.Client(INFO, { versionNegotiation: { mode: { pin: '2026-07-28' } } }),
    Http: v2.StreamableHTTPClientTransport,
    Stdio: StdioV2,
  },
}

export const MODEL = { provider: 'deepseek-official', model: 'deepseek-flash' }
export const WAIT = { waitMs: PATIENCE_MS }

/** The prompt that makes the scripted model call a tool. */
export const use = (tool, args = {}) => `call ${tool} ${JSON.stringify(args)}`

/** `settings` go under `control`. The result has the methods of one connected client too. */
export async function startControl(settings = {}, { script } = {}) {
  const dsh = await prepareDsh({ script })
  const url = `http://127.0.0.1:${dsh.controlPort}/mcp`
  const token = (await outputOf(porthole(['token', '--name', 'tests'], { home: dsh.home }))).trim()
  const headers = { authorization: `Bearer ${token}` }
  const clients = []

  /** One HTTP request to the endpoint, with the token. */
  const http = (message, { method = 'POST', signal, ...more } = {}) => fetch(url, {
    method, signal,
    headers: { ...headers, accept: 'application/json, text/event-stream', 'content-type': 'application/json', connection: 'close', ...more },
    body: message && JSON.stringify({ jsonrpc: '2.0', id: 1, ...message }),
  })

  /** Waits until a server with these settings, started after `since`, answers. */
  const serving = (expected, since) => until('the control server', async () => {
    const answer = await http({ method: 'resources/read', params: { uri: 'dsh://status' } }).then(answerOf).catch(() => {})
    const status = answer?.result && JSON.parse(answer.result.contents[0].text)
    return status?.startedAt >= since && Object.entries(expected).every(([name, value]) => name === 'authToken' || `${status.config[name]}` === `${value}`)
  })

  const control = {
    dsh, url, token, http, serving, model: dsh.model,

    async connect({ sdk = 'v1', stdio = false } = {}) {
      const { create, Http, Stdio } = SDKS[sdk]
      const client = create()
      await client.connect(stdio
        ? new Stdio({ command: PORTHOLE, args: ['mcp'], env: { DSH_HOME: dsh.home } })
        : new Http(new URL(url), { requestInit: { headers } }))
      clients.push(client)
      return withHelpers(client, dsh)
    },

    /** Starts dsh, or starts it again on the same home. */
    async restart(settings = {}) {
      const since = Date.now()
      await dsh.start({ config: { control: settings }, rows })
      await serving(settings, since)
    },

    /** Edits the row of the running dsh, which starts the binary afresh. */
    async configure(settings = {}) {
      const since = Date.now()
      dsh.configure({ config: { control: settings }, rows })
      await serving(settings, since)
    },

    async close() {
      await Promise.all(clients.map(client => client.close()))
      await dsh.close()
    },
    [Symbol.asyncDispose]: () => control.close(),
  }
  try {
    await control.restart(settings)
    return Object.assign(control, await control.connect())
  } catch (error) {
    await control.close()
    throw error
  }
}

/** The JSON-RPC answer in a response, whether that is JSON or an event stream. */
export async function answerOf(response) {
  const text = await response.text()
  return JSON.parse([...text.matchAll(/^data: (\{.*)$/gm)].at(-1)?.[1] ?? text)
}

/** Every result that a test sees is also checked against the size limit. */
function withHelpers(client, dsh) {
  const parse = text => {
    assert.ok(Buffer.byteLength(text) <= 48_000, `a result of ${Buffer.byteLength(text)} bytes`)
    return text.startsWith('{') ? JSON.parse(text) : text
  }
  const expecting = failure => async (name, args = {}) => {
    const { content: [{ text }], isError = false } = await client.callTool({ name, arguments: args })
    assert.equal(isError, failure, `${name}: ${text}`)
    return parse(text)
  }
  const tool = expecting(false)
  return {
    client, tool,
    refusal: expecting(true),
    read: async uri => parse((await client.readResource({ uri })).contents[0].text),
    create: async options => (await tool('session_create', { cwd: dsh.workspace, ...MODEL, preset: 'standard', ...options })).sessionId,

    /** Submits a task and holds the model's reply to it. */
    async begin(sessionId, requestId) {
      const held = dsh.model.hold()
      await tool('session_submit', { sessionId, task: 'work', requestId })
      return held
    },

    async whole(cursor) {
      let text = ''
      while (cursor) {
        const page = await tool('read_more', { cursor })
        text += page.text
        cursor = page.nextCursor
      }
      return text
    },
  }
}
