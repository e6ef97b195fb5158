// A dsh plugin with tools for tests: `guarded` needs approval, `pad` makes a session's log long,
// and the others change what Porthole finds in this dsh.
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

  // Most services are handed out as proxies.
  const service = name => ctx.get(name)[Symbol.for('cordis.original')] ?? ctx.get(name)

  // Each path starts at a service, or at the calling session's `agent`. dsh itself keeps the method.
  register('hide', async ({ paths }, { agent }) => {
    for (const [first, ...names] of paths.map(path => path.split('.'))) {
      const method = names.pop()
      const owner = names.reduce((object, name) => object[name], first === 'agent' ? agent : service(first))
      const original = owner[method]
      Object.defineProperty(owner, method, { configurable: true, get: () => (isReadByPorthole() ? undefined : original) })
    }
    return 'hidden'
  })

  // What later versions of dsh have. Gives the models chosen through it.
  const chosen = []
  register('add_agent_model', async ({ current }, { agent }) => {
    const { agents } = service('sessionController')
    agent.model = {
      current: () => current,
      select: selection => (chosen.push(selection.model), agents.selectForNextRequest(agent, selection)),
    }
    return chosen.join()
  })

  // Stops a process just as dsh answers the next read of a session's log.
  register('stop_at_read', async ({ pid, session }) => {
    const log = ctx.get('sessions').get(session)
    log.snapshotEvents = function (...range) {
      if (isReadByPorthole()) {
        delete log.snapshotEvents
        process.kill(pid, 'SIGSTOP')
      }
      return Object.getPrototypeOf(log).snapshotEvents.apply(log, range)
    }
    return 'armed'
  })
}

/** Whether the nearest caller outside this file and dsh's proxies is Porthole's Node half. */
function isReadByPorthole() {
  const frames = new Error().stack.split('\n').slice(1)
  return frames.find(frame => /\.js:\d/.test(frame) && !frame.includes('/cordis/'))?.includes('dsh-porthole/')
}
