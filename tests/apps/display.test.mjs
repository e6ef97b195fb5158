// Where an App is shown, and that its View lives through every move.
import assert from 'node:assert/strict'
import { before, test } from 'node:test'
import { CHAT, newPage, openSession, screenshot, sidebarEntry } from '../lib/browser.mjs'
import { call } from '../lib/model.mjs'
import { openStage } from '../lib/stage.mjs'
import { findViews, probeView } from '../lib/views.mjs'
import { until } from '../lib/wait.mjs'
import { addTool } from '../probe/config.mjs'
import { awaitMessage, callTool } from '../probe/drive.mjs'
import { becomes, button, cardOf, contextOf, isOnTop, press, requestMode, serverWith } from './support/cards.mjs'

const stage = await openStage({
  servers: [serverWith('probe', {
    modest: { ui: { availableDisplayModes: ['inline', 'unheard-of'] } },
    grand: { ui: { preferredDisplayMode: 'fullscreen' } },
    notes: { entrypoints: [{ type: 'global' }] },
  })],
})
const { dsh, page } = stage

const placeOf = card => card.getAttribute('data-place')
const openTab = name => page.locator('[data-conversation-tabs]').getByText(name, { exact: true }).click()
const menuRow = title => page.locator('.porthole-row').filter({ has: page.getByText(title, { exact: true }) })
const liveTags = async () => Promise.all((await findViews(page, () => window.probe?.tag)).map(view => view.evaluate(() => probe.tag)))

before(() => dsh.newSession('other'))

test('an App stays visible when its turn folds, and covers neither the answer nor a dialog', async () => {
  const view = await stage.show('folded')
  const card = await cardOf(view)
  const answer = page.getByText(stage.model.lastAnswer)
  await answer.waitFor()
  await page.getByText(/Completed in/).last().waitFor()
  const [app, text] = [await card.boundingBox(), await answer.boundingBox()]
  assert.ok(app.y + app.height <= text.y)
  assert.deepEqual([await isOnTop(card), await isOnTop(answer)], [true, true])
  await screenshot(page, 'apps-inline')

  await press(card, 'Picture-in-picture')
  await screenshot(page, 'apps-pip')
  for (const text of ['More', 'Settings']) await page.getByText(text, { exact: true }).click()
  await becomes(() => isOnTop(card), false)
  assert.equal(await requestMode(view, 'fullscreen'), 'pip')
  assert.ok(await isOnTop(page.getByRole('dialog')))
  await press(page.getByRole('dialog'), 'Close')
  await button(page, 'Show here').click({ delay: 50 })
  assert.equal(await placeOf(card), 'inline')
})

test('a floating App is dragged by its bar, and stays in the window', async () => {
  const card = await cardOf(await stage.show('dragged'))
  await press(card, 'Picture-in-picture')
  const drag = async (right, down) => {
    const { x, y } = await card.boundingBox()
    await page.mouse.move(x + 150, y + 15)
    await page.mouse.down()
    await page.mouse.move(x + 150 + right, y + 15 + down, { steps: 2 })
    await page.mouse.up()
  }
  const start = await card.boundingBox()
  await drag(-300, 200)
  await becomes(() => card.boundingBox(), { ...start, x: start.x - 300, y: start.y + 200 })
  await drag(-start.x + 200, 0)
  await becomes(async () => (await card.boundingBox()).x, 0)
  await press(card, 'Back to the chat')
})

