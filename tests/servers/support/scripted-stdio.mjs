// scripted.mjs over stdio. Its one argument is the options as JSON.
//
// More options: `start` ("exit" or "hang"), `stubborn` (ignores SIGTERM and the end of input, for two minutes),
// `journal` (a file that gets the tag of every call).
// More arguments: `stderr`, `exit` (a code), `deaf` (stops reading), `flood` (a line to write without end),
// `floodStream`, `describe` (answers with its pid, folder and environment).
import { appendFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { scriptedServer } from './scripted.mjs'

const options = JSON.parse(process.argv[2])
if (options.start === 'exit') throw new Error(`the database is missing ${process.env.API_KEY ?? ''}`)
if (options.stubborn) {
  process.on('SIGTERM', () => {})
  setTimeout(() => process.exit(), 120_000)
}

const lines = createInterface({ input: process.stdin }).on('close', () => options.stubborn || process.exit())

function flood(stream, chunk) {
  stream.write(chunk, () => setImmediate(flood, stream, chunk))
}

const handle = scriptedServer(options, args => {
  if (options.journal) appendFileSync(options.journal, `${args.tag}\n`)
  if (args.stderr) process.stderr.write(args.stderr)
  if (args.exit) process.exit(args.exit)
  if (args.flood) flood(process[args.floodStream ?? 'stdout'], args.flood.repeat(Math.ceil(20_000 / args.flood.length)))
  if (args.deaf) {
    lines.pause()
    setTimeout(() => process.exit(), 120_000)
  }
  if (args.describe) return { pid: process.pid, cwd: process.cwd(), env: process.env }
})
if (options.start !== 'hang') lines.on('line', line => handle(JSON.parse(line), out => process.stdout.write(`${out}\n`)))
