// `model-call` in turns, call by call, so that a slow spell of the machine hits all alike:
// through Porthole, through the MCP client in the same dsh's own process, and through the peer in a second dsh.
import { startDsh } from '../lib/dsh.mjs'
import { call } from '../lib/model.mjs'
import { probeServer } from '../probe/config.mjs'
import { lower } from './support/figures.mjs'
import { modelCallsInTurns } from './support/model-calls.mjs'
import { round, unlessQuick } from './support/numbers.mjs'
import { installPeer } from './support/plugins.mjs'

export default async () => {
  const rows = [{ insert: [{ id: 'theirs', name: '@deepseek-ai/dsh-mcp-client', config: probeServer('theirs') }] }]
  await using dsh = await startDsh({ servers: [probeServer('ours')], rows, expect: ['ours', 'theirs'] })
  await using peer = process.argv.includes('--no-peer') ? null : await startDsh({ install: installPeer, servers: [probeServer()] })
  const ms = await modelCallsInTurns(unlessQuick(60), {
    builtIn: [dsh, call('theirs', 'plain')],
    plain: [dsh, call('ours', 'plain')],
    app: [dsh, call('ours', 'show')],
    // As many calls as the first dsh gets, so that V8 has optimised both alike.
    ...(peer && { peerWarmUp: [peer, call('probe', 'plain')], peerPlain: [peer, call('probe', 'plain')], peerApp: [peer, call('probe', 'show')] }),
  })
  const note = others => `dsh's built-in client ${round(ms.builtIn)}${peer ? `; peer ${round(others)}` : ''}`
  return [
    lower('call in turns, no View', ms.plain, 'ms', note(ms.peerPlain)),
    lower('call in turns, stored for a View', ms.app, 'ms', note(ms.peerApp)),
  ]
}
