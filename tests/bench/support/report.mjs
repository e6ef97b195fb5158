// Turns the figures of several runs into the rows of one table.
import { median, round } from './numbers.mjs'
import { verdict } from './targets.mjs'

function summary(runs, name) {
  const figures = runs.flat().filter(figure => figure.name === name)
  if (!figures.length) return
  const values = figures.map(figure => figure.value)
  const value = median(values)
  // The note is that of the run nearest the median.
  const [typical] = figures.toSorted((a, b) => Math.abs(a.value - value) - Math.abs(b.value - value))
  return { ...typical, value, values }
}

/** Above 1 when Porthole is better. A difference that noise made negative counts as 0. */
function ratioOf(ours, peer) {
  const [a, b] = [peer.value, ours.value].map(value => Math.max(0, value))
  if (a === b) return 1
  return ours.better === 'lower' ? a / b : b / a
}

/** Each argument is a list of runs, and each run a list of figures. */
export function rowsOf(ourRuns, peerRuns) {
  return [...new Set(ourRuns.flat().map(figure => figure.name))].map(name => {
    const [ours, peer] = [summary(ourRuns, name), summary(peerRuns, name)]
    const ratio = peer && ratioOf(ours, peer)
    return { name, ours, peer, ratio, verdict: verdict(ours, ratio) }
  })
}

function cell(figure) {
  if (!figure) return ''
  const { value, values, unit } = figure
  return `${round(value)} ${unit}${values.length > 1 ? ` (${round(Math.min(...values))} to ${round(Math.max(...values))})` : ''}`
}

/** A Markdown table without the columns that are empty throughout. */
export function table(rows) {
  const columns = Object.entries({
    Figure: row => row.name,
    'Median (range)': row => cell(row.ours),
    Peer: row => cell(row.peer),
    Ratio: row => (row.ratio === undefined ? '' : `${round(row.ratio)}x`),
    Target: row => row.verdict,
    Note: row => row.ours.note ?? '',
  }).map(([title, text]) => [title, '---', ...rows.map(text)]).filter(cells => cells.slice(2).some(Boolean))
  const padded = columns.map(cells => cells.map(text => text.padEnd(Math.max(...cells.map(({ length }) => length)))))
  return padded[0].map((_, line) => `| ${padded.map(cells => cells[line]).join(' | ')} |`).join('\n')
}
