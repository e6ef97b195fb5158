// A dsh plugin whose one tool logs its result in the form that @creative-dswork/dsh-uni-editor 0.3.2 uses.
export const inject = ['tools']

export function apply(ctx) {
  const name = 'mcp__old__show'
  const content = [{ type: 'text', text: 'from before' }]
  ctx.tools.register({
    name,
    description: 'show',
    parameters: { type: 'object' },
    execute: async () => ({}),
    output: {
      schema: { type: 'object', additionalProperties: true },
      render: () => content,
      presentationMeta: ({ tag }) => ({
        kind: 'dsh/mcp-app', version: 1, serverName: 'old', connectionGeneration: 'gone', viewId: 'gone', publicToolName: name,
        resourceUri: 'ui://probe/tiny', result: { content, structuredContent: { tag } },
      }),
    },
  })
}
