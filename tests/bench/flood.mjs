// What the MCP client adds to a call, and what another server's flood adds to that.
import { connect } from '../lib/stdio-client.mjs'
import { drive, scripted } from '../servers/support/driver.mjs'
import { lower } from './support/figures.mjs'

const CALLS = 2000
const FLOODS = {
  'stray output': { flood: `${'noise '.repeat(20)}\n` },
  'one endless line': { flood: 'no line break ' },
  notifications: { flood: '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n' },
}

async function medianMs(call, calls = CALLS) {
  const times = []
  for (let index = 0; index < 2 * calls; index++) {
    const start = performance.now()
    await call()
    times.push(performance.now() - start)
  }
  // The first half warms up.
  return times.slice(calls).sort((a, b) => a - b)[calls / 2]
}

export default async function flood() {
  const figures = []
  const direct = await connect(scripted('good'))
  await using client = drive({ servers: [scripted('good'), scripted('bad')] })
  for (const [name, args, calls] of [['small call', {}, CALLS], ['200 KB result', { bytes: 200_000 }, CALLS / 10]]) {
    const floor = await medianMs(() => direct.request('tools/call', { name: 'do', arguments: args }), calls)
    const through = await medianMs(() => client.call('good', 'do', args), calls)
    figures.push(lower(`${name} through the client alone, p50`, through, 'ms', `${floor.toFixed(3)} ms with no Porthole between`))
  }
  direct.close()
  for (const [name, args] of Object.entries(FLOODS)) {
    await client.call('bad', 'do')
    const quiet = await medianMs(() => client.call('good', 'do'))
    client.call('bad', 'do', args).catch(() => {})
    const flooded = await medianMs(() => client.call('good', 'do'))
    figures.push(lower(`small call beside a flood of ${name}, p50`, flooded, 'ms', `${(flooded / quiet).toFixed(2)}x the quiet time`))
    await client.send({ op: 'restart', server: 'bad' })
  }
  return figures
}
