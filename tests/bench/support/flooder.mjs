// Sends one kind of message down a lane as fast as the host takes it. It is a process, so that it delays no measurement.
import { openLane, rpc } from '../../apps/support/api.mjs'

const [kind, url, origin, ticket] = process.argv.slice(2)
const echo = (id, args) => rpc(id, 'tools/call', `{"name":"echo","arguments":${args}}`)
const [deep, oversized] = [`{"a":${'['.repeat(5000)}${']'.repeat(5000)}}`, `{"a":"${'x'.repeat(17 * 2 ** 20)}"}`]
const message = {
  'hanging calls': id => echo(id, '{"hang":true}'),
  'answered calls': id => echo(id, '{}'),
  notifications: id => `{"method":"notifications/cancelled","params":{"requestId":${id}}}`,
  'oversized messages': id => echo(id, oversized),
  'deep messages': id => echo(id, deep),
  'answers that it never reads': id => echo(id, '{"bytes":200000}'),
}[kind]

const lane = await openLane({ url }, { origin }, ticket)
lane.removeAllListeners('message').on('close', () => process.exit(1))
if (kind.endsWith('never reads')) lane.pause()
let id = 0
const send = () => lane.send(message(++id), () => setImmediate(send))
for (let stream = 0; stream < (kind === 'oversized messages' ? 1 : 32); stream++) send()
console.log('flooding')
