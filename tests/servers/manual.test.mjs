// docs/servers.md, against the code.
import { test } from 'node:test'
import { assertLimits, constant } from './support/limits.mjs'

const own = (file, name) => constant(`host/src/servers/${file}.rs`, name)
const [SERDE_LEVELS, RMCP_ROUNDS] = [128, 10]

test('the limits are those of the code', () => {
  assertLimits('docs/servers.md', {
    'One request or answer': [constant('protocol/src/limits.rs', 'MAX_JSON_DEPTH')],
    "A server's tools": [own('listing', 'MAX_TOOLS'), own('listing', 'MAX_PAGES')],
    "One tool's definition": [SERDE_LEVELS],
    'A notification, error or question': [own('elicitation', 'MAX_QUESTION_BYTES'), SERDE_LEVELS],
    'Input that a stdio server has not read': [own('wire/stdio', 'MAX_UNREAD_BYTES')],
    'HTTP requests at once, per server': [own('wire/http', 'MAX_CONCURRENT_POSTS')],
    "A server's own unanswered requests": [own('wire/inbound', 'MAX_SERVER_REQUESTS')],
    'Open questions, per server': [own('elicitation', 'MAX_OPEN')],
    'Rounds of input for one call': [RMCP_ROUNDS],
    'Subscribed resources, per server': [own('subscription', 'MAX_SUBSCRIPTIONS')],
    'A line in the log': [own('log', 'MAX_LINE_BYTES')],
  })
})
