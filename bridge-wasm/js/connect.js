// A page's one WebSocket to Porthole. It is script, so that no wasm is fetched until an App is shown.

/**
 * @typedef {{ apps: string[], entrypoints: object[], questions: object[] }} Catalog
 * @typedef {(method: string, params?: any) => void} PushListener
 * @typedef {object} Connection
 * @property {Catalog} catalog The newest that the host has pushed.
 * @property {Map<string, { handle: string }>} ahead Views that the host has just opened unasked. Whoever deletes one owns it.
 * @property {() => Promise<string>} url The API's address, once connected.
 * @property {(method: string, params?: unknown) => Promise<any>} request Fails with the cause, and is never repeated.
 * @property {(listener: PushListener) => () => void} listen Pushes, and also `connected` and `disconnected`.
 * @property {() => void} close
 */

/**
 * A worker's script. It holds the socket, and passes on its texts, `true` once it is open and `false` once it is not.
 * On the page itself, Chromium would hold each text back until dsh had handled all of its own socket's.
 */
function holdSocket() {
  onmessage = ({ data: { url, token } }) => {
    const socket = new WebSocket(`${url.replace('http', 'ws')}/api/socket`, ['porthole', token])
    socket.onopen = () => postMessage(true)
    socket.onclose = () => postMessage(false)
    socket.onmessage = event => postMessage(event.data)
    onmessage = ({ data: { id, text, maxUnsent } }) => {
      if (socket.bufferedAmount <= maxUnsent) socket.send(text)
      else postMessage(JSON.stringify({ id, error: { message: 'too many bytes are in flight' } }))
    }
  }
}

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
  /** @type {Promise<{ url: string, worker: Worker }> | undefined} */
  let current
  const workerUrl = URL.createObjectURL(new Blob([`(${holdSocket})()`], { type: 'text/javascript' }))
  let [lastId, failures, retry, maxLength, isClosed] = [0, 0, 0, Infinity, false]

  /** @type {PushListener} */
  const emit = (method, params) => listeners.forEach(listener => listener(method, params))

  /** @param {{ key: string, opened: { handle: string } }} push */
  function keepAhead({ key, opened }) {
    connection.ahead.set(key, opened)
    const close = () => connection.request('view/close', { handle: opened.handle }).catch(() => {})
    setTimeout(() => connection.ahead.delete(key) && close(), 5000)
  }

  /** @param {string} text */
  function receive(text) {
    const { id, result, error, method, params } = JSON.parse(text)
    if (method === 'limits') maxLength = params.maxBodyBytes
    if (method === 'catalog') connection.catalog = params
    if (method === 'view/ahead') keepAhead(params)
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
    const worker = new Worker(workerUrl)
    worker.postMessage({ url, token })
    const isOpen = await new Promise(resolve => {
      worker.onmessage = ({ data }) => resolve(data)
      worker.onerror = () => resolve(false)
    })
    if (!isOpen) {
      worker.terminate()
      throw new Error(`this browser cannot reach Porthole at ${url}; over SSH, forward that port too`)
    }
    worker.onmessage = ({ data }) => (data ? receive(data) : drop(worker))
    failures = 0
    emit('connected')
    return { url, worker }
  }

  /** @param {Worker} worker */
  function drop(worker) {
    worker.terminate()
    lost()
    connection.ahead.clear()
    emit('disconnected')
    waiting.forEach(request => request.reject(new Error('the connection to Porthole was lost during this request')))
    waiting.clear()
  }

  function open() {
    clearTimeout(retry)
    if (!current) (current = attempt()).catch(lost)
    return current
  }

  /** @type {Connection} */
  const connection = {
    catalog: { apps: [], entrypoints: [], questions: [] },
    ahead: new Map(),
    url: async () => (await open()).url,
    async request(method, params) {
      const { worker } = await open()
      const text = JSON.stringify({ id: ++lastId, method, params })
      if (text.length > maxLength) throw new Error(`the message is larger than maxBodyBytes (${maxLength})`)
      const answer = Promise.withResolvers()
      waiting.set(lastId, answer)
      worker.postMessage({ id: lastId, text, maxUnsent: 2 * maxLength })
      return answer.promise
    },
    listen(listener) {
      listeners.add(listener)
      return () => listeners.delete(listener)
    },
    close() {
      isClosed = true
      current?.then(({ worker }) => drop(worker), () => {})
    },
  }
  open()
  return connection
}
