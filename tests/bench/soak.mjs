// 100,000 calls over 50 servers while 200 of their processes are killed. It fails on any lost, repeated or leaked thing.
import assert from 'node:assert/strict'
import { readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { scratch } from '../lib/paths.mjs'
import { argv, descendants, isAlive, killAll, ownMb, rssMb } from '../lib/processes.mjs'
import { until } from '../lib/wait.mjs'
import { drive, scripted, textOf } from '../servers/support/driver.mjs'
import { higher, lower } from './support/figures.mjs'

const SERVERS = 50
const CALLS = 100_000
const KILLS = 200
const IN_FLIGHT = 64
const MAX_RSS_MB = 40
/** What memory may gain between the first fifth of the run and its end. */
const MAX_GROWTH_MB = 2

export default async function soak() {
  let seed = 1
  const random = below => (seed = (seed * 48_271) % 2_147_483_647) % below
  const journal = join(scratch('soak'), 'journal')
  const names = Array.from({ length: SERVERS }, (_, index) => `s${index}`)
  await using client = drive({ servers: names.map(name => scripted(name, { journal })) })
  const allAnswer = () => Promise.all(names.map(name => until(`${name} to answer`, () => client.call(name, 'seen').catch(() => false))))
  const serverPids = () => descendants(client.pid).filter(pid => argv(pid)[0] === process.execPath)
  const holdings = () => ({ processes: descendants(client.pid).length, descriptors: readdirSync(`/proc/${client.pid}/fd`).length })
  await allAnswer()
  // A server's log file is opened at its first line, so each gets one before descriptors are counted.
  await Promise.all(names.map(name => client.call(name, 'do', { before: ['hello'], tag: name })))
  const atRest = holdings()

  const everStarted = new Set(descendants(client.pid))
  const killed = new Set()
  const memory = []
  const succeeded = []
  let [next, interrupted] = [0, 0]
  function killOne() {
    const pids = serverPids().filter(pid => !killed.has(pid))
    pids.forEach(pid => everStarted.add(pid))
    const victim = pids[random(pids.length)]
    killed.add(victim)
    killAll([victim])
    memory.push({ rss: rssMb(client.pid), own: ownMb(client.pid) })
  }
  async function work() {
    while (next < CALLS) {
      const tag = String(next++)
      if (next % (CALLS / KILLS) === 0) killOne()
      const outcome = await client.call(names[random(SERVERS)], 'do', { tag }).then(textOf, error => error)
      if (outcome === `done ${tag}`) succeeded.push(tag)
      else if (/its process ended \(signal: 9/.test(outcome.message)) interrupted++
      else throw new Error(`call ${tag} gave ${outcome}`)
    }
  }
  const start = performance.now()
  await Promise.all(Array.from({ length: IN_FLIGHT }, work))
  const seconds = (performance.now() - start) / 1000

  await until('the last victim to die', () => ![...killed].some(isAlive))
  await allAnswer()
  await until(`${JSON.stringify(atRest)} again`, () => JSON.stringify(holdings()) === JSON.stringify(atRest))
  const ran = readFileSync(journal, 'utf8').trimEnd().split('\n')
  const distinct = new Set(ran)
  assert.deepEqual([succeeded.length + interrupted, client.strays, killed.size], [CALLS, 0, KILLS])
  assert.equal(ran.length, distinct.size, 'a call ran twice')
  assert.ok(succeeded.every(tag => distinct.has(tag)), 'a call succeeded without running')
  serverPids().forEach(pid => everStarted.add(pid))
  await client.close()
  await until('every process to end', () => ![...everStarted].some(isAlive))

  const peak = Math.max(...memory.map(sample => sample.rss))
  const growth = memory.at(-1).own - memory[KILLS / 5].own
  const figures = `peak RSS ${peak.toFixed(1)} MB, own memory ${memory.at(-1).own.toFixed(1)} MB, growth ${growth.toFixed(2)} MB`
  assert.ok(peak < MAX_RSS_MB && growth < MAX_GROWTH_MB, figures)
  return [
    higher('soak: calls answered', Math.round(CALLS / seconds), 'calls/s', `${SERVERS} servers, ${KILLS} kills`),
    lower('soak: calls interrupted by a kill', interrupted, 'calls', 'each failed once, with its cause'),
    lower("soak: the binary's peak RSS", peak, 'MB', `${memory.at(-1).own.toFixed(1)} MB of it its own`),
    lower('soak: growth of its memory after the first fifth', growth, 'MB'),
  ]
}
