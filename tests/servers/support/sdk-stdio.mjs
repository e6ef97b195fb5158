// sdk.mjs over stdio. The argument "reject" makes it speak 2026-07-28 only.
import { serveStdio } from '@modelcontextprotocol/server/stdio'
import { sdkServer } from './sdk.mjs'

serveStdio(() => sdkServer(), { legacy: process.argv[2] })
