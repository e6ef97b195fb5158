// Checks messages against the MCP Apps SDK's own JSON Schema.
import assert from 'node:assert/strict'
import schema from '@modelcontextprotocol/ext-apps/schema.json' with { type: 'json' }
import { Ajv2020 } from 'ajv/dist/2020.js'
import addFormats from 'ajv-formats'

const ajv = addFormats(new Ajv2020({ strict: false, allErrors: true }))

const definitionOf = method => Object.keys(schema.$defs).find(name => schema.$defs[name].properties?.method?.const === method)

/** Asserts that `value` is what the definition `name`, such as "McpUiInitializeResult", describes. */
export function assertMatches(name, value) {
  assert.ok(schema.$defs[name], `the SDK's schema has no ${name}`)
  // Each definition is a whole schema, with references relative to itself.
  const validate = ajv.compile(schema.$defs[name])
  assert.ok(validate(value), `${name}: ${ajv.errorsText(validate.errors)} in ${JSON.stringify(value).slice(0, 500)}`)
}

/** Asserts that a `ui/` request or notification is valid. */
export function assertValidMessage({ method, params }) {
  assert.ok(definitionOf(method), `the SDK's schema has no method ${method}`)
  assertMatches(definitionOf(method), { method, params })
}
