// Keeps the porthole binary running.
import { spawn } from 'node:child_process'
import { accessSync, chmodSync, constants } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { MAX_REMEMBERED_REPORTS, MAX_UNREAD_BYTES, RESTART_DELAY_MS, START_WAIT_MS, STOP_WAIT_MS } from './limits.js'
import { Peer, messageOf } from './peer.js'

const WINDOWS = process.platform === 'win32'
const PATH = fileURLToPath(new URL(WINDOWS ? '../bin/porthole.exe' : '../bin/porthole', import.meta.url))
/** dsh's own rule for what a child must not inherit. The binary asks for a secret that a config names. */
const SENSITIVE = /KEY|PASSWORD|SECRET|TOKEN|^DSH_/i

export class Binary {
  /** @type {Peer | undefined} Set while the binary is up and has said that it is ready. */
  peer
  /** @type {import('./peer.js').Methods} What the binary may call. */
  methods = {
    ready: (_, { peer }) => {
      this.peer = peer
      this.#started.resolve(undefined)
    },
    failed: ({ cause }) => void (this.#fatalCause = cause),
    report: ({ message }) => this.report(message),
  }
  /** @type {(() => void)[]} Called whenever a run has ended. */
  onExit = []

  #started = Promise.withResolvers()
  #stopping = new AbortController()
  #lastCause = 'it is still starting'
  /** @type {string | undefined} */
  #fatalCause
  #reported = new Set()

  /**
   * Runs the binary again and again, and returns the function that stops it.
   * @param {string | undefined} home
   * @param {() => unknown} startParams
   */
  start(home, startParams) {
    const supervising = this.#supervise(home, startParams).catch(error => this.report(messageOf(error)))
    return () => {
      this.#stopping.abort()
      return supervising
    }
  }

  /**
   * Sends a request once the binary is up. It is never sent twice.
   * @param {string} method
   * @param {unknown} params
   * @param {AbortSignal} [signal]
   */
  async request(method, params, signal) {
    if (!this.peer) await waitAtMost(START_WAIT_MS, this.#started.promise, signal)
    if (!this.peer) throw new Error(`Porthole is not running: ${this.#lastCause}`)
    return this.peer.request(method, params, { signal })
  }

  /**
   * Sends a notification once the binary is up, or never if it stays down.
   * @param {string} method
   * @param {unknown} params
   */
  notify(method, params) {
    const send = () => this.peer?.notify(method, params)
    if (this.peer) send()
    else void waitAtMost(START_WAIT_MS, this.#started.promise, undefined).then(send)
  }

  /**
   * Shows a message in dsh's output, once. Some profiles speak a protocol on stdout.
   * @param {string} message
   */
  report(message) {
    if (this.#reported.has(message)) return
    if (this.#reported.size === MAX_REMEMBERED_REPORTS) this.#reported.clear()
    this.#reported.add(message)
    console.error(`porthole: ${message}`)
  }

  /**
   * @param {string | undefined} home
   * @param {() => unknown} startParams
   */
  async #supervise(home, startParams) {
    const { signal } = this.#stopping
    let pause = RESTART_DELAY_MS.first
    while (!signal.aborted) {
      const startedAt = performance.now()
      this.#lastCause = await this.#run(home, startParams).catch(error => `cannot run ${PATH}: ${messageOf(error)}`)
      // Calls that wait for a run which never got ready fail now, with its cause.
      this.#started.resolve(undefined)
      this.#started = Promise.withResolvers()
      for (const listener of this.onExit) listener()
      if (signal.aborted) break
      this.report(`${this.#lastCause}; starting it again`)
      if (performance.now() - startedAt > RESTART_DELAY_MS.resetAfter) pause = RESTART_DELAY_MS.first
      await waitAtMost(pause, undefined, signal)
      pause = Math.min(pause * 2, RESTART_DELAY_MS.longest)
    }
    this.#lastCause = 'the plugin was stopped'
    this.#started.resolve(undefined)
  }

  /**
   * One run of the binary. Resolves to the cause of its end.
   * @param {string | undefined} home
   * @param {() => unknown} startParams
   */
  async #run(home, startParams) {
    // Serialised here, where a row that is not JSON fails the run and not an event handler.
    const params = JSON.parse(JSON.stringify(startParams()))
    const child = launch(home)
    const ended = new Promise((resolve, reject) => {
      child.on('error', reject)
      child.on('exit', (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`))
    })
    /** @param {string} cause */
    const kill = cause => {
      this.#fatalCause ??= cause
      child.kill('SIGKILL')
    }
    const peer = new Peer(line => {
      if (child.stdin.writableLength > MAX_UNREAD_BYTES) kill('the binary stopped reading its input')
      else child.stdin.write(line)
    }, this.methods)
    const stop = () => {
      child.stdin.end()
      setTimeout(() => child.kill('SIGKILL'), STOP_WAIT_MS).unref()
    }
    this.#fatalCause = undefined
    this.#stopping.signal.addEventListener('abort', stop)
    let cause = 'the binary could not be run'
    try {
      // A broken pipe is followed by the exit, which says more. With no descriptor left, there are no pipes.
      child.stdin?.on('error', () => {})
      child.stdout?.on('error', () => {})
      child.stdout?.setEncoding('utf8').on('data', text => {
        try {
          peer.receive(text)
        } catch (error) {
          kill(`the binary wrote something unreadable (${messageOf(error)})`)
        }
      })
      // Not on the `spawn` event, which waits for most of dsh's start.
      if (child.pid) peer.notify('start', params)
      const ending = await ended
      cause = this.#fatalCause ?? `the binary ${ending}`
      return cause
    } finally {
      this.#stopping.signal.removeEventListener('abort', stop)
      this.peer = undefined
      child.stdin?.destroy()
      child.stdout?.destroy()
      peer.close(new Error(`Porthole stopped during the call: ${cause}. The call may or may not have taken effect`))
    }
  }
}

/**
 * Waits for `promise`, the time or the signal, whichever is first, and never rejects.
 * @param {number} ms
 * @param {Promise<unknown> | undefined} promise
 * @param {AbortSignal | undefined} signal
 */
export async function waitAtMost(ms, promise, signal) {
  const done = new AbortController()
  void promise?.then(() => done.abort())
  await delay(ms, undefined, { signal: signal ? AbortSignal.any([signal, done.signal]) : done.signal }).catch(() => {})
}

/** @param {string | undefined} home */
function launch(home) {
  try {
    accessSync(PATH, constants.X_OK)
  } catch {
    // `pnpm pack` drops the mode bits.
    chmodSync(PATH, 0o755)
  }
  const inherited = Object.entries(process.env).filter(([name]) => !SENSITIVE.test(name))
  return spawn(PATH, ['dsh'], {
    env: { ...Object.fromEntries(inherited), DSH_HOME: home },
    stdio: ['pipe', 'pipe', 'inherit'],
    // Ctrl-C is for dsh, which then closes stdin.
    detached: !WINDOWS,
    windowsHide: true,
  })
}
