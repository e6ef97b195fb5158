// Official example Apps that hosts find hard: Vue needs a real origin, three.js needs eval, and the PDF viewer is 4 MB.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { screenshot } from '../lib/browser.mjs'
import { exampleServer } from '../lib/examples.mjs'
import { call } from '../lib/model.mjs'
import { scratch } from '../lib/paths.mjs'
import { openStage } from '../lib/stage.mjs'
import { awaitView, viewWith } from '../lib/views.mjs'
import { until } from '../lib/wait.mjs'
import { becomes, cardOf, logOf } from './support/cards.mjs'
import { tinyPdf } from './support/pdf.mjs'

const pdf = join(scratch('pdf'), 'boxes.pdf')
writeFileSync(pdf, tinyPdf())
const stage = await openStage({ servers: [exampleServer('basic-vue'), exampleServer('pdf', pdf), exampleServer('threejs')] })
const { page } = stage

test('the Vue example shows its result and calls its server', async () => {
  await stage.say(call('basic-vue', 'get-time'))
  const view = await awaitView(page, () => /\d{4}-\d\d-\d\dT/.test(document.body.innerText))
  const time = () => view.getByText(/\d{4}-\d\d-\d\dT/).textContent()
  const first = await time()
  await view.getByRole('button', { name: 'Get Server Time' }).click()
  await until('a newer time', async () => (await time()) > first)
})

test('the PDF example draws a document and turns its page', async () => {
  await stage.say(call('pdf', 'display_pdf', { url: pdf }))
  const view = await viewWith(page, '#next-btn')
  await view.getByText('of 2').waitFor()
  await view.locator('#next-btn').click()
  await becomes(() => view.locator('#page-input').inputValue(), '2')
  await screenshot(page, 'apps-pdf')
})

test('the three.js example runs the code that it is given', async () => {
  const code = 'new THREE.WebGLRenderer({ canvas }).setSize(width, height); window.revision = THREE.REVISION'
  await stage.say(call('threejs', 'show_threejs_scene', { code }))
  const view = await awaitView(page, () => window.revision)
  assert.doesNotMatch(await logOf(await cardOf(view)), /Blocked/)
})
