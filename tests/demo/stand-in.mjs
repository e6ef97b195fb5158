// What answers in the demo when there is no API key. It only matches words, and says so.
import { blocksOf, freshMessages, textOf, toolName } from '../lib/model.mjs'

const NOTICE = 'I am a scripted stand-in, not a model. Set DEEPSEEK_API_KEY for the real one.'

const REQUESTS = [
  { words: /counter|计数/i, tool: toolName('counter', 'show_counter'), args: {} },
  { words: /observe|screen|device|屏幕|设备/i, tool: toolName('observe', 'observe'), args: { includeScreenshotImage: true } },
]

export function standIn(reply) {
  const blocks = freshMessages(reply.body).flatMap(blocksOf)
  const result = blocks.findLast(block => block.type === 'tool_result')
  if (result) return reply.text(`${result.is_error ? `That failed: ${textOf(result)}` : 'Here it is.'}\n\n${NOTICE}`).end()
  // dsh's own context follows the prompt, and has words that would match.
  const prompt = blocks[0]?.text ?? ''
  const request = REQUESTS.find(({ words }) => words.test(prompt))
  if (request) return reply.call(request.tool, request.args).end()
  reply.text(`${NOTICE}\n\nI understand "show the counter" and "observe the screen".`).end()
}
