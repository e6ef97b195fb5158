// A page's one WebSocket to Porthole. It is script, so that no wasm is fetched until an App is shown.

/**
 * @typedef {{ apps: string[], entrypoints: object[], questions: object[] }} Catalog
 * @typedef {(method: string, params?: any) => void} PushListener
 * @typedef {object} Connection
 * @property {Catalog} catalog The newest that the host has pushed.
 * @property {() => Promise<string>} url The API's address, once connected.
 * @property {(method: string, params?: unknown) => Promise<any>} request Fails with the cause, and is never repeated.
 * @property {(listener: PushListener) => () => void} listen Pushes, and also `connected` and `disconnected`.
 * @property {() => void} close
 */

/**
 * @param {() => Promise<{ url: string, token: string }>} boot Called for each attempt.
 *   An error with `final` set ends the attempts until the next request.
 * @returns {Connection}
 */
// oxlint-disable-next-line no-unused-vars
function connect(boot) {
  /** @type {Map<number, PromiseWithResolvers<unknown>>} */
  const waiting = new Map()
  /** @type {Set<PushListener>} */
  const listeners = new Set()
  /** @type {Promise<{ url: string, socket: WebSocket }> | undefined} */
  let current
  let [lastId, failures, retry, maxLength, isClosed] = [0, 0, 0, Infinity, false]

  /** @type {PushListener} */
  const emit = (method, params) => listeners.forEach(listener => listener(method, params))

  /** @param {MessageEvent<string>} event */
  function receive(event) {
    const { id, result, error, method, params } = JSON.parse(event.data)
    if (method === 'limits') maxLength = params.maxBodyBytes
    if (method === 'catalog') connection.catalog = params
    if (method) return emit(method, params)
    if (error) waiting.get(id)?.reject(Object.assign(new Error(error.message), error))
    else waiting.get(id)?.resolve(result)
    waiting.delete(id)
  }

  /** @param {{ final?: boolean }} [error] */
  function lost(error) {
    current = undefined
    if (!isClosed && !error?.final) retry = setTimeout(open, Math.min(100 * 2 ** failures++, 5000))
  }

  async function attempt() {
    if (isClosed) throw new Error('the connection to Porthole is closed')
    const { url, token } = await boot()
    const socket = new WebSocket(`${url.replace('http', 'ws')}/api/socket`, ['porthole', token])
    socket.onmessage = receive
    await new Promise((resolve, reject) => {
      socket.onopen = resolve
      socket.onclose = () => reject(new Error(`this browser cannot reach Porthole at ${url}; over SSH, forward that port too`))
    })
    socket.onclose = () => {
      lost()
      emit('disconnected')
      waiting.forEach(request => request.reject(new Error('the connection to Porthole was lost during this request')))
      waiting.clear()
    }
    failures = 0
    emit('connected')
    return { url, socket }
  }

  function open() {
    clearTimeout(retry)
    if (!current) (current = attempt()).catch(lost)
    return current
  }

  /** @type {Connection} */
  const connection = {
    catalog: { apps: [], entrypoints: [], questions: [] },
    url: async () => (await open()).url,
    async request(method, params) {
      const { socket } = await open()
      const text = JSON.stringify({ id: ++lastId, method, params })
      if (text.length > maxLength) throw new Error(`the message is larger than maxBodyBytes (${maxLength})`)
      if (socket.bufferedAmount > 2 * maxLength) throw new Error('too many bytes are in flight')
      const answer = Promise.withResolvers()
      waiting.set(lastId, answer)
      socket.send(text)
      return answer.promise
    },
    listen(listener) {
      listeners.add(listener)
      return () => listeners.delete(listener)
    },
    close() {
      isClosed = true
      current?.then(({ socket }) => socket.close(), () => {})
    },
  }
  open()
  return connection
}
