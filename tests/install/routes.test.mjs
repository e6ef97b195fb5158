// Each way to install ends with an App on screen and a control client connected.
import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { dshPlugin, outputOf, porthole, run } from '../lib/commands.mjs'
import { scratch } from '../lib/paths.mjs'
import { openStage } from '../lib/stage.mjs'
import { until } from '../lib/wait.mjs'

const installed = (home, path) => join(home, 'profiles/web/node_modules/dsh-porthole', path)

async function assertWorks(install) {
  const { dsh, show } = await openStage({ install })
  assert.equal(await (await show('installed')).locator('#result').textContent(), 'done installed')

  const token = (await outputOf(run(installed(dsh.home, 'bin/porthole'), ['token'], { home: dsh.home }))).trim()
  const url = new URL(`http://127.0.0.1:${dsh.controlPort}/mcp`)
  await until('the control server', () => fetch(url).catch(() => {}))
  const client = new Client({ name: 'routes', version: '1' })
  await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers: { authorization: `Bearer ${token}` } } }))
  const { content } = await client.callTool({ name: 'session_list', arguments: {} }).finally(() => client.close())
  assert.match(content[0].text, /"main"/)

  await assert.rejects(outputOf(porthole(['uninstall', '--purge'], { home: dsh.home })), /a running dsh uses the data/)
}

test('porthole install', () => assertWorks(home => outputOf(porthole(['install'], { home }))))

test('dsh plugin add of the tarball, and then of a later version at the same path', () => assertWorks(async home => {
  const folder = scratch('download')
  await outputOf(porthole(['install', '--write-to', join(folder, 'package')]))
  async function addTarball() {
    await outputOf(run('tar', ['--use-compress-program=gzip -1', '-cf', 'dsh-porthole.tgz', 'package'], { cwd: folder }))
    await outputOf(dshPlugin(['add', join(folder, 'dsh-porthole.tgz')], { home, env: { npm_config_store_dir: join(folder, 'store') } }))
  }
  await addTarball()
  const manifest = join(folder, 'package/package.json')
  writeFileSync(manifest, JSON.stringify({ ...JSON.parse(readFileSync(manifest)), version: '99.0.0' }))
  await addTarball()
  assert.equal(JSON.parse(readFileSync(installed(home, 'package.json'))).version, '99.0.0')
}))
