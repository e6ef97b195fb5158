// A dsh plugin with two tools: `guarded` needs approval, and `pad` makes a session's log long.
export const name = 'control-tests'
export const inject = ['tools']

export function apply(ctx) {
  const register = (name, execute) => ctx.tools.register({
    name, description: `The ${name} tool.`, parameters: { type: 'object' }, execute,
    output: { schema: {}, render: (_, text) => [{ type: 'text', text }] },
  })
  register('guarded', async ({ target }) => `ran on ${target}`)
  register('pad', async ({ events }, { agent }) => {
    for (let count = 0; count < events; count++) agent.session.append('approval/policy', { policy: 'ask' })
    return 'padded'
  })
  ctx.on('tools/pre-execute', (call, next) => (call.name === 'guarded' ? { kind: 'ask', reason: 'it is guarded' } : next()))
}
