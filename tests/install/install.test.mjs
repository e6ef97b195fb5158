// `porthole install` and `porthole uninstall`, against the real dsh.
import assert from 'node:assert/strict'
import { appendFileSync, existsSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { Script } from 'node:vm'
import { dshPlugin, outputOf, porthole, run } from '../lib/commands.mjs'
import { scratch } from '../lib/paths.mjs'

const profile = (home, ...parts) => join(home, 'profiles/web', ...parts)
const installed = (home, ...parts) => profile(home, 'node_modules/dsh-porthole', ...parts)
const readJson = path => JSON.parse(readFileSync(path, 'utf8'))
const bundles = home => readJson(profile(home, 'package.json')).dsh.profile.bundles
const packages = home => readdirSync(join(home, 'porthole/packages/web'))

async function homeWithPorthole(prefix = 'home') {
  const home = scratch(prefix)
  await outputOf(porthole(['install'], { home }))
  return home
}

async function assertFails(running, message) {
  const { code, stderr } = await running
  assert.notEqual(code, 0)
  assert.match(stderr, message)
}

test('the written package has a binary of its version, one script for the page, and nothing to install', async () => {
  const folder = join(scratch(), 'new')
  await outputOf(porthole(['install', '--write-to', folder]))
  const manifest = readJson(join(folder, 'package.json'))
  assert.equal(await outputOf(run(join(folder, 'bin/porthole'), ['--version'])), `porthole ${manifest.version}\n`)
  assert.deepEqual([manifest.os, manifest.cpu], [[process.platform], [process.arch]])
  assert.deepEqual([manifest.scripts, manifest.dependencies], [undefined, undefined])
  for (const file of Object.values(manifest.exports)) assert.ok(existsSync(join(folder, file)), file)
  assert.doesNotThrow(() => new Script(readFileSync(join(folder, 'client.js'), 'utf8')))
})

test('a folder that has files is not written to', async () => {
  const folder = scratch()
  writeFileSync(join(folder, 'package.json'), 'mine')
  await assertFails(porthole(['install', '--write-to', folder]), /is not empty/)
  assert.equal(readFileSync(join(folder, 'package.json'), 'utf8'), 'mine')
})

test('installing again replaces the files and keeps the configuration, in a home with an awkward name', async () => {
  const home = await homeWithPorthole('my home 家 $x')
  const row = '- {id: mcp-apps, config: {servers: []}}\n'
  writeFileSync(profile(home, 'cordis.patch.yml'), row)
  appendFileSync(installed(home, 'client.js'), '// of an older version')

  await outputOf(porthole(['install'], { home }))
  assert.doesNotMatch(readFileSync(installed(home, 'client.js'), 'utf8'), /of an older version/)
  assert.deepEqual(bundles(home).filter(name => name === 'dsh-porthole'), ['dsh-porthole'])
  assert.equal(readFileSync(profile(home, 'cordis.patch.yml'), 'utf8'), row)
  assert.equal(packages(home).length, 1)
})

test('without dsh, the error says so and the earlier install stays', async () => {
  const home = await homeWithPorthole()
  const before = packages(home)
  await assertFails(porthole(['install', '--dsh', join(home, 'no-dsh')], { home }), /cannot run .*no-dsh.*--dsh/)
  assert.deepEqual(packages(home), before)
})

test('a profile name that is a path is refused', async () => {
  for (const name of ['..', '../other', 'web/', '']) await assertFails(porthole(['uninstall', '--profile', name]), /one folder name/)
})

test('the replaced plugin has to go first, by the command that the error gives', async () => {
  const [home, rival] = [scratch('home'), scratch('rival')]
  writeFileSync(join(rival, 'package.json'), JSON.stringify({ name: '@creative-dswork/dsh-uni-editor', version: '0.0.0' }))
  await outputOf(dshPlugin(['add', `file:${rival}`], { home }))
  const { code, stderr } = await porthole(['install'], { home })
  assert.equal(code, 1)
  await outputOf(dshPlugin(stderr.match(/dsh plugin --profile web (.*)/)[1].split(' '), { home }))
  await outputOf(porthole(['install'], { home }))
})

test('uninstall keeps the data unless asked, and purges nothing that another profile uses', async () => {
  const home = await homeWithPorthole()
  const data = join(home, 'porthole/kept')
  writeFileSync(data, '')
  await outputOf(porthole(['uninstall'], { home }))
  assert.ok(!bundles(home).includes('dsh-porthole'))
  assert.deepEqual([existsSync(installed(home)), existsSync(data)], [false, true])

  mkdirSync(join(home, 'profiles/unrelated'))
  await outputOf(porthole(['install', '--profile', 'other'], { home }))
  await assertFails(porthole(['uninstall', '--purge'], { home }), /"other" uses the same data/)
  assert.ok(existsSync(data))
  await outputOf(porthole(['uninstall', '--profile', 'other', '--purge'], { home }))
  assert.ok(!existsSync(join(home, 'porthole')))
})
