// A profile with no Web UI, whose only turn starts as soon as dsh does.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { outputOf, porthole, run } from '../lib/commands.mjs'
import { overlay } from '../lib/dsh.mjs'
import { call, startModel } from '../lib/model.mjs'
import { findTool, scratch } from '../lib/paths.mjs'
import { freePort } from '../lib/ports.mjs'
import { shared } from '../lib/stage.mjs'
import { probeServer } from '../probe/config.mjs'

test("a headless run uses a server's tool, and ends", async () => {
  const [home, cwd, model] = [scratch('home'), scratch('workspace'), shared(await startModel())]
  await outputOf(porthole(['install', '--profile', 'headless'], { home }))
  const server = { ...probeServer('probe'), env: { NAMED: '${env:NAMED_TOKEN}' } }
  const row = { id: 'mcp-apps', config: { servers: [server], control: { port: await freePort() } } }
  writeFileSync(join(home, 'profiles/headless/cordis.patch.yml'), JSON.stringify([row]))
  const env = { HOME: cwd, NAMED_TOKEN: 'named-secret', DEEPSEEK_API_KEY: 'dummy', DEEPSEEK_BASE_URL: model.url, DEEPSEEK_SEARCH_BASE_URL: model.url }
  const args = ['--profile', 'headless', ...overlay('offline'), call('probe', 'show', { env: 'NAMED' })]
  const stdout = await outputOf(run(findTool('dsh'), args, { home, cwd, env }))
  assert.equal(model.lastToolResult().text, 'named-secret')
  assert.equal(stdout.trim(), model.lastAnswer)
})
