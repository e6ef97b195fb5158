// A dsh that takes no chat nodes of ours shows each App in its tool's row, once the call has ended.

/**
 * Keeps a row for each tool that has an App. Returns the function that ends this.
 * @type {(slots: any, connection: Connection, component: Function) => () => void}
 */
// oxlint-disable-next-line no-unused-vars
function toolRows(slots, connection, component) {
  const name = 'tool.call.toolview'
  /** @type {Map<string, () => void>} */
  const rows = new Map()
  /** @param {Set<string>} tools */
  function keep(tools) {
    rows.forEach((remove, tool) => tools.has(tool) || (rows.delete(tool), remove()))
    tools.forEach(key => rows.has(key) || rows.set(key, slots.inject(name, () => slots.register({ name, key }, component))))
  }
  const stop = connection.listen(method => method === 'catalog' && keep(new Set(connection.catalog.apps)))
  return () => {
    stop()
    keep(new Set())
  }
}
