// The control server: how soon a waiting client wakes, many sessions at once, and polling a long log.
import assert from 'node:assert/strict'
import { WAIT, startControl, use } from '../control/support/control.mjs'
import { sleep } from '../lib/wait.mjs'
import { higher, lower } from './support/figures.mjs'

const [WAKES, POLLS, CLIENTS, SESSIONS_EACH, TURNS_EACH, LONG_LOG] = [60, 500, 20, 5, 3, 100_000]

const now = () => performance.timeOrigin + performance.now()
const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)]

async function timed(work) {
  const start = now()
  await work()
  return now() - start
}

/** From the time in dsh's own turn/end event until the official client has the whole answer. */
async function wakes(control, name, wait) {
  const sessionId = await control.create()
  const delays = []
  for (let run = 0; run < WAKES; run++) {
    const reply = await control.begin(sessionId)
    const woken = wait(sessionId).then(now)
    await sleep(40) // lets the wait begin
    reply.text('done').end()
    const wokenAt = await woken
    const [{ index }] = (await control.tool('session_history', { sessionId, roles: ['turn_end'], limit: 1 })).turns
    const ended = JSON.parse((await control.read(`dsh://sessions/${sessionId}/events/${index - 1}`)).lines[0])
    assert.equal(ended.data.turn, run + 1)
    delays.push(wokenAt - ended.time)
  }
  return [lower(`turn end to ${name} returning, p50`, quantile(delays, 0.5), 'ms'), lower(`turn end to ${name} returning, p90`, quantile(delays, 0.9), 'ms')]
}

async function manySessions(control) {
  const clients = await Promise.all(Array.from({ length: CLIENTS }, () => control.connect()))
  const drive = async ({ create, tool }) => {
    const sessionId = await create()
    const ids = Array.from({ length: TURNS_EACH }, (_, turn) => `${sessionId}-${turn}`)
    for (const requestId of ids) await tool('session_submit', { sessionId, requestId, task: `say ${requestId}` })
    for (const requestId of ids) assert.equal((await tool('session_result', { sessionId, requestId, ...WAIT })).assistantTail, requestId)
  }
  const ms = await timed(() => Promise.all(clients.flatMap(client => Array.from({ length: SESSIONS_EACH }, () => drive(client)))))
  const [sessions, turns] = [CLIENTS * SESSIONS_EACH, CLIENTS * SESSIONS_EACH * TURNS_EACH]
  return [higher(`${sessions} sessions driven at once by ${CLIENTS} clients`, turns / (ms / 1000), 'turns/s', `all ${turns} results matched their requests`)]
}

async function longLog(control) {
  const [fresh, long] = [await control.create(), await control.create()]
  await control.dsh.say(long, use('pad', { events: LONG_LOG }))
  const poll = sessionId => control.tool('session_poll', { sessionIds: [sessionId] })
  const first = await timed(async () => assert.ok((await poll(long)).sessions[0].cursor > LONG_LOG))
  const times = { fresh: [], long: [] }
  for (let run = 0; run < POLLS; run++) {
    times.fresh.push(await timed(() => poll(fresh)))
    times.long.push(await timed(() => poll(long)))
  }
  const [onFresh, onLong] = [quantile(times.fresh, 0.5), quantile(times.long, 0.5)]
  return [
    lower('session_poll, new session, p50', onFresh, 'ms'),
    lower(`session_poll, ${LONG_LOG} events, p50`, onLong, 'ms', `${(onLong / onFresh).toFixed(2)}x a new session`),
    lower(`session_poll, ${LONG_LOG} events, first`, first, 'ms', 'reads the log once; its events are small'),
  ]
}

export default async () => {
  await using control = await startControl()
  return [
    ...await wakes(control, 'session_result', sessionId => control.tool('session_result', { sessionId, ...WAIT })),
    ...await wakes(control, 'session_poll', sessionId => control.tool('session_poll', { sessionIds: [sessionId], waitFor: 'turn', ...WAIT })),
    ...await longLog(control),
    ...await manySessions(control),
  ]
}
