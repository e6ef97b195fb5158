// Views on the official SDK, and one in the style of the specification's own example.
import { buildSync } from 'esbuild'
import { projectPath } from '../../lib/paths.mjs'
import { recordedView } from './protocol.mjs'

const htmlFlag = script => recordedView(`<!doctype html><meta charset="utf-8"><p>a View</p><script>${script}</script>`)

/** `window.app` is the SDK's App, and `window.seen` what its handlers got. `setup` runs before it connects. */
export function sdkView(name, setup = '') {
  const contents = `
    import { App } from '${name}/app-with-deps'
    const app = new App({ name: 'sdk', version: '1' }, { tools: { listChanged: true } })
    const seen = window.seen = { sdk: '${name}', errors: [] }
    app.onerror = error => seen.errors.push(String(error))
    app.ontoolinput = input => (seen.input = input)
    app.ontoolresult = result => (seen.result = result)
    app.registerTool('first', { description: 'There from the start' }, async () => ({ content: [{ type: 'text', text: 'from the View' }] }))
    ${setup}
    window.app = app
    app.connect()`
  return htmlFlag(buildSync({ stdin: { contents, resolveDir: projectPath() }, bundle: true, write: false }).outputFiles[0].text)
}

/** The part of `document.modelContext` that the SDK reads, with one tool. Browsers do not have it yet. */
export const WEB_MCP = `
  document.modelContext = Object.assign(new EventTarget(), {
    getTools: async () => [{ name: 'add', description: 'Adds', inputSchema: { type: 'object' } }],
    executeTool: async (_, input) => {
      const { a, b } = typeof input === 'string' ? JSON.parse(input) : input
      return JSON.stringify({ sum: a + b })
    },
  })`

/** It opens with plain MCP's `initialize`, and completes the handshake only when `confirm` is called. */
export const handWrittenView = () => htmlFlag(`
  window.post = message => parent.postMessage({ jsonrpc: '2.0', ...message }, '*')
  window.confirm = () => post({ method: 'notifications/initialized' })
  window.isHandWritten = true
  post({ id: 1, method: 'initialize', params: { capabilities: {}, clientInfo: { name: 'by hand', version: '1' }, protocolVersion: '2099-01-01' } })`)
