// Talks to `porthole observe` with the official client, over stdio or HTTP.
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { PORTHOLE } from '../../lib/paths.mjs'
import { killAtExit } from '../../lib/processes.mjs'

export const URI = 'ui://automobile/observe'
export const MIME_TYPE = 'text/html;profile=mcp-app'
export const withApps = apps => ({ extensions: { 'io.modelcontextprotocol/ui': apps } })
export const APPS = withApps({ mimeTypes: [MIME_TYPE] })

async function connect(transport, capabilities = {}) {
  const client = new Client({ name: 'porthole-tests', version: '1' }, { capabilities })
  await client.connect(transport)
  // The client checks results against the output schemas that it has seen.
  const { tools } = await client.listTools()
  const close = () => client.close()
  return {
    client, tools, close, [Symbol.asyncDispose]: close,
    observe: (args = {}, options) => client.callTool({ name: 'observe', arguments: args }, options),
    /** The resource, for a request that declares `declared`, or nothing. */
    async read(declared) {
      const meta = declared && { _meta: { 'io.modelcontextprotocol/clientCapabilities': declared } }
      return (await client.request({ method: 'resources/read', params: { uri: URI, ...meta } })).contents[0]
    },
  }
}

export const overStdio = (args, { capabilities, env } = {}) =>
  connect(new StdioClientTransport({ command: PORTHOLE, args: ['observe', ...args], env, maxBufferSize: 32 << 20 }), capabilities)

/** Starts the server on a free port. `connect(capabilities)` opens a session. */
export async function overHttp(args, env) {
  const child = killAtExit(spawn(PORTHOLE, ['observe', '--http', '0', ...args], { env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'inherit'] }))
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
  const [url, header] = [(await lines.next()).value, (await lines.next()).value]
  const headers = { authorization: header.replace('Authorization: ', '') }
  const close = () => void child.kill()
  return {
    url, headers, close, [Symbol.dispose]: close,
    connect: capabilities => connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }), capabilities),
  }
}