for (const [place, name] of [['inline'], ['dock', 'Move to the side panel'], ['pip', 'Picture-in-picture']]) {
  test(`${place}: a View lives through a session switch and the Trajectory tab`, async () => {
    if (place === 'inline') await stage.newChat('lasting')
    const view = await stage.show(`lasting-${place}`)
    const card = await cardOf(view)
    await view.locator('#note').fill('unsaved')
    if (name) await press(card, name)
    await becomes(() => placeOf(card), place)

    await sidebarEntry(page, 'other').click()
    await page.getByText(`lasting-${place}`).first().waitFor({ state: 'hidden' })
    await becomes(() => card.isVisible(), place === 'pip')
    await sidebarEntry(page, 'lasting').click()
    await card.waitFor()
    await openTab('Trajectory')
    await becomes(() => card.isVisible(), place !== 'inline')
    await openTab('Chat')
    await card.waitFor()

    assert.equal(await placeOf(card), place)
    assert.equal(await view.locator('#note').inputValue(), 'unsaved')
    await screenshot(page, `apps-lasting-${place}`)
    if (name) await press(card, 'Back to the chat')
  })
}

test('a View lives through a change of the tool list and a restart of its server', async () => {
  const view = await stage.show('steady')
  await view.locator('#note').fill('unsaved')
  addTool(dsh)
  await awaitMessage(view, 'notifications/tools/list_changed')
  assert.ok((await callTool(view, 'echo', { exit: true })).error)
  await until('the server to answer again', async () => (await callTool(view, 'echo')).result)
  assert.equal(await view.locator('#note').inputValue(), 'unsaved')
})

test('Escape leaves fullscreen, from the View and from the page, and the keyboard stays in the App meanwhile', async () => {
  const view = await stage.show('escape')
  const card = await cardOf(view)
  await button(card, 'Fullscreen').press('Enter')
  await becomes(() => card.boundingBox(), { x: 0, y: 0, ...page.viewportSize() })
  await screenshot(page, 'apps-fullscreen')
  await page.keyboard.press('Tab')
  await becomes(() => view.evaluate(() => document.activeElement.id), 'note')
  await page.keyboard.press('Escape')
  await becomes(() => placeOf(card), 'inline')

  await page.keyboard.press('Enter')
  await becomes(() => placeOf(card), 'fullscreen')
  for (let presses = 0; presses < 8; presses++) {
    await page.keyboard.press('Shift+Tab')
    assert.ok(await card.evaluate(element => document.activeElement === document.body || element.contains(document.activeElement)))
  }
  await button(card, 'Log').press('Escape')
  await becomes(() => placeOf(card), 'inline')
  assert.equal(await page.locator('body > [inert]').count(), 0)
})

test('a View cannot take back by itself a mode that the user has left', async () => {
  const view = await stage.show('pushy')
  assert.equal(await requestMode(view, 'fullscreen'), 'fullscreen')
  await press(await cardOf(view), 'Leave fullscreen')
  assert.equal(await requestMode(view, 'fullscreen'), 'inline')
  await view.locator('#note').click()
  assert.equal(await requestMode(view, 'fullscreen'), 'fullscreen')
  assert.equal(await requestMode(view, 'inline'), 'inline')
})

test("a mode that the resource does not declare is neither offered nor granted, whatever the handshake says", async () => {
  const view = await stage.show('modest', { tool: 'modest' })
  const card = await cardOf(view)
  assert.deepEqual([await requestMode(view, 'fullscreen'), await requestMode(view, 'pip')], ['inline', 'inline'])
  assert.deepEqual([await button(card, 'Fullscreen').count(), await button(card, 'Picture-in-picture').count()], [0, 0])
})

test('a new call opens in its preferred mode', async () => {
  const view = await stage.show('grand', { tool: 'grand' })
  await becomes(async () => (await contextOf(view)).displayMode, 'fullscreen')
  await press(await cardOf(view), 'Leave fullscreen')
})

