// Compares where the browser paints a screenshot's blocks with where it lays out their boxes.
import assert from 'node:assert/strict'
import { BLOCKS } from './screens.mjs'

/** `view` is a frame, or the page itself, and its drawing must be wholly on screen. */
export async function assertAligned(page, view) {
  const svg = view.locator('svg')
  const hideBoxes = value => svg.evaluate((svg, value) => svg.querySelectorAll('rect').forEach(rect => rect.setAttribute('visibility', value)), value)
  await svg.locator('image').evaluate(image => image.decode())
  await hideBoxes('hidden')
  const shot = await svg.screenshot()
  await hideBoxes('visible')
  const { x, y } = await svg.boundingBox()
  const painted = await page.evaluate(paintedEdges, [shot.toString('base64'), BLOCKS.map(({ colour }) => colour)])

  for (const [index, { text, bounds }] of BLOCKS.entries()) {
    const laidOut = await svg.locator(`rect[x="${bounds[0]}"][y="${bounds[1]}"]`).evaluate(rect => {
      const [box, frame] = [rect.getBBox(), rect.ownerSVGElement.getBoundingClientRect()]
      const corners = [new DOMPoint(box.x, box.y), new DOMPoint(box.x + box.width, box.y + box.height)]
      return corners.map(corner => corner.matrixTransform(rect.getScreenCTM())).flatMap(({ x, y }) => [x - frame.x, y - frame.y])
    })
    // An element's screenshot starts at a whole pixel.
    const expected = laidOut.map((edge, side) => edge + (side % 2 ? y : x) % 1)
    assert.ok(expected.every((edge, side) => Math.abs(edge - painted[index][side]) <= 1), `${text}: its box is at ${expected}, but it is painted at ${painted[index]}`)
  }
}

/** Runs in the page. Gives the edges of the pixels that are nearer to each colour than to any other. */
async function paintedEdges([base64, colours]) {
  const bitmap = await createImageBitmap(new Blob([Uint8Array.from(atob(base64), byte => byte.charCodeAt(0))]))
  const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext('2d')
  context.drawImage(bitmap, 0, 0)
  const { data, width } = context.getImageData(0, 0, bitmap.width, bitmap.height)
  return colours.map(colour => {
    let edges = [Infinity, Infinity, -Infinity, -Infinity]
    for (let pixel = 0; pixel < data.length / 4; pixel++) {
      if (colour.some((level, channel) => Math.abs(level - data[pixel * 4 + channel]) > 117)) continue
      const [x, y] = [pixel % width, Math.floor(pixel / width)]
      edges = [Math.min(edges[0], x), Math.min(edges[1], y), Math.max(edges[2], x + 1), Math.max(edges[3], y + 1)]
    }
    return edges
  })
}
