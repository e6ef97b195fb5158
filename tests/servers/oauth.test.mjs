// Signing in, staying signed in, and signing out. The conformance suite covers discovery and scopes.
import assert from 'node:assert/strict'
import { readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { until } from '../lib/wait.mjs'
import { drive, textOf } from './support/driver.mjs'
import { guardedServer } from './support/guarded.mjs'

const signInPage = client => client.send({ op: 'signIn', server: 's' })
const works = async client => assert.equal(textOf(await client.call('s', 'do')), 'done')
const tokenFiles = ({ home }) => readdirSync(join(home, 'porthole')).filter(name => /^oauth-.*json$/.test(name)).map(name => join(home, 'porthole', name))

async function signedIn(server) {
  const client = drive(server.row)
  await client.reaches('s', 'NeedsSignIn')
  assert.match(await (await fetch(await signInPage(client))).text(), /is signed in to s/)
  await client.reaches('s', 'Ready')
  return client
}

test('a sign-in is kept owner-only, survives a restart, and ends at sign-out', async () => {
  await using server = await guardedServer()
  await using first = await signedIn(server)
  await first.call('s', 'do', { before: [`got ${server.state.access}`] })
  assert.match(await first.log('s'), /got \[redacted\]/)
  await first.close()
  assert.deepEqual(tokenFiles(first).map(file => statSync(file).mode & 0o777), [0o600])

  await using second = drive(server.row, { home: first.home })
  await works(second)
  await second.send({ op: 'signOut', server: 's' })
  await assert.rejects(second.call('s', 'do'), /"s": it needs you to sign in/)
  assert.deepEqual(tokenFiles(second), [])
})

test('two processes that share a home refresh once between them', async () => {
  await using server = await guardedServer()
  await using first = await signedIn(server)
  await using second = drive(server.row, { home: first.home })
  await works(second)
  for (let round = 1; round <= 3; round++) {
    server.state.access = 'expired'
    await Promise.all([first, second, first, second, first, second].map(works))
    assert.equal(server.state.refreshes, round)
  }
  // The second process now finds a stored token that is newer than its own, and expired too.
  for (const client of [first, second]) {
    server.state.access = 'expired'
    await works(client)
  }
  assert.equal(server.state.refreshes, 5)
})

test('a token past its time is refreshed before it is used', async () => {
  await using server = await guardedServer()
  await using first = await signedIn(server)
  await first.close()
  const [file] = tokenFiles(first)
  writeFileSync(file, readFileSync(file, 'utf8').replace(/"token_received_at":\d+/, '"token_received_at":1'))
  await using second = drive(server.row, { home: first.home })
  await works(second)
  assert.equal(server.state.refreshes, 1)
})

test('a provider that is down loses no sign-in, and a revoked one asks for a new', async () => {
  await using server = await guardedServer()
  await using client = await signedIn(server)
  Object.assign(server.state, { access: 'expired', isDown: true })
  await assert.rejects(client.call('s', 'do'), /503/)
  server.state.isDown = false
  await works(client)

  Object.assign(server.state, { access: 'expired', refresh: 'revoked' })
  await assert.rejects(client.call('s', 'do'), /needs you to sign in/)
  await client.reaches('s', 'NeedsSignIn')
  await using elsewhere = drive(server.row, { home: client.home })
  await elsewhere.reaches('s', 'NeedsSignIn')
  await fetch(await signInPage(elsewhere))
  await works(client)
  await client.reaches('s', 'Ready')
})

test('tokens are not sent to another URL under the same name, and a newer file is refused', async () => {
  await using server = await guardedServer()
  await using client = await signedIn(server)
  await client.send({ op: 'configure' }, { servers: [{ serverName: 's', url: `${server.url}/other` }] })
  await client.reaches('s', 'NeedsSignIn')
  writeFileSync(tokenFiles(client)[0], '{"version":2}')
  await client.send({ op: 'configure' }, server.row)
  assert.match((await client.reaches('s', 'Failed')).state, /stored by a newer Porthole/)
})

test('the callback ignores a stranger, and reports a refusal as plain text', async () => {
  await using server = await guardedServer()
  await using client = drive(server.row)
  await client.reaches('s', 'NeedsSignIn')
  const { searchParams } = new URL(await signInPage(client))
  const callback = query => fetch(`${searchParams.get('redirect_uri')}?${query}`)
  assert.match(await (await callback('code=c&state=guess')).text(), /not the current one/)
  const refusal = await callback(`error=access_denied&error_description=<b>no</b>&state=${searchParams.get('state')}`)
  assert.match(refusal.headers.get('content-type'), /^text\/plain/)
  assert.match(await refusal.text(), /not signed in to s: .*<b>no<\/b>/)
  await until('the problem', () => client.catalog.s.problems.some(problem => problem.includes('the provider refused')))
  assert.deepEqual(tokenFiles(client), [])
})

test('a sign-in that cannot begin says why', async () => {
  for (const [metadata, cause] of [
    [{ authorization_endpoint: 'javascript:alert(1)' }, /not an http or https URL/],
    [{ registration_endpoint: undefined }, /redirect URI http:\/\/127\.0\.0\.1:\d+\/callback, and set oauth\.clientId/],
  ]) {
    await using server = await guardedServer(metadata)
    await using client = drive(server.row)
    await client.reaches('s', 'NeedsSignIn')
    await assert.rejects(signInPage(client), cause)
  }
})
