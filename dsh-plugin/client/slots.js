// The React components that dsh demands. Each is an empty element that it lends to a wasm module.

const TAB_KIND = 'porthole'

/** @type {(call: Call & { key: string }, title: string) => string} */
// oxlint-disable-next-line no-unused-vars
const tabAddress = (call, title) => `dsh-resource://${TAB_KIND}/${[call.key, title, call.meta?.ref ?? ''].map(encodeURIComponent).join('/')}`

/** @type {(address: string) => string[]} */
const tabParts = address => address.split('/').slice(3).map(decodeURIComponent)

/** @type {(React: any, connection: Connection, bridge: LazyModule, panel: LazyModule) => Record<string, Function>} */
// oxlint-disable-next-line no-unused-vars
function createComponents(React, connection, bridge, panel) {
  const { createElement: h, useEffect, useLayoutEffect, useRef, useState } = React

  /**
   * Lends its element for as long as it is mounted, and again when `update` changes.
   * Until the module is there it shows nothing, or `text` and why the module cannot be had.
   * @param {{ module: LazyModule, lend: (exports: any, slot: Element) => void | (() => void), update?: unknown, text?: string, style?: object }} props
   */
  function Slot({ module, lend, update, text, style }) {
    const slot = useRef(null)
    const [{ exports, error }, setState] = useState({ exports: module.exports })
    const load = () => void module.load().then(exports => setState({ exports }), error => setState({ error }))
    useLayoutEffect(() => (exports ? undefined : load()), [])
    useEffect(() => error && connection.listen(method => method === 'connected' && load()), [error])
    useLayoutEffect(() => exports && lend(exports, slot.current), [exports, update])
    // This runs while the element is still in the document, so the bridge can move a live View out.
    useLayoutEffect(() => {
      const element = slot.current
      return () => bridge.exports?.release(element)
    }, [exports])
    if (!error) return h('div', { key: 'slot', ref: slot, style })
    const box = { padding: '8px 12px', border: '1px solid var(--dsw-alias-border-l2)', borderRadius: 12, fontSize: 13, whiteSpace: 'pre-wrap' }
    return h('div', { role: 'status', style: box },
      text && h('p', null, text),
      h('p', null, tr('Porthole cannot show this: ', 'Porthole 无法显示此内容：'), error.message),
      h('button', { onClick: load }, tr('Retry', '重试')))
  }

  /** @type {(props: { sessionId: string, node: { id: string, data: Call } }) => unknown} */
  function AppNode({ sessionId: session, node: { id, data } }) {
    const key = `${session}:${id}`
    return h(Slot, {
      key, module: bridge, update: data, text: data.text,
      lend: (/** @type {any} */ exports, /** @type {Element} */ slot) => exports.show(slot, { ...data, key, session }),
    })
  }

  /** @type {(props: { sessionId: string, callId: string, toolName: string, block: any }) => unknown} */
  function AppRow({ sessionId, callId, toolName, block }) {
    const data = React.useMemo(() => ({ id: callId, tool: toolName, since: block.seq, ...loggedPart(block) }), [block])
    if (!data.meta) return h('div', { style: { fontSize: 13, whiteSpace: 'pre-wrap' } }, [toolName, data.text].join('\n'))
    return h(AppNode, { sessionId, node: { id: `${block.seq}:${callId}`, data } })
  }

  /** @type {(props: { sessionId: string, useTabInfo: () => any }) => unknown} */
  function AppTab({ sessionId: session, useTabInfo }) {
    const { navigation, actions } = useTabInfo().tab
    const [key, , ref] = tabParts(navigation.address)
    const call = { key, session, ...(ref && { logged: true, meta: { kind: META_KINDS[0], ref } }) }
    return h(Slot, {
      key, module: bridge, style: { height: '100%' },
      lend: (/** @type {any} */ exports, /** @type {Element} */ slot) => exports.dock(slot, call, () => actions.close()),
    })
  }

  /** @type {(props: { sessionId: string }) => unknown} */
  function AppMenu({ sessionId }) {
    const [isLoaded, setLoaded] = useState(false)
    useEffect(() => void bridge.loaded.then(() => setLoaded(true)), [])
    return isLoaded && h(Slot, {
      key: sessionId, module: bridge,
      lend: (/** @type {any} */ exports, /** @type {Element} */ slot) => exports.menu(slot, sessionId),
    })
  }

  /** @type {(page: string) => () => unknown} */
  const settingsPage = page => () => h(Slot, {
    module: panel,
    lend(/** @type {any} */ exports, /** @type {Element} */ slot) {
      const mounted = exports.mount(slot, connection, page)
      return () => mounted.free()
    },
  })

  return { AppNode, AppRow, AppTab, AppMenu, AppsSettings: settingsPage('apps'), ServiceSettings: settingsPage('service') }
}
