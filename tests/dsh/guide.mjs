// An MCP server with instructions, a prompt and a resource.
//   Flags: --prompt=FILE (the text of the prompt "review")  --start-after=FILE (connects once that exists)
//   Tools: meta (answers with its request's _meta), touch (says that the prompts changed)
import { existsSync, readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'

const { values: flags } = parseArgs({ strict: false })
const write = message => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
const text = text => ({ type: 'text', text })
const _meta = { 'guide/private': 'only-for-the-host' }

const methods = {
  async initialize({ protocolVersion }) {
    while (flags['start-after'] && !existsSync(flags['start-after'])) await sleep(20)
    const capabilities = { tools: {}, resources: {}, prompts: { listChanged: true } }
    return { protocolVersion, capabilities, serverInfo: { name: 'guide', version: '1' }, instructions: 'Mind the {{gap}}.' }
  },
  'tools/list': () => ({ tools: ['meta', 'touch'].map(name => ({ name, inputSchema: { type: 'object' } })) }),
  'tools/call'({ name, _meta: received }) {
    if (name === 'touch') write({ method: 'notifications/prompts/list_changed' })
    return { content: [text(JSON.stringify(received ?? {}))] }
  },
  'resources/list': () => ({ resources: [{ uri: 'guide://rules', name: 'rules', _meta }], _meta }),
  'resources/templates/list': () => ({ resourceTemplates: [{ uriTemplate: 'guide://page/{n}', name: 'page' }] }),
  'resources/read': ({ uri }) => ({ contents: [{ uri, text: 'Rule one.', _meta }] }),
  'prompts/list': () => ({ prompts: [{ name: 'review' }] }),
  'prompts/get'({ name, arguments: { threshold } = {} }) {
    if (name !== 'review') throw new Error(`no prompt ${name}`)
    return { messages: [{ role: 'user', content: text(`${readFileSync(flags.prompt, 'utf8')} ${threshold}`) }] }
  },
}

createInterface({ input: process.stdin }).on('close', () => process.exit()).on('line', async line => {
  const { id, method, params = {} } = JSON.parse(line)
  if (id === undefined) return
  if (!methods[method]) return write({ id, error: { code: -32601, message: `no method ${method}` } })
  try {
    write({ id, result: await methods[method](params) })
  } catch (error) {
    write({ id, error: { code: -32602, message: error.message } })
  }
})
