// View -> tools/call -> View, against a server that answers at once.
import { call } from '../lib/model.mjs'
import { probeView } from '../lib/views.mjs'
import { callTool } from '../probe/drive.mjs'
import { loadFigures } from './support/figures.mjs'
import { PAYLOADS } from './support/load.mjs'
import { withQuietTab, withTimedDsh } from './support/timed.mjs'

export const compared = true

export default plugin => withTimedDsh(plugin, async dsh => {
  const session = await dsh.newSession()
  return withQuietTab(dsh, session, async quiet => {
    const view = page => probeView(page, 'echo')
    await dsh.say(session, call('probe', 'show', { tag: 'echo' }))
    await callTool(await view(quiet.page), 'echo')
    const figures = []
    for (const [size, bytes] of Object.entries(PAYLOADS)) {
      figures.push(...loadFigures(`View round trip, ${size}`, await quiet.load(view, `async () => {
        const result = await probe.call('echo', { bytes: ${bytes} })
        if (result.structuredContent.pad.length !== ${bytes}) throw new Error('wrong result')
      }`)))
    }
    return figures
  })
})
