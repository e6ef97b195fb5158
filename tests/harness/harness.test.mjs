// The harness itself, against plain dsh: when these fail, the fault is not in Porthole.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runCode } from '../lib/model.mjs'
import { assertValidMessage } from '../lib/schema.mjs'
import { openStage } from '../lib/stage.mjs'

const { dsh, model, page, session } = await openStage({ install: false })

test('a held reply reaches the page piece by piece', async () => {
  const held = model.hold()
  await dsh.send(session, 'go')
  const reply = (await held).text('first half')
  await page.getByText('first half').waitFor()
  assert.equal(await dsh.isRunning(session), true)
  reply.text(', second half').end()
  await page.getByText('first half, second half').waitFor()
  await dsh.idle(session)
})

test('code mode runs a program', async () => {
  await dsh.say(await dsh.newCodeSession(), runCode('console.log(6 * 7)'))
  assert.match(model.lastToolResult().text, /^42\b/)
  assert.deepEqual(model.samples, [], 'title requests are not taken for sampling')
})

test('the schema check tells valid messages from invalid ones', () => {
  const method = 'ui/notifications/host-context-changed'
  assertValidMessage({ method, params: { theme: 'dark' } })
  assert.throws(() => assertValidMessage({ method, params: { theme: 'blue' } }), /theme/)
  assertValidMessage({ method: 'ui/notifications/tool-result', params: { content: [{ type: 'text', text: '' }] } })
})