test("the header's menu locates an App in the chat, and opens an entrypoint without the model", async () => {
  await stage.say('long')
  await press(page, 'Apps')
  await screenshot(page, 'apps-menu')
  await press(menuRow('modest'), 'Locate in chat')
  await becomes(() => isOnTop(page.getByRole('group', { name: 'App modest' })), true)

  const steps = stage.model.steps.length
  await press(page, 'Apps')
  await press(menuRow('notes'), 'Open')
  const card = page.getByRole('group', { name: 'App notes' })
  await becomes(() => placeOf(card), 'dock')
  const [view] = await until('its View', async () => {
    const views = await findViews(page, () => window.probe?.result && !probe.tag)
    return views.length && views
  })
  assert.deepEqual(await awaitMessage(view, 'ui/notifications/tool-input'), { arguments: {} })
  assert.equal(stage.model.steps.length, steps)
  await press(card, 'Close')
  await card.waitFor({ state: 'detached' })
})

test('a docked App is back in the side panel after a page reload, and closing the panel returns it to the chat', async () => {
  await stage.newChat()
  await press(await cardOf(await stage.show('docked')), 'Move to the side panel')
  await page.getByText('is in the side panel').waitFor()
  await page.reload()
  const view = await probeView(page, 'docked')
  const card = await cardOf(view)
  await becomes(() => placeOf(card), 'dock')
  await page.getByText('is in the side panel').waitFor()
  assert.deepEqual(await liveTags(), ['docked'])
  await page.getByRole('tab', { name: 'show' }).hover()
  await page.getByRole('button', { name: /^Close/ }).click()
  await becomes(() => placeOf(card), 'inline')
  assert.ok((await callTool(view, 'echo')).result)
})

test('only Views near the window start, the others hold their place, and at most 12 live', async () => {
  const tags = Array.from({ length: 15 }, (_, index) => `many-${index}`)
  const session = await dsh.newSession()
  await dsh.say(session, tags.map(tag => call('probe', 'show', { tag })).join('\n'))
  await openSession(page, dsh, session)
  const last = await probeView(page, tags.at(-1))
  const [seats, chatHeight] = [page.locator('[data-porthole-app]'), () => page.locator(CHAT).evaluate(chat => chat.scrollHeight)]
  const heightAtFirst = await chatHeight()
  assert.ok((await page.locator('.porthole-card').count()) < 8)
  await last.evaluate(() => (probe.handlers['ui/resource-teardown'] = () => probe.request('ui/set-view-state', { state: { saved: true } })))

  for (const index of [12, 9, 6, 3, 0]) {
    await seats.nth(index).evaluate(seat => seat.scrollIntoView())
    await probeView(page, tags[index])
  }
  await until('the last View to be torn down', () => last.isDetached())
  await becomes(async () => (await liveTags()).length, 12)
  assert.equal(await chatHeight(), heightAtFirst)

  await seats.last().evaluate(seat => seat.scrollIntoView())
  assert.deepEqual((await contextOf(await probeView(page, tags.at(-1)))).viewState, { saved: true })
})

test('without moveBefore, a View that must move is torn down properly and restored', async () => {
  await page.close()
  stage.page = await newPage(stage.browser)
  await stage.page.addInitScript(() => delete Element.prototype.moveBefore)
  await dsh.newSession('elsewhere')
  await stage.newChat('older')
  let view = await stage.show('older')
  const card = await cardOf(view)
  for (const mode of ['fullscreen', 'pip', 'inline']) assert.equal(await requestMode(view, mode), mode)

  for (const [name, place] of [['Move to the side panel', 'dock'], ['Back to the chat', 'inline']]) {
    await view.evaluate(state => (probe.handlers['ui/resource-teardown'] = () => probe.request('ui/set-view-state', { state })), { place })
    await press(card, name)
    await until('the View to end', () => view.isDetached())
    view = await probeView(stage.page, 'older')
    assert.deepEqual([await placeOf(card), (await contextOf(view)).viewState], [place, { place }])
  }
  await sidebarEntry(stage.page, 'elsewhere').click()
  await until('the View to end', () => view.isDetached())
  await sidebarEntry(stage.page, 'older').click()
  assert.ok((await callTool(await probeView(stage.page, 'older'), 'echo')).result)
})
