// The handshake, the sandbox, the display modes and storage, in Firefox.
import { openFirefoxStage } from './support/firefox.mjs'
import { serversWith, testHandshake, testModes, testSandbox, testStorage } from './support/guarantees.mjs'

const stage = await openFirefoxStage({ servers: serversWith() })

testHandshake(stage)
testSandbox(stage)
testModes(stage)
testStorage(stage)
