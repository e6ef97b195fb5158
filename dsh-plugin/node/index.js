// The plugin's Node half. It runs the porthole binary and forwards between it and dsh; the binary decides.
import { Binary } from './binary.js'
import { callMethods } from './calls.js'
import { eventMethods } from './events.js'
import { logMethods } from './log.js'
import { manageOffers } from './offers.js'
import { messageOf } from './peer.js'
import { profileMethods } from './profile.js'
import { stepMethods } from './steps.js'

export const name = 'dsh-porthole'
export const inject = ['systemPrompt', 'tools']

/**
 * Returns at once: dsh's start waits for every plugin's `apply`.
 * @param {any} ctx
 * @param {unknown} row
 */
export function apply(ctx, row) {
  const binary = new Binary()
  const offers = manageOffers(ctx, binary)
  Object.assign(
    binary.methods,
    callMethods(ctx),
    eventMethods(ctx, binary),
    logMethods(ctx),
    offers.methods,
    profileMethods(ctx),
    stepMethods(ctx, binary),
  )
  const home = ctx.get('dshHomePath')?.() ?? process.env.DSH_HOME
  const profile = ctx.get('profileContext')?.name ?? 'dsh'
  ctx.effect(() => binary.start(home, () => ({ row: row ?? null, profile, held: offers.held() })))

  // Routes of `connection` are behind dsh's login. A profile without the Web UI has none.
  ctx.inject(['connection'], (/** @type {any} */ { connection }) => {
    connection.fetch.register({
      path: '/api/porthole/boot',
      methods: ['POST'],
      requestBody: 'buffered',
      fetch: (/** @type {Request} */ request) => boot(binary, request),
    })
  })
}

/**
 * Tells a logged-in page where Porthole's API is.
 * @param {Binary} binary
 * @param {Request} request
 */
async function boot(binary, { headers, signal }) {
  const { status, body } = await binary
    .request('boot', { origin: headers.get('origin') ?? '' }, signal)
    .catch(error => ({ status: 503, body: { error: messageOf(error) } }))
  return Response.json(body, { status, headers: { 'cache-control': 'no-store' } })
}
