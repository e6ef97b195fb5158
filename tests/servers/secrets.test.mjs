// Servers get the secrets that they are configured with, and no others; nobody else sees them.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { until } from '../lib/wait.mjs'
import { drive, scripted } from './support/driver.mjs'
import { scriptedHttp, serve } from './support/http.mjs'

const SECRET = 'made-up-secret-value'
const env = { MY_TOKEN: SECRET, DEEPSEEK_API_KEY: 'model-key', db_password: 'x', DSH_THING: 'x', HARMLESS: 'kept' }

test('a child gets a scrubbed environment and its own references', async () => {
  await using client = drive({ servers: [{ ...scripted('s'), env: { GIVEN: 'a ${MY_TOKEN}', OTHER: '${UNSET_ONE:-fallback}' } }] }, { env })
  const got = (await client.call('s', 'do', { describe: true })).env
  assert.deepEqual([got.GIVEN, got.OTHER, got.HARMLESS], [`a ${SECRET}`, 'fallback', 'kept'])
  assert.deepEqual(Object.keys(got).filter(name => /key|password|secret|token|^dsh_/i.test(name)), [])
})

test('a secret that a server prints or reports is removed', async () => {
  const given = { env: { API_KEY: '${MY_TOKEN}' } }
  await using echo = await serve((request, response) => response.writeHead(401).end(`bad ${request.headers.authorization} for ${request.url}`))
  await using client = drive({
    servers: [
      { ...scripted('s'), ...given },
      { ...scripted('exits', { start: 'exit' }), ...given },
      { serverName: 'echo', url: `${echo.url}?key=key-in-the-url`, headers: { Authorization: 'Bearer ${MY_TOKEN}' } },
    ],
  }, { env })
  const raw = `{"id":$ID,"error":{"code":1,"message":"bad ${SECRET}","data":["${SECRET}"]}}`
  await assert.rejects(client.call('s', 'do', { stderr: `err ${SECRET}\n`, before: [`out ${SECRET}`], raw }), { rpc: [1, 'bad [redacted]', ['[redacted]']] })
  await until('the log', async () => (await client.log('s')).split('\n').sort().join() === 'err [redacted],out [redacted]')
  assert.match((await client.reaches('exits', 'Failed')).state, /database is missing \[redacted\]/)
  assert.match((await client.reaches('echo', 'Failed')).state, /HTTP 401 Unauthorized: bad \[redacted\] for \/mcp\?\[redacted\]/)
  const files = ['s', 'exits', 'echo'].map(name => readFileSync(join(client.home, `porthole/logs/server-${name}.log`), 'utf8'))
  assert.doesNotMatch([...files, client.stderr, JSON.stringify(client.catalog)].join(), /made-up-secret|key-in-the-url/)
})

test('headers reach their server, and no origin that it redirects to', async () => {
  const keys = { own: new Set(), other: new Set() }
  await using other = await scriptedHttp({ guard: request => void keys.other.add(request.headers['x-api-key']) })
  const guard = (request, response) => {
    keys.own.add(request.headers['x-api-key'])
    const location = { '/near': '/mcp', '/far': other.url }[request.url]
    return location && response.writeHead(307, { location }).end()
  }
  await using own = await scriptedHttp({ guard })
  const row = serverName => ({ serverName, url: `${own.origin}/${serverName}`, headers: { 'X-Api-Key': '${MY_TOKEN}' } })
  await using client = drive({ servers: [row('near'), row('far')] }, { env })
  await client.reaches('near', 'Ready')
  assert.match((await client.reaches('far', 'Failed')).state, /HTTP 307/)
  assert.deepEqual([[...keys.own], [...keys.other]], [[SECRET], []])
})
