// Runs the real `dsh web` from a scratch home, offline, against the scripted model.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { outputOf, porthole } from './commands.mjs'
import { dshApi } from './dsh-api.mjs'
import { startModel } from './model.mjs'
import { TOOL_PATH, findTool, remove, scratch } from './paths.mjs'
import { freePort } from './ports.mjs'
import { descendants, killAll, killAtExit } from './processes.mjs'
import { PATIENCE_MS, poll } from './wait.mjs'

export const overlay = name => ['--patch', join(import.meta.dirname, 'overlays', `${name}.patch.yml`)]

/** The login URL in what dsh has printed so far. */
export const loginUrlIn = log => log.match(/dsh web: (http:\S+\?token=[\w-]+)\s/)?.[1]

export const installPorthole = home => outputOf(porthole(['install'], { home }))

/**
 * A dsh that is installed but not started.
 * `install(home)` puts a plugin into the home; `false` gives plain dsh. `verbose` keeps turns unfolded.
 * `script` has the options of `startModel`. With `online`, dsh gets this process's environment, and so the real model.
 * `home` is another dsh's, to share.
 */
export async function prepareDsh({ install = installPorthole, verbose = false, script, online = false, home: sharedHome } = {}) {
  const root = scratch('dsh')
  const [home, workspace] = [sharedHome ?? join(root, 'home'), join(root, 'workspace')]
  for (const folder of [home, workspace]) mkdirSync(folder, { recursive: true })
  if (install) await install(home)
  const model = await startModel(script)
  const [port, controlPort] = [await freePort(), await freePort()]
  let child

  function launch(env) {
    const overlays = ['wheel-fix', ...(online ? [] : ['offline'])].flatMap(overlay)
    const outside = online ? process.env : {
      HOME: root, TMPDIR: root, DEEPSEEK_API_KEY: 'dummy', DEEPSEEK_BASE_URL: model.url, DEEPSEEK_SEARCH_BASE_URL: model.url,
    }
    child = killAtExit(spawn(findTool('dsh'), ['web', ...overlays, '--no-open', '--port', String(port)], {
      cwd: workspace,
      stdio: ['ignore', 'pipe', 'pipe'],
      env: { ...outside, PATH: TOOL_PATH, DSH_HOME: home, DSH_TELEMETRY_DISABLED: '1', ...env },
    }))
    Object.assign(dsh, { pid: child.pid, log: '', spawnedAt: performance.now() })
    for (const stream of [child.stdout, child.stderr]) stream.on('data', data => (dsh.log += data))
  }

  // After `start`, this also has the methods of dsh-api.mjs.
  const dsh = {
    origin: `http://127.0.0.1:${port}`, port, controlPort, root, home, workspace, model,
    isUp: () => child?.exitCode === null && child.signalCode === null,
    /** What dsh has printed, on one line, without stack frames and the login URL. */
    complaints: () => dsh.log.split('\n').filter(line => !/^\s+at |token=/.test(line)).join(' ').replace(/\s+/g, ' ').trim(),

    /** Writes the profile's patch: the plugin's row, then `rows`. A running dsh applies it. */
    configure({ servers = [], config, rows = [] } = {}) {
      const row = { id: 'mcp-apps', config: { servers, ...config, control: { port: controlPort, ...config?.control } } }
      // JSON is YAML. Plain dsh has no profile folder until its first start.
      if (install) writeFileSync(join(home, 'profiles/web/cordis.patch.yml'), JSON.stringify([row, ...rows]))
    },

    /** (Re)starts dsh on the same home and port, and waits for the tools of the servers named in `expect`. */
    async start({ servers = [], config, rows, env, expect = servers.map(server => server.serverName), timeout = PATIENCE_MS } = {}) {
      await dsh.stop()
      dsh.configure({ servers, config, rows })
      launch(env)
      await poll(() => !dsh.isUp() || loginUrlIn(dsh.log), { timeout, every: 10 })
      Object.assign(dsh, { readyMs: performance.now() - dsh.spawnedAt, loginUrl: loginUrlIn(dsh.log) })
      if (!dsh.isUp()) throw new Error(`dsh exited: ${dsh.complaints()}`)
      if (!dsh.loginUrl) throw new Error(`dsh was not ready after ${timeout / 1000} s`)
      // dsh also gets ready when a plugin has failed.
      if (dsh.log.includes('did not activate')) throw new Error(dsh.complaints())
      Object.assign(dsh, await dshApi({ loginUrl: dsh.loginUrl, workspace, model }))
      if (verbose) await dsh.rpc('settings/update', { ns: 'ui-chat', patch: { transcriptView: 'verbose' } })
      if (install && expect.length && !(await dsh.seesTools(expect))) {
        throw new Error(`the model was never offered the tools of ${expect.join(', ')}. ${dsh.complaints()}`)
      }
    },

    /** Sends dsh a signal and waits for its exit. What it started is left alone. */
    async signal(name) {
      const force = setTimeout(() => child.kill('SIGKILL'), 20_000)
      child.kill(name)
      await once(child, 'exit')
      clearTimeout(force)
    },

    async stop() {
      if (!dsh.isUp()) return
      const started = descendants(dsh.pid)
      await dsh.signal('SIGTERM')
      killAll(started)
    },

    async close() {
      await dsh.stop()
      model.close()
      remove(root)
    },
    [Symbol.asyncDispose]: () => dsh.close(),
  }
  return dsh
}

/** A running dsh. Takes the options of `prepareDsh` and of `start`. */
export async function startDsh(options = {}) {
  const dsh = await prepareDsh(options)
  try {
    await dsh.start(options)
    return dsh
  } catch (error) {
    await dsh.close()
    throw error
  }
}
