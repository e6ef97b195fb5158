// ./dev bench. Each file in tests/bench is a benchmark, whose default export gives a list of figures.
// One that exports `compared` is also run with the peer: its argument installs the plugin to measure.
import { readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { availableParallelism, cpus } from 'node:os'
import { parseArgs } from 'node:util'
import { PORTHOLE, outPath, projectPath } from '../../lib/paths.mjs'
import { PEER, installPeer, installPorthole } from './plugins.mjs'
import { rowsOf, table } from './report.mjs'

const fileOf = name => projectPath('tests/bench', `${name}.mjs`)
const known = readdirSync(projectPath('tests/bench')).filter(file => /(?<!\.test)\.mjs$/.test(file)).map(file => file.slice(0, -4))
const purposeOf = name => readFileSync(fileOf(name), 'utf8').match(/^\/\/ (.*)/)?.[1] ?? ''

const USAGE = `usage: ./dev bench [NAME...] [--runs N] [--no-peer] [--quick]
  --runs N   give the median and range of N runs (3)
  --no-peer  leave out ${PEER}
  --quick    one run with few samples, to see that a benchmark works
PORTHOLE_BIN names a binary to measure in place of a release build. With no name, all of these run:
${known.map(name => `  ${name.padEnd(16)}${purposeOf(name)}`).join('\n')}`

function readCommandLine() {
  try {
    const flag = { type: 'boolean' }
    const { values, positionals } = parseArgs({ allowPositionals: true, options: { runs: { type: 'string' }, 'no-peer': flag, quick: flag, help: flag } })
    const runs = Number(values.runs ?? (values.quick ? 1 : 3))
    if (!Number.isInteger(runs) || runs < 1) throw new Error('--runs takes a whole number above 0')
    const unknown = positionals.find(name => !known.includes(name))
    if (unknown) throw new Error(`there is no benchmark "${unknown}"`)
    return { names: positionals.length ? positionals : known, runs, withPeer: !values['no-peer'], help: values.help }
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`)
    process.exit(2)
  }
}

/** A run that fails gives no figures, says why, and makes the exit code 1. */
async function attempt(label, measure) {
  console.error(`measuring ${label}`)
  try {
    const figures = await measure()
    const invalid = figures.find(figure => !Number.isFinite(figure.value))
    if (invalid) throw new Error(`"${invalid.name}" is ${invalid.value}`)
    return figures
  } catch (error) {
    console.log(`FAILED ${label}: ${error.stack}`)
    process.exitCode = 1
    return []
  }
}

const { names, runs, withPeer, help } = readCommandLine()
if (help) {
  console.log(USAGE)
  process.exit()
}
const setting = `${PORTHOLE}, ${availableParallelism()} cores of ${cpus()[0].model}, ${runs} run(s)`
console.log(setting)
for (const name of names) {
  const { default: measure, compared } = await import(fileOf(name))
  const [ours, peer] = [[], []]
  // In turns, so that a slow spell of the machine hits both.
  for (let run = 1; run <= runs; run++) {
    ours.push(await attempt(`${name}, run ${run}`, () => measure(installPorthole)))
    if (compared && withPeer) peer.push(await attempt(`${name} of the peer, run ${run}`, () => measure(installPeer)))
  }
  const rows = rowsOf(ours, peer)
  if (rows.length) console.log(`\n${table(rows)}\n`)
  writeFileSync(outPath(`bench-${name}.json`), JSON.stringify({ setting, rows }, null, 2))
}
// A failed benchmark may have left something running.
process.exit()
