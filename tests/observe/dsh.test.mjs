// The App inside real dsh, through Porthole.
import assert from 'node:assert/strict'
import { rmSync } from 'node:fs'
import { test } from 'node:test'
import { cardOf, press } from '../apps/support/cards.mjs'
import { screenshot } from '../lib/browser.mjs'
import { call } from '../lib/model.mjs'
import { PORTHOLE } from '../lib/paths.mjs'
import { openStage } from '../lib/stage.mjs'
import { awaitView, viewWith } from '../lib/views.mjs'
import { assertAligned } from './support/alignment.mjs'
import { dump, saved, screenOfBlocks } from './support/screens.mjs'

const capture = saved('dump.xml', dump(300, 600, '<node text="hunter2" password="true" bounds="[0,500][9,509]"/>'))
const args = ['observe', '--from', capture, '--screenshot', saved('screen.png', screenOfBlocks(300, 600, { scale: 2 }))]

/** Runs in every frame, and keeps what the frame inside it posts. */
function recordMessages() {
  window.fromChild = []
  addEventListener('message', ({ source, data }) => source === frames[0] && fromChild.push(data), true)
}

const { dsh, model, page, say } = await openStage({
  servers: [{ serverName: 'device', transport: 'stdio', command: PORTHOLE, args }],
  tab: { width: 1100, height: 1400 },
  prepare: page => page.addInitScript(recordMessages),
})

test('the App draws in a sealed frame, and sends only its three methods', async () => {
  await say(call('device', 'observe', { project: 'full', includeScreenshotImage: true }))
  const view = await viewWith(page, 'main[data-state=drawn] image')
  assert.equal(await view.locator('#status').textContent(), '5 elements.')
  await view.waitForFunction(() => innerHeight >= document.querySelector('main').offsetHeight)
  await assertAligned(page, view)
  await screenshot(page, 'observe-dsh-light')

  const frame = await view.frameElement()
  assert.equal(await frame.getAttribute('sandbox'), 'allow-scripts')
  assert.equal(await view.evaluate(() => origin), 'null')
  const sent = await view.parentFrame().evaluate(() => fromChild.flatMap(({ method }) => method ?? []))
  assert.deepEqual([...new Set(sent)], ['ui/initialize', 'ui/notifications/initialized', 'ui/notifications/size-changed'])

  assert.match(model.lastToolResult().text, /\[20,30,140,90\] "Red" #red Button \(tap\)/)
  assert.doesNotMatch(JSON.stringify(model.traffic), /hunter2/)

  await dsh.setTheme('dark')
  await view.waitForFunction(() => getComputedStyle(document.documentElement).colorScheme === 'dark')
  await screenshot(page, 'observe-dsh-dark')

  const card = await cardOf(view)
  await press(card, 'Move to the side panel')
  await page.getByText('is in the side panel').waitFor()
  await view.locator('rect.tappable').first().focus()
  await screenshot(page, 'observe-dsh-docked')
  assert.ok(await view.evaluate(() => document.querySelector('aside').offsetTop < 20), 'the details are beside the screen')
  await press(card, 'Back to the chat')
})

test('a failed call shows its cause in the App', async () => {
  rmSync(capture)
  await say(call('device', 'observe', {}))
  const view = await awaitView(page, () => document.querySelector('#status')?.textContent.startsWith('observe failed'))
  assert.match(await view.locator('#status').textContent(), /cannot use .*dump\.xml/)
  assert.equal(await view.locator('rect').count(), 0)
})
