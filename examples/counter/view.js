// The counter's View, on the official SDK. It runs in any MCP Apps host.
import { App, applyDocumentTheme, applyHostStyleVariables } from '@modelcontextprotocol/ext-apps'

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id))

let count = 0

/** @param {Awaited<ReturnType<App['callServerTool']>>} result */
function show(result) {
  if (result.isError) return complain(result.content.map(block => (block.type === 'text' ? block.text : '')).join(' '))
  // After a reload, the saved count is newer than the result that the host replays.
  const saved = Number(app.getHostContext()?.viewState?.count ?? 0)
  count = Math.max(saved, /** @type {{ count: number }} */ (result.structuredContent).count)
  element('count').textContent = String(count)
  element('increment').removeAttribute('disabled')
  complain('')
}

async function increment() {
  show(await app.callServerTool({ name: 'increment_counter', arguments: { shown: count } }))
  if (app.getHostCapabilities()?.viewState) await app.setViewState({ count })
}

/** @param {unknown} problem */
function complain(problem) {
  element('problem').textContent = String(problem)
}

/** @param {import('@modelcontextprotocol/ext-apps').McpUiHostContext} [context] */
function matchHost(context) {
  if (context?.theme) applyDocumentTheme(context.theme)
  if (context?.styles?.variables) applyHostStyleVariables(context.styles.variables)
}

const app = new App({ name: 'Counter', version: '1.0.0' })

// Before connecting, since the result may follow the handshake at once.
app.addEventListener('toolresult', show)
app.addEventListener('hostcontextchanged', matchHost)
element('increment').addEventListener('click', () => increment().catch(complain))

await app.connect()
matchHost(app.getHostContext())
