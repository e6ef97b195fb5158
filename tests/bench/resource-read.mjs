// A View's resource read and its answer.
import { BY_RESOURCE_READ, roundTrips } from './support/round-trips.mjs'
import { withTimedDsh } from './support/timed.mjs'

export default plugin => withTimedDsh(plugin, dsh => roundTrips(dsh, 'resource read', BY_RESOURCE_READ))
