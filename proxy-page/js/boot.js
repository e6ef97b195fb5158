// Runs in the proxy, after wasm-bindgen's glue. It says that the proxy is ready, and starts the wasm that the bridge sends.
addEventListener('message', function start({ source, data }) {
  // The bridge listens on the guard, but runs in the page above it. `frame-ancestors` vouches for both.
  if (source !== parent.parent || !(data instanceof ArrayBuffer)) return
  removeEventListener('message', start)
  // @ts-expect-error The glue defines it.
  // oxlint-disable-next-line no-undef
  wasm_bindgen.initSync({ module: data })
})
{
  let storage = false
  try {
    storage = Boolean(localStorage)
  } catch {}
  parent.postMessage({ jsonrpc: '2.0', method: 'ui/notifications/sandbox-proxy-ready', params: { storage } }, '*')
}
