// The way of docs/migrating.md, from a stand-in for dsh-rice-on-a-stick with its row and kinds of field.
import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { openPage } from '../dsh/support.mjs'
import { dshPlugin, outputOf, porthole } from '../lib/commands.mjs'
import { installPorthole, startDsh } from '../lib/dsh.mjs'
import { scratch } from '../lib/paths.mjs'

const RICE = 'dsh-rice-on-a-stick'
const FILES = {
  'package.json': JSON.stringify({ name: RICE, version: '0.0.0', type: 'module', main: 'index.js', dsh: { bundle: { patch: './cordis.yml' } } }),
  'cordis.yml': `- insert: [{ id: ${RICE}, name: ${RICE} }]`,
  'index.js': `
    import Schema from '@deepseek-ai/schemastery'
    export const Config = Schema.object({
      resourceFirst: Schema.boolean(),
      authToken: Schema.string().role('secret').volatile(),
      allowedModels: Schema.array(Schema.string()).volatile(),
    })
    export function apply() {}`,
}

async function install(home) {
  const folder = scratch('rice')
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(folder, name), text)
  await outputOf(dshPlugin(['add', `file:${folder}`], { home }))
  await installPorthole(home)
}

test('the settings of a running dsh-rice-on-a-stick are imported, and the doctor says to remove it', async () => {
  const config = { resourceFirst: true, authToken: 'the-old-token', allowedModels: ['a/b'] }
  await using dsh = await startDsh({ install, rows: [{ id: RICE, config }] })
  await (await openPage(dsh)).request('settings/importService', {})
  assert.deepEqual(JSON.parse(readFileSync(join(dsh.home, 'porthole/settings.json'), 'utf8')).control, config)

  const { findings } = JSON.parse((await porthole(['doctor', '--json'], { home: dsh.home })).stdout)
  assert.deepEqual(findings.flatMap(({ fix }) => fix ?? []), [`dsh plugin --profile web remove ${RICE}`])
})
