// One server written with the official TypeScript SDK, which serves both 2025-11-25 and 2026-07-28.
import { McpServer, inputRequired } from '@modelcontextprotocol/server'
import { z } from 'zod'

const text = value => ({ content: [{ type: 'text', text: value }] })
const requestedSchema = { type: 'object', properties: { name: { type: 'string' }, title: { type: 'string', default: 'Dr' } } }
let hasExtraTool = false

/** `notify` reaches the listeners of a server that is made anew for each request. */
export function sdkServer(notify) {
  const capabilities = { tools: { listChanged: true }, resources: { subscribe: true } }
  const server = new McpServer({ name: 'sdk', version: '1' }, { capabilities, instructions: 'Be brief.' })
  const addExtraTool = () => server.registerTool('extra', {}, () => text('extra'))
  if (hasExtraTool) addExtraTool()
  server.registerResource('note', 'note://one', {}, uri => ({ contents: [{ uri: uri.href, text: 'note' }] }))
  server.server.setRequestHandler('resources/subscribe', () => ({}))

  const region = z.string().meta({ 'x-mcp-header': 'Region' })
  server.registerTool('echo', { inputSchema: z.object({ region }) }, args => text(args.region))
  server.registerTool('greet', {}, ({ mcpReq }) => {
    const answer = mcpReq.inputResponses?.who
    if (!answer) return inputRequired({ inputRequests: { who: inputRequired.elicit({ message: 'Who?', requestedSchema }) } })
    return text(answer.action === 'accept' ? `${answer.content.title} ${answer.content.name}` : answer.action)
  })
  server.registerTool('grow', {}, () => {
    hasExtraTool = true
    addExtraTool()
    notify?.toolsChanged()
    return text('grown')
  })
  server.registerTool('touch', {}, async () => {
    await (notify ? notify.resourceUpdated('note://one') : server.server.sendResourceUpdated({ uri: 'note://one' }))
    return text('touched')
  })
  return server
}
