// The frame around a View, its size and theme, and the dialogs of servers.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import schema from '@modelcontextprotocol/ext-apps/schema.json' with { type: 'json' }
import { CHAT, screenshot } from '../lib/browser.mjs'
import { answerPrompt, consentPrompt } from '../lib/consent.mjs'
import { call } from '../lib/model.mjs'
import { openStage } from '../lib/stage.mjs'
import { probeView } from '../lib/views.mjs'
import { until } from '../lib/wait.mjs'
import { ask } from '../probe/drive.mjs'
import { becomes, button, cardOf, contextOf, isOnTop, logOf, press, reportHeight, serverWith } from './support/cards.mjs'
import { startSite } from './support/site.mjs'

const CLEAR = '<style>body{background:none!important}</style>'
const site = await startSite()
const stage = await openStage({
  tab: { colorScheme: 'light' },
  servers: [serverWith('probe', {
    bare: { ui: { prefersBorder: false }, markup: `${CLEAR}<style>p{color:var(--color-text-primary)}</style>` },
    clear: { markup: `${CLEAR}<style>:root{color-scheme:light dark}</style>` },
    queried: { markup: `${CLEAR}<style>@media (prefers-color-scheme: dark){p{color:#fff}}</style>` },
  })],
})
const { dsh, page } = stage

const heightOf = view => view.evaluate(() => innerHeight)
const setLanguage = preference => dsh.rpc('settings/update', { ns: 'locale', patch: { preference } })

/** The colour on screen near the bottom right corner of an element, as `rgb(r, g, b)`. */
async function paintOf(locator) {
  // Near the window's end, dsh's composer lies over it.
  await locator.evaluate(element => element.scrollIntoView({ block: 'center' }))
  const png = (await locator.screenshot()).toString('base64')
  return page.evaluate(async data => {
    const image = await createImageBitmap(new Blob([Uint8Array.fromBase64(data)]))
    const canvas = new OffscreenCanvas(1, 1).getContext('2d')
    canvas.drawImage(image, 20 - image.width, 20 - image.height)
    return `rgb(${canvas.getImageData(0, 0, 1, 1).data.slice(0, 3).join(', ')})`
  }, png)
}

/** Has the server ask, lets `answer` use the dialog, and gives what the server heard. */
async function elicit(question, answer) {
  const turn = stage.say(call('probe', 'plain', { elicit: question }))
  const dialog = page.getByRole('dialog')
  await answer(dialog)
  await turn
  await dialog.waitFor({ state: 'detached' })
  return JSON.parse(stage.model.lastToolResult().text)
}

test("the frame names the App and its server, and offers the text result, the log and a reload", async () => {
  const view = await stage.show('framed')
  const card = await cardOf(view)
  assert.match(await card.innerText(), /^show\s+probe\s*$/)
  await button(card, 'Text result').press('Enter')
  await card.getByText('done framed').waitFor()
  assert.equal(await button(card, 'Text result').getAttribute('aria-expanded'), 'true')

  await view.evaluate(() => probe.post({ method: 'notifications/message', params: { level: 'info', data: '<b>only text</b>' } }))
  await press(card, 'Log')
  await card.getByText('info: <b>only text</b>').waitFor()
  assert.match(await logOf(card), /no network access.*CSP: default-src 'none'/s)

  await press(card, 'Reload')
  await until('the View to end', () => view.isDetached())
  await probeView(page, 'framed')
})

test('a missing View leaves the text result, the reason and Retry, which works once the View is there', async () => {
  await stage.say(call('probe', 'show_missing', { tag: 'absent' }))
  const card = page.getByRole('group', { name: 'App show_missing' })
  await card.getByText(/cannot be shown: .*no resource ui:\/\/probe\/missing/).waitFor()
  await card.getByText('done absent').waitFor()
  await screenshot(page, 'apps-missing')
  await ask(await stage.show('supplier'), 'tools/call', { name: 'echo', arguments: { addView: 'ui://probe/missing' } })
  await button(card, 'Retry').click({ delay: 50 })
  await probeView(page, 'absent')
})

