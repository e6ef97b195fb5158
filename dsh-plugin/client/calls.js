// Folds dsh's events into one chat node for each call that has an App. dsh wants these answers at once.

const NODE_KIND = 'porthole-app'
const META_KINDS = ['porthole/app', 'dsh/mcp-app']
/** A call this young is one that the user is watching arrive. */
const NEW_FOR_MS = 5000

/**
 * A call as the bridge takes it, but for its `key` and `session`.
 * @typedef {{ id: string, tool?: string, since: number, arguments: string, isNew: boolean, logged?: boolean, meta?: any, text?: string }} Call
 */

/**
 * The part of an event that is about one call.
 * @param {any} event
 * @returns {{ id: string, name?: string, delta?: string, whole?: string, result?: any, nested?: boolean } | undefined}
 */
function callPart({ type, data, surfaceOp }) {
  if (type === 'assistant/live-chunk' && data.chunk.type === 'tool-call-delta') {
    return { id: data.chunk.id, name: data.chunk.name, delta: data.chunk.argumentsDelta }
  }
  if (type === 'tool/call') return { id: data.callId, name: data.name, whole: data.arguments }
  if (type === 'tool/result' && surfaceOp === 'append') {
    return { id: data.message.source.callId, result: { content: data.message.content, meta: data.meta } }
  }
  if (type === 'tool/ptc-dispatch-start') return { id: data.subCallId, name: data.name, nested: true }
  if (type === 'tool/ptc-dispatch') return { id: data.subCallId, name: data.name, nested: true, result: data }
}

/** @type {(result: { meta?: any, content?: { text?: string }[] }) => Pick<Call, 'logged' | 'meta' | 'text'>} */
const loggedPart = ({ meta, content }) => ({
  logged: true,
  meta: META_KINDS.includes(meta?.kind) ? meta : undefined,
  text: content?.map(block => block.text ?? '').join('\n'),
})

/** @type {(call: Call | undefined, event: any) => Call} */
function foldCall(call, event) {
  const { id = '', name, delta = '', whole, result } = callPart(event) ?? {}
  call ??= { id: String(id), since: event.seq, arguments: '', isNew: Date.now() - event.time < NEW_FOR_MS }
  if (call.logged) return call
  return {
    ...call,
    tool: name || call.tool,
    arguments: whole ?? call.arguments + delta,
    ...(result && loggedPart(result)),
  }
}

/**
 * Registers the node, and registers it again when a tool that it has passed over turns out to have an App.
 * @type {(uiConversation: any, connection: Connection, bridge: LazyModule) => () => void}
 */
// oxlint-disable-next-line no-unused-vars
function registerCalls(uiConversation, connection, bridge) {
  /** @type {Set<string | undefined>} */
  const passedOver = new Set()
  const definition = {
    kind: NODE_KIND,
    target: 'chat',
    /** @param {any} event */
    match(event) {
      const part = callPart(event)
      // Models repeat their ids from turn to turn. Any event may be the first that is loaded, so all can start.
      return part ? { id: part.nested ? part.id : `${event.data.turn}:${event.data.step}:${part.id}`, role: 'start' } : null
    },
    start: (/** @type {any} */ _, /** @type {any} */ match) => foldCall(undefined, match.event),
    update: (/** @type {any} */ context, /** @type {any} */ match) => foldCall(context.state, match.event),
    publication: (/** @type {any} */ match) => (match.event.type === 'assistant/live-chunk' ? 'animation-frame' : 'immediate'),
    /** @param {any} context */
    buildViewNode({ key, id, state, start, current }) {
      const shown = current.get('chat')
      // dsh drops a step's streamed events before it logs the calls, and a node may not be withdrawn.
      if (!state) return shown ? { ...shown, visibility: 'hidden' } : null
      if (!shown && !state.meta && !connection.catalog.apps.includes(state.tool)) {
        passedOver.add(state.tool)
        return null
      }
      // Drawing a long chat takes dsh a while. A failure is shown once the node asks too.
      if (!shown) bridge.load().catch(() => {})
      const wasCutOff = !state.logged && start.location.turn?.status === 'closed'
      const data = wasCutOff ? { ...state, logged: true } : state
      const anchorSeq = start.event.seq + 0.01
      return { key, kind: NODE_KIND, id, target: 'chat', data, anchorSeq, location: start.location, visibility: 'visible', groupTree: 'turn' }
    },
  }
  let unregister = uiConversation.events.register(definition)
  const stop = connection.listen(method => {
    if (method !== 'catalog' || !connection.catalog.apps.some(tool => passedOver.has(tool))) return
    passedOver.clear()
    unregister()
    unregister = uiConversation.events.register(definition)
  })
  return () => {
    stop()
    unregister()
  }
}
