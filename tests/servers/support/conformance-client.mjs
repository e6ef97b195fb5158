// Plays the user in a scenario of the MCP conformance suite. Everything sent to the MCP server is sent by Porthole.
import { until } from '../../lib/wait.mjs'
import { drive } from './driver.mjs'

const MAX_SIGN_INS = 3
const SAMPLES = { string: 'sample', number: 2, integer: 2, boolean: true }

const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}')
const oauth = {
  clientId: context.client_id,
  clientSecret: context.client_secret,
  clientMetadataUrl: 'https://conformance-test.local/client-metadata.json',
}
const client = drive({ servers: [{ serverName: 'suite', url: process.argv.at(-1), oauth }] })

/** Values for the required properties only, so that defaults are left to Porthole. */
const fill = ({ properties = {}, required = [] }) =>
  Object.fromEntries(required.map(name => [name, SAMPLES[properties[name]?.type] ?? SAMPLES.string]))

let signIns = 0
async function signIn() {
  if (++signIns > MAX_SIGN_INS) throw new Error('the server accepts no sign-in')
  // The suite's provider sends the browser straight back to Porthole's callback.
  const page = await fetch(await client.send({ op: 'signIn', server: 'suite' }))
  const text = await page.text()
  if (!page.ok) throw new Error(text)
}

async function request(method, params) {
  for (;;) {
    try {
      return await client.request('suite', method, params)
    } catch (error) {
      if (!error.message.includes('needs you to sign in')) throw error
      await signIn()
    }
  }
}

const answered = new Set()
const answering = setInterval(() => {
  for (const question of client.questions.filter(({ id }) => !answered.has(id))) {
    answered.add(question.id)
    void client.answer(question, { action: 'accept', content: fill(question.params.requestedSchema) })
  }
}, 10)

try {
  const settled = () => until('the first attempt', () => client.catalog.suite && client.catalog.suite.state !== 'Connecting' && client.catalog.suite)
  if ((await settled()).state === 'NeedsSignIn') await request('tools/list')
  const { state, tools, capabilities } = await settled()
  if (state.startsWith('Failed')) throw new Error(state)

  // One scenario wants the schema of its first tool back, as Porthole read it.
  const argumentsOf = ({ name, schema }) => (name === 'json_schema_echo' ? { schema: tools[0].schema } : fill(schema))
  const offered = tools.filter(tool => tool.visibility.model).map(tool => ({ name: tool.name, arguments: argumentsOf(tool) }))
  await Promise.all((context.toolCalls ?? offered).map(params => request('tools/call', params)))
  if (capabilities?.resources) {
    for (const { uri } of (await request('resources/list')).resources ?? []) await request('resources/read', { uri })
  }
  if (capabilities?.prompts) {
    for (const { name } of (await request('prompts/list')).prompts ?? []) await request('prompts/get', { name })
  }
} catch (error) {
  console.error(error.message)
  process.exitCode = 1
} finally {
  clearInterval(answering)
  await client.close()
}
