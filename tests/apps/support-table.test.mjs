// The support table of docs/apps.md names only tests that exist.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { projectPath } from '../lib/paths.mjs'

const read = path => readFileSync(path, 'utf8')
const tables = read(projectPath('docs/apps.md')).split('\n## Support\n')[1]
const rows = tables.split('\n').filter(line => line.startsWith('| ') && !/\| (Tests|---) \|$/.test(line))

/** The titles in a test file, and in the support files from which it may take tests. */
function titlesOf(name) {
  const path = projectPath('tests', `${name}.test.mjs`)
  const support = [...read(path).matchAll(/from '(\.\/support\/.+)'/g)].map(([, file]) => join(dirname(path), file))
  return [path, ...support].flatMap(file => [...read(file).matchAll(/^\s*test\((['"`])(.+?)\1, /gm)].map(match => match[2]))
}

test('the table has all 47 requirements', () => {
  const numbers = rows.flatMap(row => row.match(/^\| (\d+) \|/)?.[1] ?? []).map(Number)
  assert.deepEqual(numbers, Array.from({ length: 47 }, (_, index) => index + 1))
})

test('every row names tests, and each of them exists', () => {
  const wrong = rows.flatMap(row => row.split(' | ').at(-1).split('<br>')).filter(mention => {
    const [, file, words] = mention.match(/^`(\S+)` “(.+)”/) ?? []
    return !file || !titlesOf(file).some(title => title.includes(words))
  })
  assert.deepEqual(wrong, [])
})
