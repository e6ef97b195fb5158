// Runs first in every unsealed View. It does what must be in place before the View's own scripts.
{
  document.currentScript?.remove()
  /** @type {(method: string, params: object) => void} */
  const notify = (method, params) => parent.postMessage({ jsonrpc: '2.0', method, params }, location.origin)
  addEventListener('securitypolicyviolation', ({ blockedURI, effectiveDirective }) =>
    notify('porthole/blocked', { url: blockedURI, directive: effectiveDirective }))
  // After the View's own listeners, which may want the key for themselves.
  addEventListener('keydown', event => {
    if (event.key === 'Escape') setTimeout(() => event.defaultPrevented || notify('porthole/escape', {}))
  })

  /** @type {(entries: Map<string, string>, limit: number, changed: (key: string) => void) => object} */
  const emulate = (entries, limit, changed) => {
    /** @type {(key: string, value: string | undefined) => number} */
    const size = (key, value) => (value === undefined ? 0 : new TextEncoder().encode(key + value).length)
    let used = [...entries].reduce((sum, [key, value]) => sum + size(key, value), 0)
    /** @type {(key: string, value?: string) => void} */
    const put = (key, value) => {
      const next = used + size(key, value) - size(key, entries.get(key))
      if (next > limit) throw new DOMException(`storage may hold ${limit} bytes`, 'QuotaExceededError')
      used = next
      if (value === undefined) entries.delete(key)
      else entries.set(key, value)
      changed(key)
    }
    const methods = {
      get length() { return entries.size },
      key: (/** @type {number} */ index) => [...entries.keys()][index] ?? null,
      getItem: (/** @type {unknown} */ key) => entries.get(String(key)) ?? null,
      setItem: (/** @type {unknown} */ key, /** @type {unknown} */ value) => put(String(key), String(value)),
      removeItem: (/** @type {unknown} */ key) => put(String(key)),
      clear: () => entries.forEach((_, key) => put(key)),
    }
    return new Proxy(Object.create(methods), {
      get: (target, key) => (key in target ? target[key] : entries.get(String(key))),
      set: (_, key, value) => (put(String(key), String(value)), true),
      has: (target, key) => key in target || entries.has(String(key)),
      deleteProperty: (_, key) => (put(String(key)), true),
      ownKeys: () => [...entries.keys()],
      getOwnPropertyDescriptor: (_, key) =>
        entries.has(String(key)) ? { value: entries.get(String(key)), enumerable: true, configurable: true, writable: true } : undefined,
    })
  }

  // The proxy has this only where the browser gives the origin no storage.
  /** @type {{ entries: Map<string, string>, limit: number } | undefined} */
  const stored = Reflect.get(parent, 'portholeStorage')
  if (stored) {
    /** @type {Set<string>} */
    const unsaved = new Set()
    const save = () => {
      notify('porthole/storage', { changes: [...unsaved].map(key => [key, stored.entries.get(key) ?? null]) })
      unsaved.clear()
    }
    const local = emulate(stored.entries, stored.limit, key => {
      if (!unsaved.size) queueMicrotask(save)
      unsaved.add(key)
    })
    Object.defineProperty(window, 'localStorage', { value: local })
    Object.defineProperty(window, 'sessionStorage', { value: emulate(new Map(), stored.limit, () => {}) })
  }
}
