// `porthole check`, and the frame of the command line.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { outputOf, porthole, run } from '../lib/commands.mjs'
import { counterServer, exampleServer } from '../lib/examples.mjs'
import { scratch } from '../lib/paths.mjs'
import { probeLog, probeServer, startHttpProbe } from '../probe/config.mjs'
import { commandOf } from './open-page.mjs'

function file(name, text) {
  const path = join(scratch(), name)
  writeFileSync(path, text)
  return path
}

/** The exit code, and each finding that is not "ok" as "level rule subject". */
async function check(args, options) {
  const { code, stdout } = await porthole(['check', '--json', ...args], options)
  const { findings } = JSON.parse(stdout)
  const faults = findings.filter(({ level }) => level !== 'ok')
  return { code, findings, faults: faults.map(({ level, rule, subject }) => `${level} ${rule} ${subject}`) }
}

test('an official example passes', async () => {
  const { code, stdout } = await porthole(['check', ...commandOf(exampleServer('basic-vanillajs'))])
  assert.equal(code, 0)
  assert.match(stdout, /^ok +server: 1 tool, 1 with a View\n[^]*\n0 errors, 0 warnings\n$/)
})

test('an App that needs eval gets a warning and still passes', async () => {
  const { code, faults } = await check(commandOf(exampleServer('threejs')))
  assert.equal(code, 0)
  assert.deepEqual(faults.map(fault => fault.split(',')[0]), ['warning size server', 'warning eval server'])
})

test('each fault is found, and no tool is called', async () => {
  const log = join(scratch(), 'log')
  const tool = (name, _meta) => ({ name, inputSchema: { type: 'object' }, _meta })
  const tools = [
    tool('nobody', { ui: { visibility: ['everyone'] } }),
    tool('half', { ui: { visibility: ['model', 'apps'] } }),
    tool('flat', { 'ui/resourceUri': 'ui://probe/tiny' }),
    tool('misplaced', { ui: { csp: {} } }),
  ]
  const html = file('view.html', '<!doctype html><script src="https://cdn.example.com/a.js"></script><script>/* padding */</script>')
  const ui = { csp: { connectDomains: ['*'] } }
  const server = probeServer('probe', `--log=${log}`, `--tools=${JSON.stringify(tools)}`, `--html=${html}`, `--ui=${JSON.stringify(ui)}`)
  const { code, faults } = await check(commandOf(server))
  assert.equal(code, 1)
  assert.deepEqual(faults.filter(fault => !/400k|4m/.test(fault)), [
    'error tool server',
    'error visibility server, tool half',
    'warning resource-uri server, tool flat',
    'warning misplaced server, tool misplaced',
    'error csp server, ui://probe/600k',
    'warning size server, ui://probe/600k',
    'error undeclared server, ui://probe/600k',
    'error resource server, ui://probe/missing',
    'error csp server, ui://probe/tiny',
    'error undeclared server, ui://probe/tiny',
  ])
  const methods = probeLog(log).map(({ method }) => method)
  assert.ok(methods.includes('resources/read') && !methods.includes('tools/call'))
})

test('a wrong MIME type is an error', async () => {
  const { findings } = await check(commandOf(probeServer('probe', '--mime=text/html')))
  assert.match(findings.find(({ subject }) => subject.endsWith('tiny')).message, /has the MIME type "text\/html"/)
})

test('a URL is checked like a command', async () => {
  using probe = await startHttpProbe()
  const { faults } = await check([probe.entry.url, '--header', 'X-Key: a'])
  assert.deepEqual(faults.filter(fault => fault.startsWith('error')), ['error resource server, ui://probe/missing'])
})

test('a server that does not start is explained by its stderr', async () => {
  const { code, stdout } = await porthole(['check', ...commandOf(probeServer('probe', '--start=exit'))])
  assert.equal(code, 1)
  assert.match(stdout, /probe: refusing to start/)
})

test('a command that is missing is reported once', async () => {
  const { stdout, stderr } = await porthole(['check', '--', 'no-such-program'])
  assert.equal(`${stdout}${stderr}`.match(/was not found/g).length, 1)
})

test('a command without -- gets the way to write it', async () => {
  for (const words of [['node', 'server.js'], ['npx', '-y', 'server'], ['--env', 'A=1', 'node']]) {
    const { code, stderr } = await porthole(['check', ...words])
    assert.equal(code, 2)
    assert.deepEqual(stderr.match(/tip: .*/g), ["tip: a server's command goes after '--': porthole check -- node server.js"])
  }
})

test('a secret reaches the command only through --env', async () => {
  const script = ['--', process.execPath, '-e', 'console.error("length", process.env.MY_KEY?.length)']
  const said = async (...flags) => (await porthole(['check', ...flags, ...script], { env: { MY_KEY: 'abc' } })).stdout.match(/length (\w+)/)[1]
  assert.deepEqual([await said(), await said('--env', 'MY_KEY'), await said('--env', 'MY_KEY=${x}y')], ['undefined', '3', '5'])
})

test("a file's problems point at their lines, and cost only their server", async () => {
  const good = JSON.stringify({ command: counterServer().command })
  const path = file('mcp.json', `\ufeff{\r\n"servers": {\r\n"good": ${good},\r\n"bad": {\r\n"url": "ftp://a", }, }, }`)
  const { code, faults, findings } = await check(['--config', path])
  assert.equal(code, 1)
  assert.deepEqual(faults.filter(fault => fault.startsWith('error')), [`error config ${path}:5`])
  assert.ok(findings.some(({ subject, rule, level }) => subject === 'good' && rule === 'connect' && level === 'ok'))
})

test('what cannot be opened ends with one message', async () => {
  const path = file('mcp.yml', 'servers:\n  - serverName: a\n   command: x\n')
  for (const [args, message] of [
    [['--config', path], /^porthole: .*mcp\.yml:3: invalid YAML: .*\n$/],
    [['--config', `${path}.none`], /^porthole: cannot read .*mcp\.yml\.none: .*\n$/],
    [['node'], /^porthole: "node" is no URL; put a command after --/],
    [['--watch', `${path}.none`, '--', 'node'], /^porthole: cannot watch /],
  ]) {
    const { code, stdout, stderr } = await porthole(['open', '--no-browser', ...args])
    assert.deepEqual([code, stdout], [1, ''])
    assert.match(stderr, message)
  }
})

test('the help has examples, and the completions load', async () => {
  assert.match(await outputOf(porthole(['--version'])), /^porthole \d+\.\d+\.\d+/)
  for (const command of [[], ['open'], ['check'], ['doctor']]) {
    assert.match(await outputOf(porthole([...command, '--help'])), /Examples:\n {2}porthole /)
  }
  const script = await outputOf(porthole(['completions', 'bash']))
  const input = `${script}\nCOMP_WORDS=(porthole doc); COMP_CWORD=1; _porthole porthole doc porthole; echo "\${COMPREPLY[@]}"`
  assert.equal(await outputOf(run('bash', [], { input })), 'doctor\n')
})