test('the height follows the View within bounds, and settles for one that always wants more', async () => {
  const view = await stage.show('heights')
  for (const [reported, expected] of [[333.2, 334], [1e9, 4000], [1, 32], [200, 200]]) {
    await reportHeight(view, reported)
    await becomes(() => heightOf(view), expected)
  }
  await view.page().locator('.porthole-card').last().scrollIntoViewIfNeeded()
  const settled = await view.evaluate(() => new Promise(resolve => {
    let quiet
    const wantMore = () => {
      probe.post({ method: 'ui/notifications/size-changed', params: { height: innerHeight + 16 } })
      clearTimeout(quiet)
      quiet = setTimeout(() => resolve(innerHeight), 1500)
    }
    addEventListener('resize', wantMore)
    wantMore()
  }))
  assert.ok(settled < 1000, `it grew to ${settled}`)
})

test('the wheel scrolls the View, and the chat once the View is at its end', async () => {
  await stage.say('long')
  const view = await stage.show('wheel')
  await view.evaluate(() => {
    document.body.style.height = '400px'
    scrollTo(0, 200)
  })
  const chatTop = () => page.locator(CHAT).evaluate(chat => chat.scrollTop)
  const before = await chatTop()
  await (await cardOf(view)).hover()
  await until('the chat to scroll', async () => {
    await page.mouse.wheel(0, -100)
    return (await chatTop()) < before - 50
  }, { every: 700 })
  assert.equal(await view.evaluate(() => scrollY), 0)
  await stage.newChat()
})

test("a View gets exactly the SDK's 76 style variables, each with a usable value", async () => {
  const view = await stage.show('variables')
  const { variables } = (await contextOf(view)).styles
  const names = schema.$defs.McpUiStyleVariableKey.anyOf.map(name => name.const)
  assert.equal(names.length, 76)
  assert.deepEqual(Object.keys(variables).toSorted(), names.toSorted())
  const properties = [[/^--color/, 'color'], [/weight/, 'font-weight'], [/line-height/, 'line-height'], [/sans|mono/, 'font-family'], [/shadow/, 'box-shadow'], [/./, 'width']]
  for (const [name, value] of Object.entries(variables)) {
    const [, property] = properties.find(([pattern]) => pattern.test(name))
    assert.ok(!value.includes('var(') && await view.evaluate(pair => CSS.supports(...pair), [property, value]), `${name}: ${value}`)
  }
})

test("Views follow dsh's theme and not the system's, without a reload or a backdrop", async () => {
  const [bare, queried] = [await stage.show('bare', { tool: 'bare' }), await stage.show('queried', { tool: 'queried' })]
  const cards = await Promise.all([bare, queried, await stage.show('clear', { tool: 'clear' })].map(cardOf))
  // Playwright would force its scheme on every frame.
  await page.emulateMedia({ colorScheme: null })
  for (const theme of ['dark', 'light']) {
    await dsh.setTheme(theme)
    await becomes(async () => (await contextOf(bare)).theme, theme)
    await becomes(() => queried.evaluate(() => matchMedia('(prefers-color-scheme: dark)').matches), theme === 'dark')
    const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor)
    const told = (await contextOf(bare)).styles.variables['--color-background-primary']
    assert.equal(await bare.evaluate(color => Object.assign(document.head.style, { color }).color, told), background)
    await bare.evaluate(() => Object.entries(probe.host.hostContext.styles.variables).forEach(pair => document.body.style.setProperty(...pair)))
    for (const card of cards) await becomes(() => paintOf(card), background)
    await screenshot(page, `apps-theme-${theme}`)
  }
})

test('prefersBorder: false takes the border and the background away', async () => {
  const look = name => page.getByRole('group', { name }).last().evaluate(card => {
    const { borderTopColor, backgroundColor } = getComputedStyle(card)
    return [borderTopColor, backgroundColor].map(color => color !== 'rgba(0, 0, 0, 0)')
  })
  await stage.show('bordered')
  await stage.show('borderless', { tool: 'bare' })
  assert.deepEqual([await look('App show'), await look('App bare')], [[true, true], [false, false]])
})

