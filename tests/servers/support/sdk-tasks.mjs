// A server on the first TypeScript SDK, with a tool that runs only as a task of 2025-11-25.
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'

const capabilities = { tasks: { requests: { tools: { call: {} } } } }
const server = new McpServer({ name: 'tasks', version: '1' }, { capabilities, taskStore: new InMemoryTaskStore() })
server.experimental.tasks.registerToolTask('research', { execution: { taskSupport: 'required' } }, {
  async createTask(...args) {
    const { taskStore } = args.at(-1)
    const task = await taskStore.createTask({ pollInterval: 50 })
    setTimeout(() => taskStore.storeTaskResult(task.taskId, 'completed', { content: [{ type: 'text', text: 'found' }] }), 200)
    return { task }
  },
  getTask: ({ taskStore, taskId }) => taskStore.getTask(taskId),
  getTaskResult: ({ taskStore, taskId }) => taskStore.getTaskResult(taskId),
})
await server.connect(new StdioServerTransport())
