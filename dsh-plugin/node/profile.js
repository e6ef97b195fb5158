// Lets the binary read what the user has set up in dsh: its environment and the rows of its profile.

/**
 * @param {any} ctx
 * @returns {import('./peer.js').Methods}
 */
export function profileMethods(ctx) {
  return {
    variable: ({ name }) => process.env[name],
    rows: ({ name }) =>
      [...(ctx.get('loader')?.entries() ?? [])]
        .filter(entry => entry.options.name?.split('/').includes(name))
        .map(({ options, fiber, disabled }) => ({
          id: options.id,
          disabled: Boolean(disabled),
          config: current(fiber?.config ?? options.config),
        })),
  }
}

/**
 * In a running row, a field that can change without a restart is a reference, which has no JSON.
 * @param {any} config
 */
function current(config) {
  const fields = Object.entries(config ?? {})
  return Object.fromEntries(fields.map(([name, value]) => [name, typeof value?.get === 'function' ? value.get() : value]))
}
