// Generated screenshots, and captures of them in every shape.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { crc32, deflateSync } from 'node:zlib'
import { scratch } from '../../lib/paths.mjs'

/** A PNG whose pixel at x, y is `colourAt(x, y)`, an [r, g, b]. */
export function png(width, height, colourAt = () => [255, 255, 255]) {
  const stride = 1 + width * 3
  const rows = Buffer.alloc(stride * height)
  for (let y = 0; y < height; y++) for (let x = 0; x < width; x++) rows.set(colourAt(x, y), y * stride + 1 + x * 3)
  const word = value => Buffer.from(Uint32Array.of(value).buffer).reverse()
  const chunk = (type, data) => {
    const body = Buffer.concat([Buffer.from(type), data])
    return Buffer.concat([word(data.length), body, word(crc32(body))])
  }
  const header = Buffer.concat([word(width), word(height), Buffer.of(8, 2, 0, 0, 0)])
  return Buffer.concat([Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'), chunk('IHDR', header), chunk('IDAT', deflateSync(rows, { level: 1 })), chunk('IEND', Buffer.of())])
}

/** A PNG of three bytes a pixel, since its seeded noise does not compress. */
export function noise(width, height) {
  let state = 1
  return png(width, height, () => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return [state & 255, state >> 8 & 255, state >> 16 & 255]
  })
}

/** Three coloured blocks that fit a screen of 300 by 300 units, and look different after any turn. */
export const BLOCKS = [
  { text: 'Red', colour: [255, 0, 0], bounds: [20, 30, 140, 90] },
  { text: 'Cyan', colour: [0, 255, 255], bounds: [170, 110, 290, 200] },
  { text: 'Magenta', colour: [255, 0, 255], bounds: [41, 223, 99, 287] },
]

/** The blocks on a screen of `width` by `height` units. The image needs `turns` quarter turns anticlockwise to be upright. */
export function screenOfBlocks(width, height, { scale = 1, turns = 0 } = {}) {
  const [across, down] = turns % 2 ? [height, width] : [width, height]
  const upright = (x, y) => [[x, y], [y, across - x], [across - x, down - y], [down - y, x]][turns]
  return png(across * scale, down * scale, (column, row) => {
    const [x, y] = upright((column + 0.5) / scale, (row + 0.5) / scale)
    return BLOCKS.find(({ bounds: [left, top, right, bottom] }) => x > left && x < right && y > top && y < bottom)?.colour ?? [235, 235, 235]
  })
}

const id = text => `org.example:id/${text.toLowerCase()}`

export function android(width, height) {
  const node = BLOCKS.map(({ text, bounds }) => ({ text, 'resource-id': id(text), class: 'android.widget.Button', clickable: 'true', bounds }))
  const window = { windowId: 7, bounds: [0, 0, width, height], node }
  return { screenSize: { width, height }, viewHierarchy: { hierarchy: { node: [window] }, windows: [{ id: 7, bounds: window.bounds, hierarchy: window }] } }
}

export function ios(width, height, more) {
  const node = BLOCKS.map(({ text, bounds }) => ({ $: { text, class: 'UIButton', role: 'button', bounds } }))
  const hierarchy = { node: { $: { class: 'XCUIApplication', bounds: [0, 0, width, height] }, node } }
  return { viewHierarchy: { screenWidth: width, screenHeight: height, hierarchy }, ...more }
}

export function skeleton(width, height) {
  const [first, ...rest] = BLOCKS.map(({ text, bounds }) => ({ elementId: id(text), label: text, bounds, affordances: [] }))
  return { screenSize: { width, height }, skeleton: [{ ...first, affordances: ['tap'] }], context: rest }
}

/** A uiautomator dump of the blocks, followed by the nodes in `more`. */
export function dump(width, height, more = '') {
  const node = ({ text, bounds: [left, top, right, bottom] }) =>
    `<node index="0" text="${text}" resource-id="${id(text)}" class="android.widget.Button" content-desc="" clickable="true" password="false" bounds="[${left},${top}][${right},${bottom}]" />`
  return `<?xml version='1.0' encoding='UTF-8' standalone='yes' ?><hierarchy rotation="0"><node text="" class="android.widget.FrameLayout" package="org.example" bounds="[0,0][${width},${height}]">${BLOCKS.map(node).join('')}${more}</node></hierarchy>`
}

export const imageBlock = (bytes, mimeType = 'image/png') => ({ type: 'image', mimeType, data: bytes.toString('base64') })

export const result = (structuredContent, ...blocks) => ({ content: [{ type: 'text', text: 'A screen.' }, ...blocks], structuredContent })

/** Writes a scratch file, and gives its path. Anything but text and bytes is written as JSON. */
export function saved(name, content) {
  const path = join(scratch('capture'), name)
  writeFileSync(path, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content))
  return path
}
