// ./dev demo: Porthole in a scratch dsh, with the counter and a saved device capture.
import { startDsh } from '../lib/dsh.mjs'
import { counterServer } from '../lib/examples.mjs'
import { PORTHOLE, projectPath } from '../lib/paths.mjs'
import { poll } from '../lib/wait.mjs'
import { standIn } from './stand-in.mjs'

const observeServer = {
  serverName: 'observe',
  transport: 'stdio',
  command: PORTHOLE,
  args: ['observe', '--from', projectPath('examples/observe/capture.xml'), '--screenshot', projectPath('examples/observe/screen.png')],
}
const online = Boolean(process.env.DEEPSEEK_API_KEY)

console.error('dev: installing the plugin into a scratch dsh, and starting it')
const dsh = await startDsh({ servers: [counterServer(), observeServer], expect: [], online, script: { answer: standIn, title: 'Porthole demo' } })
await dsh.request('workspace/create', { path: dsh.workspace })

console.log(`
Open ${dsh.loginUrl}
and ask: "show the counter", or "observe the screen".

${online ? 'The model is the real one, with your DEEPSEEK_API_KEY.' : 'A scripted stand-in answers. Set DEEPSEEK_API_KEY for the real model.'}
To drive this dsh from an MCP client: DSH_HOME=${dsh.home} ${PORTHOLE} connect claude-code
Ctrl-C ends the demo, and deletes its chats and its workspace.`)

await poll(() => !dsh.isUp(), { timeout: Infinity, every: 500 })
console.error(`dsh has exited: ${dsh.complaints()}`)
process.exit(1)
