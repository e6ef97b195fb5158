// Loads the two wasm modules of the page of `porthole open`, and hands them the connection.
export {}

/** @param {string} name */
async function load(name) {
  const module = await import(`/assets/${name}/${name}.js`)
  await module.default()
  return module
}

const token = new URLSearchParams(location.hash.slice(1)).get('token') ?? ''
const connection = connect(async () => ({ url: location.origin, token }))
const [panel, bridge] = await Promise.all([load('panel'), load('bridge')])
panel.workbench(document.getElementById('page'), connection, bridge)
// A new run has a new token, and a browser does not load a page again for a new fragment.
addEventListener('hashchange', () => location.reload())
