// Capture from Android, against a scripted adb.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { scratch } from '../lib/paths.mjs'
import { isAlive } from '../lib/processes.mjs'
import { shared } from '../lib/stage.mjs'
import { until } from '../lib/wait.mjs'
import { scriptedAdb } from './support/adb.mjs'
import { overStdio } from './support/client.mjs'
import { dump, imageBlock, noise, png, screenOfBlocks } from './support/screens.mjs'

const adb = scriptedAdb()
const server = shared(await overStdio([], { env: { PATH: adb.folder } }))

const DUMP = '-s pixel exec-out uiautomator dump /dev/tty'
const SCREENCAP = '-s pixel exec-out screencap -p'
const IMAGE = screenOfBlocks(320, 700)
const XML = `${dump(300, 600)}UI hierchary dumped to: /dev/tty\n`
const devices = (...lines) => ({ output: `List of devices attached\r\n${lines.join('\r\n')}\r\n\r\n`, error: '* daemon started successfully\n' })
const bytes = (...parts) => Buffer.concat(parts.map(part => Buffer.from(part)))
const script = table => adb.script({ devices: devices('pixel\tdevice'), [DUMP]: XML, [SCREENCAP]: IMAGE, ...table })
const runsOf = wanted => adb.runs().filter(({ command }) => command === wanted)

test('the tree and the image are cut out of what adb prints', async () => {
  const warning = 'WARNING: linker: libdvm.so has text relocations\n'
  const posing = '<node text="ERROR: null root node returned" bounds="[0,0][9,9]"/>'
  script({ [DUMP]: `${warning}${dump(300, 600, posing)}UI hierchary dumped to: /dev/tty\n`, [SCREENCAP]: bytes(warning, IMAGE, warning) })
  const { content, structuredContent } = await server.observe({ includeScreenshotImage: true })
  assert.match(content[0].text, /^Screen of pixel, 320x700\. Elements \(4\)/)
  assert.deepEqual(content[1], imageBlock(IMAGE))
  assert.deepEqual([structuredContent.deviceId, structuredContent.screenSize], ['pixel', { width: 320, height: 700, units: 'physical-pixels' }])
  assert.deepEqual(adb.runs().map(({ command }) => command), ['devices', DUMP, SCREENCAP])
})

test('deviceId picks one of several devices, and a dump between windows is tried again', async () => {
  script({ devices: devices('tablet\tdevice', 'pixel\tdevice'), [DUMP]: ['ERROR: null root node returned by UiTestAutomationBridge.\n', XML] })
  assert.equal((await server.observe({ deviceId: 'pixel' })).structuredContent.skeleton.length, 3)
  assert.equal(runsOf(DUMP).length, 2)
})

for (const [name, table, advice, args] of [
  ['no device', { devices: devices() }, /No Android device.*USB debugging/],
  ['several devices', { devices: devices('a\tdevice', 'b\tdevice') }, /Several.*deviceId to one of: a, b/],
  ['an unknown device', {}, /No device "-d; x".*one of: pixel/, { deviceId: '-d; x' }],
  ['an unauthorized device', { devices: devices('pixel\tunauthorized') }, /accept the USB debugging prompt/],
  ['an offline device', { devices: devices('pixel\toffline') }, /offline.*Reconnect/],
  ['a device that went away', { [DUMP]: { error: "adb: device 'pixel' not found", code: 1 } }, /not found.*adb devices/],
  ['an animation', { [DUMP]: 'ERROR: could not get idle state.\n' }, /Pause videos and animations/],
  ['a sleeping device', { [DUMP]: 'ERROR: null root node returned by UiTestAutomationBridge.\n' }, /Wake and unlock/],
  ['another automation client', { [DUMP]: { error: 'Killed\n', code: 137 } }, /Stop Appium/],
  ['half a dump', { [DUMP]: XML.slice(0, 300) }, /Try again.*XML is invalid/],
]) {
  test(`${name} gives a tool error that says what to do`, async () => {
    script(table)
    const { isError, content } = await server.observe(args)
    assert.match(content[0].text, advice)
    assert.equal(isError, true)
  })
}

test('a missing adb gives a tool error, and --adb names one', async () => {
  script()
  const env = { PATH: scratch('empty') }
  await using without = await overStdio([], { env })
  const { isError, content } = await without.observe()
  assert.deepEqual([isError, /adb was not found.*--adb/.test(content[0].text)], [true, true])
  await using named = await overStdio(['--adb', adb.path], { env })
  assert.equal((await named.observe()).structuredContent.deviceId, 'pixel')
})

test('a failed screenshot costs only the screenshot', async () => {
  for (const [output, reason] of [['', /secure window/], [IMAGE.subarray(0, -5), /cut short/], ['Capturing failed.', /no PNG.*Capturing failed/]]) {
    script({ [SCREENCAP]: output })
    const { content, structuredContent } = await server.observe({ includeScreenshotImage: true })
    assert.deepEqual([content.length, structuredContent.skeleton.length], [1, 3])
    assert.match(structuredContent.screenshotImage.reason, reason)
  }
})

test('of several displays, the lit one that fits the tree is taken', async () => {
  const [dark, lit] = [png(300, 600, () => [0, 0, 0]), screenOfBlocks(300, 600)]
  script({
    [SCREENCAP]: bytes('[Warning] Multiple displays were found, but no display id was specified!\n', dark),
    '-s pixel exec-out dumpsys SurfaceFlinger --display-id': [11, 22, 33].map(id => `Display ${id} (HWC display 0): port=0\n`).join(''),
    [`${SCREENCAP} -d 11`]: dark, [`${SCREENCAP} -d 22`]: lit, [`${SCREENCAP} -d 33`]: noise(400, 700),
  })
  assert.deepEqual((await server.observe({ includeScreenshotImage: true })).content[1], imageBlock(lit))
})

test('a cancelled call ends its adb', async () => {
  script({ [DUMP]: { output: XML, held: true } })
  const controller = new AbortController()
  const refused = assert.rejects(server.observe({}, { signal: controller.signal }))
  const { pid } = await until('the dump', () => runsOf(DUMP)[0])
  controller.abort()
  await refused
  await until('adb to end', () => !isAlive(pid))
})

test('captures of one device take turns', async () => {
  script({ [DUMP]: { output: XML, held: true } })
  const calls = [server.observe(), server.observe()]
  await until('both calls to choose a device', () => runsOf('devices').filter(({ pid }) => !isAlive(pid)).length === 2 && runsOf(DUMP).length)
  adb.release()
  await Promise.all(calls)
  assert.deepEqual(adb.runs().map(({ command }) => command).filter(command => command !== 'devices'), [DUMP, SCREENCAP, DUMP, SCREENCAP])
})