test("a View is told of a new width and language, and the frame and prompts speak dsh's language", async () => {
  const view = await stage.show('language')
  const card = await cardOf(view)
  const { width } = (await contextOf(view)).containerDimensions
  await page.setViewportSize({ width: 600, height: 1000 })
  await until('a narrower View', async () => (await contextOf(view)).containerDimensions.width < width)
  await becomes(() => view.evaluate(() => Math.abs(probe.host.hostContext.containerDimensions.width - innerWidth) <= 1), true)
  await page.setViewportSize({ width: 1280, height: 1000 })

  await Promise.all([setLanguage('zh'), dsh.setTheme('dark')])
  await becomes(async () => (await contextOf(view)).locale, 'zh-CN')
  await press(card, '日志')
  await press(page, '应用')
  await screenshot(page, 'apps-chinese')
  await page.keyboard.press('Escape')
  const opened = ask(view, 'ui/open-link', { url: site.origin })
  await button(consentPrompt(page), '始终允许').click({ trial: true })
  await screenshot(page, 'apps-chinese-prompt')
  await answerPrompt(page, '拒绝')
  await opened
  await Promise.all([setLanguage('en'), dsh.setTheme('light')])
  await button(card, 'Log').waitFor()
})

test('a prompt is above a fullscreen App, starts on Deny, and takes Escape for itself', async () => {
  const view = await stage.show('prompting')
  const card = await cardOf(view)
  await press(card, 'Fullscreen')
  const opened = ask(view, 'ui/open-link', { url: site.origin })
  await becomes(() => isOnTop(consentPrompt(page)), true)
  assert.equal(await page.evaluate(() => document.activeElement.textContent), 'Deny')
  await page.keyboard.press('Escape')
  assert.equal((await opened).result.isError, true)
  await press(card, 'Leave fullscreen')
})

test("a server's form is shown, checked and answered with the schema's types", async () => {
  const properties = {
    name: { type: 'string', title: 'Name', description: 'As on your ticket' },
    seats: { type: 'integer', title: 'Seats', minimum: 1, default: 2 },
    meal: { type: 'string', title: 'Meal', oneOf: [{ const: 'v', title: 'Vegetarian' }, { const: 'f', title: 'Fish' }] },
    extras: { type: 'array', title: 'Extras', items: { type: 'string', enum: ['bag', 'wifi'] } },
    window: { type: 'boolean', title: 'Window seat' },
  }
  const question = { message: 'Who is <b>travelling</b>?', requestedSchema: { type: 'object', properties, required: ['name'] } }
  const accepted = await elicit(question, async dialog => {
    await dialog.getByText(question.message).waitFor()
    await press(dialog, 'Send')
    await dialog.getByLabel('Name').fill('艾达')
    await dialog.getByLabel('Meal').selectOption('Fish')
    await dialog.getByLabel('Extras').selectOption(['wifi'])
    await dialog.getByLabel('Window seat').check()
    await screenshot(page, 'apps-form')
    await dialog.getByLabel('Name').press('Enter')
  })
  assert.deepEqual(accepted, { action: 'accept', content: { name: '艾达', seats: 2, meal: 'f', extras: ['wifi'], window: true } })
  assert.deepEqual(await elicit(question, dialog => press(dialog, 'Decline')), { action: 'decline' })
  assert.deepEqual(await elicit(question, dialog => dialog.getByLabel('Name').press('Escape')), { action: 'cancel' })
})

test("a server's URL is shown, and opened only when the user agrees", async () => {
  const url = `${site.origin}/confirm`
  const answer = await elicit({ mode: 'url', elicitationId: 'one', message: 'Confirm the booking', url }, async dialog => {
    await dialog.getByText(url).waitFor()
    assert.deepEqual(site.hits, [])
    await screenshot(page, 'apps-url')
    await press(dialog, 'Open link')
  })
  assert.deepEqual(answer, { action: 'accept' })
  await until('the link to open', () => site.hits.includes('/confirm'))
})
