// The two plugins that are compared, each as the `install` option of `startDsh`.
import { dshPlugin, outputOf, run } from '../../lib/commands.mjs'
import { scratch } from '../../lib/paths.mjs'
import { argv, descendants } from '../../lib/processes.mjs'

export { installPorthole } from '../../lib/dsh.mjs'

export const PEER = '@creative-dswork/dsh-uni-editor@0.3.2'

async function peerHome() {
  const home = scratch('peer')
  // The peer declares an older dsh, so it needs dsh's documented exemption, in this scratch home alone.
  await outputOf(dshPlugin(['allow-version', PEER, '--dsh-version', '0.2.1-rc.2', '--accept-risk'], { home }))
  await outputOf(dshPlugin(['add', PEER], { home }))
  return home
}

let installed
export async function installPeer(home) {
  installed ??= peerHome()
  await outputOf(run('cp', ['-a', `${await installed}/.`, home]))
}

/** The process of Porthole's host, below a running dsh. */
export function hostPid(dsh) {
  const pid = descendants(dsh.pid).find(child => argv(child)[0].endsWith('/bin/porthole'))
  if (!pid) throw new Error('the host is not running')
  return pid
}
