// Load loops that run inside a probe View.
import { call } from '../../lib/model.mjs'
import { probeView } from '../../lib/views.mjs'
import { loadFigures } from './figures.mjs'
import { PAYLOADS } from './load.mjs'
import { withQuietTab } from './timed.mjs'

/** The source of an expression, in the View, for the text of `bytes` characters that the server sent. */
export const BY_TOOL_CALL = "(await probe.call('echo', { bytes })).structuredContent.pad"
export const BY_RESOURCE_READ = "(await probe.request('resources/read', { uri: 'probe://bytes/' + bytes })).contents[0].text"

export async function roundTrips(dsh, name, fetchText) {
  const session = await dsh.newSession()
  return withQuietTab(dsh, session, async quiet => {
    await dsh.say(session, call('probe', 'show', { tag: 'echo' }))
    const figures = []
    for (const [size, bytes] of Object.entries(PAYLOADS)) {
      figures.push(...loadFigures(`${name}, ${size}`, await quiet.load(page => probeView(page, 'echo'), `async (bytes = ${bytes}) => {
        if (${fetchText}.length !== bytes) throw new Error('wrong result')
      }`)))
    }
    return figures
  })
}
