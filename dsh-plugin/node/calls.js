// Lets the binary call dsh. Services are looked up per call, so a missing one costs that call alone.

/** @import { Exchange, Methods } from './peer.js' */

/**
 * @param {any} ctx
 * @returns {Methods}
 */
export function callMethods(ctx) {
  /** @type {any} */
  let gatewayPeer

  /**
   * @param {object} request
   * @param {AbortSignal} signal
   */
  function asOwner(request, signal) {
    const options = { principal: { kind: 'owner' }, interactions: 'none' }
    if (!gatewayPeer || gatewayPeer.signal.aborted) gatewayPeer = ctx.get('connection')?.createPeer(options)
    // A profile without the Web UI has no `connection`. The gateway asks only who calls, and whether they still live.
    return { ...request, signal, peer: gatewayPeer ?? { ...options, id: 'porthole', ctx, signal } }
  }

  return {
    invoke: async (request, { signal }) => (await service(ctx, 'typertGateway')).invoke(asOwner(request, signal)),
    stream: async (request, exchange) =>
      forward(await (await service(ctx, 'typertGateway')).stream(asOwner(request, exchange.signal)), exchange),

    async call({ session, path, args, unless }, exchange) {
      const names = path.split('.')
      let owner
      let value = session ? await agent(ctx, session) : await service(ctx, names.shift())
      for (const name of names) {
        owner = value
        value = owner?.[name]
        if (value === undefined) throw failure('porthole/missing', `this dsh has no ${path}`)
      }
      if (typeof value !== 'function') return value
      const values = await argument(ctx, { list: args }, exchange.signal)
      // Nothing is awaited between this check and the call.
      if (unless && hasLogged(ctx, unless)) throw failure('porthole/outdated', 'the session has moved on')
      const result = await value.apply(owner, values)
      return result?.[Symbol.asyncIterator] ? forward(result, exchange) : result
    },

    booted: () => booted(ctx),
  }
}

/**
 * The binary is up before dsh has started all its plugins, so a service may be yet to come.
 * @param {any} ctx
 * @param {string} name
 */
export async function service(ctx, name) {
  if (!ctx.get(name)) await Promise.race([booted(ctx), appearance(ctx, name)])
  const found = ctx.get(name)
  if (!found) throw failure('porthole/missing', `this dsh profile has no ${name} service`)
  return found
}

/** @type {WeakMap<object, Map<string, Promise<void>>>} */
const appearances = new WeakMap()

/**
 * @param {any} ctx
 * @param {string} name
 */
function appearance(ctx, name) {
  const known = appearances.get(ctx) ?? new Map()
  appearances.set(ctx, known)
  if (!known.has(name)) known.set(name, new Promise(resolve => ctx.inject([name], () => resolve(undefined))))
  return known.get(name)
}

/** @param {any} ctx */
async function booted(ctx) {
  await ctx.get('loader')?.await()
}

/**
 * The session's agent, woken if it is cold.
 * @param {any} ctx
 * @param {string} session
 */
async function agent(ctx, session) {
  const live = ctx.get('agents')?.get(session)
  if (live) return live
  const found = await (await service(ctx, 'sessionController')).resolveAgent(session)
  if (found.error) throw found.error
  return found.agent
}

/**
 * Every argument is tagged, so that no data can pass for a reference.
 * @param {any} ctx
 * @param {any} tagged
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
async function argument(ctx, tagged, signal) {
  if (tagged === 'signal') return signal
  if ('agent' in tagged) return agent(ctx, tagged.agent)
  if ('session' in tagged) return (await agent(ctx, tagged.session)).session
  if ('base64' in tagged) return Buffer.from(tagged.base64, 'base64')
  if ('list' in tagged) return Promise.all(tagged.list.map((/** @type {any} */ item) => argument(ctx, item, signal)))
  if ('fields' in tagged) {
    /** @type {Record<string, unknown>} */
    const fields = {}
    for (const [name, field] of tagged.fields) fields[name] = await argument(ctx, field, signal)
    return fields
  }
  return tagged.json
}

/**
 * @param {AsyncIterable<unknown>} items
 * @param {Exchange} exchange
 */
async function forward(items, { emit, signal }) {
  for await (const item of items) {
    if (signal.aborted) break
    emit(item)
  }
}

/**
 * @param {any} ctx
 * @param {{session: string, from: number, types: string[]}} events
 */
function hasLogged(ctx, { session, from, types }) {
  const logged = ctx.get('sessions').get(session)?.snapshotEvents(from) ?? []
  return logged.some((/** @type {any} */ event) => types.includes(event.type))
}

/**
 * @param {string} code
 * @param {string} message
 */
function failure(code, message) {
  return Object.assign(new Error(message), { code })
}
