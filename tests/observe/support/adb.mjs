// A scripted adb: it answers each command line from a table, and logs what it was asked.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { scratch } from '../../lib/paths.mjs'

export function scriptedAdb() {
  const folder = scratch('adb')
  const path = join(folder, 'adb')
  writeFileSync(path, `#!/bin/sh\nexec '${process.execPath}' '${import.meta.filename}' '${folder}' "$@"\n`, { mode: 0o755 })
  return {
    folder, path,
    /**
     * Maps command lines to an answer, or to a list of them, whose last repeats. An answer is text, bytes,
     * or `{ output, error, code, held }`. A held one waits for `release()`.
     */
    script(table) {
      const encode = answer => answer.length === undefined ? { ...answer, output: Buffer.from(answer.output ?? '').toString('base64') } : encode({ output: answer })
      const entries = Object.entries(table).map(([command, answers]) => [command, [answers].flat().map(encode)])
      writeFileSync(join(folder, 'script.json'), JSON.stringify(Object.fromEntries(entries)))
      writeFileSync(join(folder, 'log'), '')
    },
    release: () => writeFileSync(join(folder, 'released'), ''),
    /** `{ command, pid }` for each run since `script`. */
    runs: () => runsIn(folder),
  }
}

const runsIn = folder => readFileSync(join(folder, 'log'), 'utf8').split('\n').filter(Boolean).map(line => JSON.parse(line))

if (import.meta.main) {
  const [folder, ...words] = process.argv.slice(2)
  const command = words.join(' ')
  const answers = JSON.parse(readFileSync(join(folder, 'script.json'), 'utf8'))[command] ?? [{ output: '', error: `unscripted: ${command}`, code: 1 }]
  const { output, error = '', code = 0, held } = answers[runsIn(folder).filter(run => run.command === command).length] ?? answers.at(-1)
  appendFileSync(join(folder, 'log'), `${JSON.stringify({ command, pid: process.pid })}\n`)
  while (held && existsSync(folder) && !existsSync(join(folder, 'released'))) await new Promise(resolve => setTimeout(resolve, 20))
  process.stdout.write(Buffer.from(output, 'base64'))
  process.stderr.write(error)
  process.exitCode = code
}
