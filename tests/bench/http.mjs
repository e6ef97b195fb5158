// A View's tool call and its answer, against a Streamable HTTP server on loopback.
import { startHttpProbe } from '../probe/config.mjs'
import { BY_TOOL_CALL, roundTrips } from './support/round-trips.mjs'
import { withTimedDsh } from './support/timed.mjs'

export const compared = true

export default async function http(plugin) {
  using server = await startHttpProbe()
  return await withTimedDsh(plugin, dsh => roundTrips(dsh, 'round trip over HTTP', BY_TOOL_CALL), { servers: [server.entry] })
}
