// docs/observe.md, against the code.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { porthole } from '../lib/commands.mjs'
import { assertLimits, constant, tableRows } from '../servers/support/limits.mjs'
import { overStdio } from './support/client.mjs'

const PAGE = 'docs/observe.md'
const namesUnder = heading => tableRows(PAGE, heading).map(([first]) => first.match(/[\w-]+/)[0])
const own = (file, name) => constant(`host/src/observe/${file}.rs`, name)
const scene = name => constant('observe-shell/scene/src/limits.rs', name)

test("the options are the command's, and the arguments the tool's", async () => {
  const { stdout } = await porthole(['observe', '--help'])
  assert.deepEqual([...namesUnder('# Observe'), '--log'], stdout.match(/(?<=^ +)--\w+/gm))
  await using server = await overStdio([])
  assert.deepEqual(namesUnder('## The tool'), Object.keys(server.tools[0].inputSchema.properties))
})

test('the limits are those of the code', () => {
  assertLimits(PAGE, {
    'Boxes; nodes looked at; depth': ['MAX_BOXES', 'MAX_VISITS', 'MAX_DEPTH'].map(scene),
    "An element's text, id or class": [scene('MAX_LABEL_CHARS')],
    "Elements in the model's text": [own('summary', 'MAX_LINES')],
    'Screenshot in a result': [own('observation', 'MAX_RESULT_IMAGE_BYTES')],
    'Screenshot in the App or the static page': [scene('MAX_IMAGE_CHARS') / 4 * 3, scene('MAX_IMAGE_CHARS')],
    "A file, or one adb command's output": [own('mod', 'MAX_CAPTURE_BYTES')],
    'One adb command': [own('adb', 'COMMAND_TIMEOUT')],
  })
})
