// A View's tool call and its answer, against a stdio server that answers at once.
import { BY_TOOL_CALL, roundTrips } from './support/round-trips.mjs'
import { withTimedDsh } from './support/timed.mjs'

export const compared = true

export default plugin => withTimedDsh(plugin, dsh => roundTrips(dsh, 'View round trip', BY_TOOL_CALL))
