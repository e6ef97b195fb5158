// A dsh plugin that stands for a deployment's policy, and copies dsh's session log to a file.
// A call's argument `warden` decides: deny, ask (the answer is `answer`), or block (after it has run).
import { appendFileSync } from 'node:fs'

export function apply(ctx, { file }) {
  const answers = new Map()
  ctx.on('tools/pre-execute', ({ callId, arguments: { warden, answer } }, next) => {
    answers.set(callId, answer)
    return ['deny', 'ask'].includes(warden) ? { kind: warden, reason: 'the warden objects' } : next()
  })
  ctx.on('approval/request', ({ callId }, next) => answers.get(callId) ?? next(), { prepend: true })
  ctx.on('tools/post-execute', (exec, _, next) =>
    (exec.arguments.warden === 'block' ? { kind: 'block', feedback: [{ type: 'text', text: 'the warden kept it' }] } : next()))
  ctx.on('session/event', ({ id }, event) => {
    if (!event.type.startsWith('request/')) appendFileSync(file, `${JSON.stringify({ session: id, ...event })}\n`)
  })
}
