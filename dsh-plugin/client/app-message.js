// Shows a message that an App sent. dsh itself shows only a collapsed row that names no sender.

const MESSAGE_KIND = 'porthole-message'

// oxlint-disable-next-line no-unused-vars
const appMessages = {
  kind: MESSAGE_KIND,
  target: 'chat',
  /** @param {any} event */
  match({ type, data, surfaceOp }) {
    const isOurs = type === 'user/message' && surfaceOp === 'append' && data.source.kind === 'plugin:porthole'
    return isOurs && data.source.app ? { id: String(data.id), role: 'start' } : null
  },
  start: (/** @type {any} */ _, /** @type {any} */ match) => match.event.data,
  update: (/** @type {any} */ context) => context.state,
  /** @param {any} context */
  buildViewNode({ key, id, state: data, start }) {
    if (!data) return null
    const anchorSeq = start.event.seq + 0.01
    return { key, kind: MESSAGE_KIND, id, target: 'chat', data, anchorSeq, location: start.location, visibility: 'visible', groupTree: 'input' }
  },
}

/** @type {(React: any) => (props: { node: { data: any } }) => unknown} */
// oxlint-disable-next-line no-unused-vars
const appMessageComponent = ({ createElement: h }) => ({ node: { data: { source, content } } }) => {
  const label = tr(`Sent by the App of ${source.app}`, `由 ${source.app} 的应用发送`)
  // The first block tells the model the same as the label.
  const text = content.slice(1).map((/** @type {{ text?: string }} */ block) => block.text ?? tr('[image]', '[图片]')).join('\n')
  const bubble = {
    maxHeight: 240, overflowY: 'auto', padding: '10px 16px', whiteSpace: 'pre-wrap', overflowWrap: 'anywhere', fontSize: 'var(--dsh-content-font-size)',
    border: '1px solid var(--dsw-alias-border-l2)', borderRadius: 'var(--dsw-radius-xl)', color: 'var(--dsw-alias-label-primary)',
  }
  return h('section', { 'aria-label': label, style: { display: 'grid', justifyItems: 'end', gap: 4, marginLeft: '20%' } },
    h('span', { style: { fontSize: 12, color: 'var(--dsw-alias-label-tertiary)' } }, label),
    h('div', { style: bubble }, text))
}
