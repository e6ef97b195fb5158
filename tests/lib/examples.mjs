// Config entries for the example servers: our counter, and the official ones from npm.
import { join } from 'node:path'
import { builtBinary, projectPath } from './paths.mjs'

export const counterServer = (serverName = 'counter') => ({ serverName, transport: 'stdio', command: builtBinary('porthole-counter'), args: [] })

/** `name` is the end of the package's name, such as "basic-vanillajs". */
export const exampleServer = (name, ...args) => ({
  serverName: name,
  transport: 'stdio',
  command: process.execPath,
  args: ['--import', join(import.meta.dirname, 'no-fetch.mjs'), projectPath(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), '--stdio', ...args],
})
