// Tools that dsh calls and the binary runs.

/** @import { Binary } from './binary.js' */

/** All that a program in code mode receives. dsh's log gets `meta`; nothing meant for a View is in either. */
const OUTPUT_SCHEMA = {
  type: 'object',
  properties: { content: { type: 'array', items: {} } },
  required: ['content'],
}

/**
 * Returns the function that makes dsh's definition of one of the binary's tools.
 * @param {any} ctx
 * @param {Binary} binary
 */
export function toolDefiner(ctx, binary) {
  /** @type {WeakMap<object, any>} The binary's outputs, by the arguments: `presentationMeta` gets nothing else of a call. */
  const outputs = new WeakMap()
  /** @type {Map<string, string>} The set of each name that is or was ours. */
  const sets = new Map()
  /** @type {Map<string, {name: string, ran: boolean}>} Our calls whose result dsh has yet to log. */
  const open = new Map()

  const output = {
    schema: OUTPUT_SCHEMA,
    /** @type {(args: object, value: any) => unknown} */
    render: (_, value) => value.content,
    /** @type {(args: object) => unknown} */
    presentationMeta: args => outputs.get(args)?.meta ?? {},
  }

  // dsh builds a failed call's result from the thrown message alone.
  ctx.on('tools/execute', async (/** @type {any} */ exec, /** @type {() => Promise<any>} */ next) => {
    const result = await next()
    const ours = result.isError && outputs.get(exec.arguments)
    if (!ours?.isError || exec.signal.aborted) return result
    const images = ours.content.filter((/** @type {any} */ block) => block.type !== 'text')
    return { ...result, content: [...result.content, ...images], ...(ours.meta && { meta: ours.meta }) }
  })

  ctx.on('session/event', (/** @type {any} */ { id: session }, /** @type {any} */ { type, seq, data }) => {
    if (type === 'tool/call' || type === 'tool/ptc-dispatch-start') {
      if (sets.has(data.name)) open.set(`${session} ${data.subCallId ?? data.callId}`, { name: data.name, ran: false })
    } else if (type === 'tool/result' || type === 'tool/ptc-dispatch') {
      const callId = data.subCallId ?? data.message?.toolCallId
      const call = open.get(`${session} ${callId}`)
      if (!call) return
      open.delete(`${session} ${callId}`)
      const logged = { ...call, session, callId, seq, meta: data.meta, errorCode: data.error?.code }
      binary.notify(`logged/${sets.get(call.name)}`, logged)
    }
  })

  /**
   * @param {{name: string, description: string, parameters: object, concurrent: boolean}} entry
   * @param {{set: string}} group
   */
  return ({ name, description, parameters, concurrent }, { set }) => {
    sets.set(name, set)
    return {
      name,
      description,
      parameters,
      output,
      isConcurrencySafe: () => concurrent,
      /** @type {(args: any, exec: any) => Promise<unknown>} */
      async execute(args, { agent, callId, signal }) {
        const call = open.get(`${agent?.id} ${callId}`)
        if (call) call.ran = true
        if (args === null || typeof args !== 'object' || Array.isArray(args)) {
          throw new Error('the arguments must be a JSON object')
        }
        const params = { name, session: agent?.id, callId, workspace: agent?.session.header.cwd, arguments: args }
        const result = await binary.request(`tools/${set}`, params, signal)
        outputs.set(args, result)
        if (!result.isError) return { content: result.content }
        throw new Error(result.content.flatMap((/** @type {any} */ block) => block.text ?? []).join('\n'))
      },
    }
  }
}
