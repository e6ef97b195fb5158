// Fetches the wasm modules when they are first needed.

/** @type {(english: string, chinese: string) => string} */
// oxlint-disable-next-line no-unused-vars
const tr = (english, chinese) => (document.documentElement.lang.startsWith('zh') ? chinese : english)

/** @returns {Promise<{ url: string, token: string }>} */
// oxlint-disable-next-line no-unused-vars
async function boot() {
  const response = await fetch('api/porthole/boot', { method: 'POST' })
  const body = await response.json().catch(() => ({ error: `dsh answered ${response.status}` }))
  if (!response.ok) throw Object.assign(new Error(body.error), { final: [400, 401, 403].includes(response.status) })
  return body
}

/**
 * @typedef {object} LazyModule
 * @property {any} exports Set once it is loaded.
 * @property {Promise<unknown>} loaded Settles once it is loaded, and does not cause that.
 * @property {() => Promise<any>} load Loads it once. After a failure it tries again.
 */

/** @type {(connection: Connection, name: string, prepare?: (exports: any) => void) => LazyModule} */
// oxlint-disable-next-line no-unused-vars
function lazyModule(connection, name, prepare) {
  /** @type {Promise<any> | undefined} */
  let loading
  let failures = 0
  const loaded = Promise.withResolvers()
  async function fetchModule() {
    const base = `${await connection.url()}/assets/${name}/${name}`
    const wasm = WebAssembly.compileStreaming(fetch(`${base}_bg.wasm`))
    // A browser remembers a failed import for as long as the page lives.
    const [exports, compiled] = await Promise.all([import(`${base}.js${failures ? `?${failures}` : ''}`), wasm])
    await exports.default({ module_or_path: compiled })
    prepare?.(exports)
    loaded.resolve(exports)
    return (lazy.exports = exports)
  }
  /** @type {LazyModule} */
  const lazy = {
    exports: undefined,
    loaded: loaded.promise,
    load: () => (loading ??= fetchModule().catch(error => {
      loading = undefined
      failures++
      throw error
    })),
  }
  return lazy
}
