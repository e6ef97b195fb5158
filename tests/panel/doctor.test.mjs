// `porthole doctor`, on a home that the real installer has made.
import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { test } from 'node:test'
import { outputOf, porthole } from '../lib/commands.mjs'
import { scratch } from '../lib/paths.mjs'
import { freePort, listen } from '../lib/ports.mjs'
import { settingsPath } from './settings-page.mjs'

function writeRow(home, lines) {
  mkdirSync(join(home, 'profiles/web'), { recursive: true })
  writeFileSync(join(home, 'profiles/web/cordis.patch.yml'), ['- id: mcp-apps', '  config:', ...lines.map(line => `    ${line}`)].join('\n'))
}

async function doctor(home) {
  const { code, stdout } = await porthole(['doctor', '--json'], { home })
  const faults = JSON.parse(stdout).findings.filter(({ level }) => level !== 'ok')
  return { code, faults, rules: faults.map(({ rule }) => rule) }
}

test('without the plugin it names the command that installs it, speaks of no port, and writes nothing', async () => {
  const home = scratch('home')
  const { code, faults } = await doctor(home)
  assert.doesNotMatch((await porthole(['doctor'], { home })).stdout, /control server/)
  assert.deepEqual([code, faults.map(({ fix }) => fix)], [1, ['porthole install --profile web']])
  assert.ok(!existsSync(join(home, 'porthole')))
})

test('a sound installation passes, and each kind of damage is found', async t => {
  const home = scratch('home')
  await outputOf(porthole(['install'], { home }))
  writeRow(home, [`control: { port: ${await freePort()} }`, 'servers: [{ serverName: a, command: node }]'])
  assert.deepEqual(await doctor(home), { code: 0, faults: [], rules: [] })

  const busy = createServer()
  t.after(() => busy.close())
  writeRow(home, [`control: { port: ${await listen(busy)} }`, 'servers:', '- { serverName: a, command: no-such-program }', '- serverName: a b'])
  writeFileSync(settingsPath(home), '{ "version": 99 }')
  writeFileSync(join(home, 'porthole/store.sqlite'), 'this is no database')
  rmSync(join(home, 'profiles/web/node_modules/dsh-porthole/bin'), { recursive: true })
  const { code, rules, faults } = await doctor(home)
  assert.deepEqual([code, rules], [1, ['plugin', 'config', 'settings', 'store', 'server', 'control']])
  assert.match(faults[1].subject, /cordis\.patch\.yml:6$/)
  assert.match(faults[2].message, /from a newer Porthole/)
  assert.equal(readFileSync(join(home, 'porthole/store.sqlite'), 'utf8'), 'this is no database')
})
