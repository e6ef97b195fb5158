// Line-delimited JSON-RPC with one run of the binary. Either side may send `$/item` before its
// answer, and `$/cancel` for a request of its own.

/**
 * @typedef {object} Exchange What a method may use while it serves one request.
 * @property {Peer} peer
 * @property {AbortSignal} signal Aborted when the binary cancels the request, or dies.
 * @property {(value: unknown) => void} emit Sends an item ahead of the answer.
 * @typedef {Record<string, (params: any, exchange: Exchange) => unknown>} Methods
 * @typedef {{resolve(value: any): void, reject(error: unknown): void, onItem?(value: any): void}} Pending
 */

export class Peer {
  /** @type {Map<number, Pending>} */
  #sent = new Map()
  /** @type {Map<number, AbortController>} */
  #serving = new Map()
  /** @type {Error | undefined} */
  #closed
  #nextId = 0
  #partialLine = ''
  #write
  #methods

  /**
   * @param {(line: string) => void} write
   * @param {Methods} methods
   */
  constructor(write, methods) {
    this.#write = write
    this.#methods = methods
  }

  /**
   * @param {string} method
   * @param {unknown} params
   * @param {{signal?: AbortSignal, onItem?: (value: any) => void}} [options]
   * @returns {Promise<any>}
   */
  async request(method, params, { signal, onItem } = {}) {
    signal?.throwIfAborted()
    if (this.#closed) throw this.#closed
    const id = this.#nextId++
    this.#send({ id, method, params })
    const { promise, resolve, reject } = Promise.withResolvers()
    const cancel = () => {
      this.notify('$/cancel', { id })
      reject(new Error('the call was cancelled'))
    }
    this.#sent.set(id, { resolve, reject, onItem })
    signal?.addEventListener('abort', cancel)
    try {
      return await promise
    } finally {
      this.#sent.delete(id)
      signal?.removeEventListener('abort', cancel)
    }
  }

  /**
   * @param {string} method
   * @param {unknown} params
   */
  notify(method, params) {
    this.#send({ method, params })
  }

  /**
   * Takes the binary's output, and throws if that is not JSON.
   * @param {string} text
   */
  receive(text) {
    const lines = text.split('\n')
    lines[0] = this.#partialLine + lines[0]
    this.#partialLine = lines.pop() ?? ''
    for (const line of lines) if (!this.#closed) this.#dispatch(JSON.parse(line))
  }

  /**
   * Fails every open request with `cause`.
   * @param {Error} cause
   */
  close(cause) {
    this.#closed = cause
    for (const { reject } of this.#sent.values()) reject(cause)
    for (const controller of this.#serving.values()) controller.abort(cause)
  }

  /** @param {any} message */
  #dispatch({ id, method, params, result, error }) {
    if (method === '$/cancel') this.#serving.get(params.id)?.abort()
    else if (method === '$/item') this.#sent.get(params.id)?.onItem?.(params.value)
    else if (method) void this.#serve(id, method, params)
    else if (error) this.#sent.get(id)?.reject(new Error(error.message))
    else this.#sent.get(id)?.resolve(result)
  }

  /**
   * Never rejects: an unhandled rejection would end dsh.
   * @param {number | undefined} id
   * @param {string} method
   * @param {unknown} params
   */
  async #serve(id, method, params) {
    const controller = new AbortController()
    /** @param {object} outcome */
    const answer = outcome => id !== undefined && this.#send({ id, ...outcome })
    /** @param {unknown} value */
    const emit = value => this.notify('$/item', { id, value: value ?? null })
    if (id !== undefined) this.#serving.set(id, controller)
    try {
      const result = await this.#methods[method](params, { peer: this, signal: controller.signal, emit })
      answer({ result: result ?? null })
    } catch (error) {
      answer({ error: describeError(error) })
    } finally {
      if (id !== undefined) this.#serving.delete(id)
    }
  }

  /** @param {object} message */
  #send(message) {
    if (!this.#closed) this.#write(`${wellFormed(JSON.stringify({ jsonrpc: '2.0', ...message }))}\n`)
  }
}

/** @param {any} error */
export function messageOf(error) {
  return typeof error?.message === 'string' ? error.message : String(error)
}

/** @param {any} error */
function describeError(error) {
  const code = typeof error?.code === 'string' ? error.code : undefined
  return { code: -32000, message: messageOf(error), data: { code } }
}

/**
 * Replaces lone surrogates, which dsh leaves where it cuts text and which Rust's strings cannot hold.
 * `JSON.stringify` escapes no other surrogate.
 * @param {string} json
 */
function wellFormed(json) {
  if (!json.includes('\\ud')) return json
  return json.replace(/\\(?:\\|ud[89a-f][0-9a-f]{2})/g, escape => (escape.length === 2 ? escape : '\ufffd'))
}
