// A scripted model that speaks dsh's Anthropic-style protocol. A line of the prompt decides its reply:
//   call <tool> <json>   calls that tool; several such lines make parallel calls
//   slow <tool> <json>   the same, with the arguments streamed over about a second
//   say <text>           answers with that text
//   long                 answers with 60 paragraphs
// Anything else gets a numbered answer. `model.hold()` hands a reply to the test instead.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { listen } from './ports.mjs'
import { sleep } from './wait.mjs'

export const toolName = (server, tool) => `mcp__${server}__${tool}`

/** The prompt that makes the model call `tool` of `server`. */
export const call = (server, tool, args = {}) => `call ${toolName(server, tool)} ${JSON.stringify(args)}`
export const callSlowly = (server, tool, args = {}) => `slow ${toolName(server, tool)} ${JSON.stringify(args)}`

/** The prompt that runs a program in a session from `dsh.newCodeSession()`, where tools are `await tools.<name>(args)`. */
export const runCode = code => `call run_code ${JSON.stringify({ code, description: 'Run a scripted program' })}`

export const blocksOf = ({ content }) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content ?? [])
export const textOf = message => blocksOf(message).map(block => block.text ?? '').join('\n')

/** The user's messages after the last answer. dsh adds messages and blocks of its own. */
export const freshMessages = ({ messages }) =>
  messages.slice(messages.findLastIndex(message => message.role === 'assistant') + 1).filter(message => message.role === 'user')

const isTitleRequest = body => JSON.stringify(body.system ?? '').includes('Create a concise title')

/** One streamed reply. Each method sends at once and can be chained; `end` or `fail` comes last. */
class Reply {
  #response
  #index = -1
  #openBlock
  #hasCalls = false

  constructor(response, id, body) {
    this.#response = response
    /** `closed` resolves when the reply has ended or dsh has hung up. */
    Object.assign(this, { id, body, closed: once(response, 'close') })
  }

  text(text) {
    if (this.#openBlock !== 'text') this.#startBlock({ type: 'text', text: '' })
    return this.#send('content_block_delta', { index: this.#index, delta: { type: 'text_delta', text } })
  }

  /** Opens a tool call, whose arguments follow through `json`. Its id is then `callId`. */
  startCall(name, id = `call_${this.id}_${this.#index + 1}`) {
    this.#hasCalls = true
    this.callId = id
    return this.#startBlock({ type: 'tool_use', id, name, input: {} })
  }

  json(fragment) {
    return this.#send('content_block_delta', { index: this.#index, delta: { type: 'input_json_delta', partial_json: fragment } })
  }

  call(name, args = {}, id) {
    return this.startCall(name, id).json(JSON.stringify(args))
  }

  end(stopReason = this.#hasCalls ? 'tool_use' : 'end_turn') {
    this.#stopBlock()
    this.#send('message_delta', { delta: { stop_reason: stopReason }, usage: { output_tokens: 3 } }).#send('message_stop')
    this.#response.end()
  }

  /** Answers with an HTTP error, in place of any content. */
  fail(status = 400, message = 'scripted failure') {
    this.#response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ error: { message } }))
  }

  #startBlock(block) {
    this.#stopBlock()
    this.#openBlock = block.type
    return this.#send('content_block_start', { index: ++this.#index, content_block: block })
  }

  #stopBlock() {
    if (this.#openBlock) this.#send('content_block_stop', { index: this.#index })
  }

  #send(type, data) {
    if (!this.#response.headersSent) {
      this.#response.writeHead(200, { 'content-type': 'text/event-stream' })
      this.#send('message_start', { message: { id: `m${this.id}`, role: 'assistant', content: [], usage: { input_tokens: 5, output_tokens: 0 } } })
    }
    this.#response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`)
    return this
  }
}

async function streamSlowly(reply, json) {
  const size = Math.ceil(json.length / 10)
  for (let start = 0; start < json.length; start += size) {
    reply.json(json.slice(start, start + size))
    await sleep(100)
  }
}

/** `answer(reply)` replaces the script for the steps of turns, and `title` names every chat. */
export async function startModel({ answer, title } = {}) {
  const holds = { step: [], sample: [] }
  const model = {
    /** Every request of any kind, as `{ url, raw }`. */
    traffic: [],
    /** The requests of turns, as `{ body, receivedAt, answeredAt }`. */
    steps: [],
    /** The bodies of one-shot requests, such as an App's sampling. They are answered with "Sampled: <prompt>". */
    samples: [],
    lastAnswer: '',
    /** Call it before sending the prompt. Resolves to the unanswered `Reply` of the next step, or of the next 'sample'. */
    hold: (kind = 'step') => new Promise(resolve => holds[kind].push(resolve)),
    toolNames: () => model.steps.at(-1)?.body.tools.map(tool => tool.name) ?? [],
    lastMessages: () => JSON.stringify(model.steps.at(-1).body.messages),
    lastToolResult() {
      const block = freshMessages(model.steps.at(-1).body).flatMap(blocksOf).findLast(({ type }) => type === 'tool_result')
      return { text: block ? textOf(block) : '', isError: Boolean(block?.is_error), blocks: block ? blocksOf(block) : [] }
    },
    close: () => server.close().closeAllConnections(),
  }

  async function followScript(reply) {
    const prompt = freshMessages(reply.body).map(textOf).join('\n')
    const calls = [...prompt.matchAll(/^(call|slow) (\S+) (.*)$/gm)]
    for (const [, pace, name, json] of calls) {
      reply.startCall(name)
      if (pace === 'slow') await streamSlowly(reply, json)
      else reply.json(json)
    }
    if (calls.length) return reply.end()
    model.lastAnswer = prompt.match(/^say (.*)$/m)?.[1] ?? `This is answer number ${reply.id} of the scripted model.`
    reply.text(`${/^long$/m.test(prompt) ? 'Filler.\n\n'.repeat(60) : ''}${model.lastAnswer}`).end()
  }

  const answerSample = reply => reply.text(`Sampled: ${textOf(reply.body.messages.at(-1))}`).end()

  const server = createServer(async (request, response) => {
    const raw = await text(request).catch(() => '')
    const receivedAt = performance.now()
    const id = model.traffic.push({ url: request.url, raw })
    // A 404 on /v1/files makes dsh send images inline.
    if (!raw || !request.url.endsWith('/v1/messages')) return response.writeHead(404).end('{"error":{"message":"not scripted"}}')
    const body = JSON.parse(raw)
    const reply = new Reply(response, id, body)
    if (!body.tools?.length) {
      if (isTitleRequest(body)) return reply.text(title ?? `Title ${id}`).end()
      model.samples.push(body)
      return (holds.sample.shift() ?? answerSample)(reply)
    }
    const step = { body, receivedAt }
    model.steps.push(step)
    await (holds.step.shift() ?? answer ?? followScript)(reply)
    step.answeredAt = performance.now()
  })
  model.url = `http://127.0.0.1:${await listen(server)}`
  return model
}
