// The official MCP conformance suite, with Porthole as the client. No scored scenario is expected to fail.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { run } from '../lib/commands.mjs'
import { projectPath } from '../lib/paths.mjs'

const SUITE = projectPath('node_modules/@modelcontextprotocol/conformance/dist/index.js')
const SCORED = { '2025-11-25': 18, '2026-07-28': 32 }

for (const [revision, scored] of Object.entries(SCORED)) {
  test(`all ${scored} scored client scenarios of ${revision} pass`, async () => {
    const args = [SUITE, 'client', '--command', 'node conformance-client.mjs', '--requirements', revision, '--timeout', '150000']
    const { code, stdout, stderr } = await run(process.execPath, args, { cwd: projectPath('tests/servers/support'), timeout: 240_000 })
    const [summary, notScored = ''] = stdout.split('SUITE SUMMARY').at(-1).split('Not scored for')
    const results = [...summary.matchAll(/ ([\w/-]+): (\d+) passed, (\d+) failed/g)]
    const counted = results.filter(([, scenario]) => !notScored.includes(` ${scenario} (`))
    const failed = counted.filter(([, , passed, failures]) => passed === '0' || failures !== '0').map(([line]) => line)
    assert.deepEqual({ code, failed, scenarios: counted.length }, { code: 0, failed: [], scenarios: scored }, `${failed.join('\n')}\n${stdout}\n${stderr.slice(-4000)}`)
  })
}
