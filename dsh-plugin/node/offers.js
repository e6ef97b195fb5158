// What the binary offers dsh's model: tools, prompt sections and resource servers, in named groups.
// Global groups outlive the binary, so that the model's tools do not flicker across a restart.
import { messageOf } from './peer.js'
import { toolDefiner } from './tools.js'

/** @import { Binary } from './binary.js' */
/**
 * @typedef {{json: string, withdraw?: () => unknown, refusal?: string}} Offer
 * @typedef {{set: string, group: string, session: string | null, offers: Map<string, Offer>}} Group
 */

/**
 * @param {any} ctx
 * @param {Binary} binary
 */
export function manageOffers(ctx, binary) {
  /** @type {Map<string, Group>} */
  const groups = new Map()
  const defineTool = toolDefiner(ctx, binary)

  /** @type {Record<string, (scope: any, entry: any, group: Group) => (() => unknown) | undefined>} */
  const register = {
    tool: (scope, entry, group) => scope.tools.register(defineTool(entry, group)),
    section: (scope, { name, order, text }) => scope.systemPrompt.section({ name, order, text, interpolate: false }),
    resources(scope, { name }) {
      /** @type {(request: object, exec: any) => Promise<unknown>} */
      const request = (fields, exec) =>
        binary.request('resources', { ...fields, server: name, session: exec.agent?.id }, exec.signal)
      return scope.get('mcpResources')?.register(name, { request })
    },
  }

  /**
   * Registers what is not registered yet. A cold session's offers wait for its agent.
   * @param {Group} group
   */
  function fill(group) {
    const scope = group.session ? ctx.get('agents')?.get(group.session)?.ctx : ctx
    if (!scope) return
    for (const offer of group.offers.values()) {
      if (offer.withdraw) continue
      try {
        const entry = JSON.parse(offer.json)
        offer.withdraw = register[entry.kind](scope, entry, group)
        offer.refusal = undefined
      } catch (error) {
        offer.refusal = messageOf(error)
      }
    }
  }

  /** @param {Offer} offer */
  function withdraw(offer) {
    const dispose = async () => offer.withdraw?.()
    dispose().catch(error => binary.report(`cannot withdraw a tool: ${messageOf(error)}`))
    offer.withdraw = undefined
  }

  /** @param {{set: string, group: string, session: string | null, entries: {kind: string, name: string}[]}} params */
  function offer({ entries, ...names }) {
    const key = JSON.stringify([names.set, names.group, names.session])
    const before = groups.get(key)?.offers ?? new Map()
    /** @type {Group} */
    const group = { ...names, offers: new Map() }
    // Registering a tool again would fail its waiting calls, so only what changed is touched.
    for (const entry of entries) {
      const id = `${entry.kind} ${entry.name}`
      const json = JSON.stringify(entry)
      group.offers.set(id, before.get(id)?.json === json ? before.get(id) : { json })
    }
    for (const [id, old] of before) if (group.offers.get(id) !== old) withdraw(old)
    if (entries.length) groups.set(key, group)
    else groups.delete(key)
    fill(group)
    return [...group.offers].filter(([, { refusal }]) => refusal).map(([name, { refusal }]) => ({ name, cause: refusal }))
  }

  let refilling = false
  function refillSoon() {
    if (refilling) return
    refilling = true
    setImmediate(() => {
      groups.forEach(fill)
      refilling = false
    })
  }

  /** @param {(group: Group) => unknown} chosen */
  function drop(chosen) {
    for (const group of groups.values()) if (chosen(group)) offer({ ...group, entries: [] })
  }

  // A name that another plugin held may have come free, or a service may have started.
  ctx.on('tools/change', refillSoon)
  ctx.inject(['mcpResources'], refillSoon)
  ctx.on('agent/created', (/** @type {any} */ { agent }) => {
    for (const group of groups.values()) if (group.session === agent.id) fill(group)
  })
  ctx.on('agent/disposed', (/** @type {any} */ { agent }) => {
    for (const group of groups.values()) if (group.session === agent.id) group.offers.forEach(withdraw)
  })
  binary.onExit.push(() => drop(group => group.session))
  ctx.effect(() => () => drop(() => true))

  return {
    methods: { offer },
    /** The groups that an earlier run of the binary left. */
    held: () => [...groups.values()].map(({ set, group }) => ({ set, group })),
  }
}
