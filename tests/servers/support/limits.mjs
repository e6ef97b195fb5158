// Holds the table of limits in a page of the manual to the constants in the Rust sources.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { projectPath } from '../../lib/paths.mjs'

const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20, MB: 10 ** 6 }
const read = path => readFileSync(projectPath(path), 'utf8')

/** The cells of each row, in the first table under a heading. */
export function tableRows(page, heading) {
  const [table] = read(page).split(`${heading}\n`)[1].match(/^(\|.*\n)+/m)
  return table.trim().split('\n').slice(2).map(row => row.slice(2, -2).split(' | '))
}

/** The value of a constant that is a product of numbers, or a number of seconds. */
export function constant(file, name) {
  const [, expression] = read(file).match(new RegExp(`const ${name}: \\w+ = (.*);`))
  return expression.replaceAll('_', '').match(/\d+/g).reduce((product, factor) => product * factor, 1)
}

/** The numbers in each row's limit, in bytes where they have a unit. */
export function assertLimits(page, expected) {
  const numbers = text => [...text.matchAll(/\b(\d[\d,]*)(?: (KiB|MiB|MB))?/g)].map(([, digits, unit]) => digits.replaceAll(',', '') * (UNITS[unit] ?? 1))
  assert.deepEqual(Object.fromEntries(tableRows(page, '## Limits').map(([what, limit]) => [what, numbers(limit)])), expected)
}
