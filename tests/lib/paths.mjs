// Where the project's files, its tools and scratch folders are.
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join, resolve } from 'node:path'

export const projectPath = (...parts) => join(import.meta.dirname, '../..', ...parts)

/** A debug build of one of the workspace's binaries. */
export const builtBinary = name => resolve(projectPath(), process.env.CARGO_TARGET_DIR ?? 'target', 'debug', name)

export const PORTHOLE = process.env.PORTHOLE_BIN ? resolve(process.env.PORTHOLE_BIN) : builtBinary('porthole')

/** The folders that ./dev installs into, followed by PATH. */
export const TOOL_PATH = [projectPath('.tools/bin'), projectPath('.tools/env/bin'), process.env.PATH].join(delimiter)

/** The full path of the first of these programs that is installed. */
export function findTool(...names) {
  const found = names.flatMap(name => TOOL_PATH.split(delimiter).map(folder => resolve(folder, name))).find(existsSync)
  if (!found) throw new Error(`${names[0]} is not on PATH; run this through ./dev exec`)
  return found
}

/** The Python of dsh's virtual environment, which has the packages of tests/requirements.txt. */
export const findPython = () => join(dirname(realpathSync(findTool('dsh'))), 'python')

/** A path for a screenshot or report that outlives the run. */
export function outPath(name) {
  const folder = projectPath('.scratch/out')
  mkdirSync(folder, { recursive: true })
  return join(folder, name)
}

export const remove = path => rmSync(path, { recursive: true, force: true, maxRetries: 10 })

let scratchRoot
/** A new empty folder that is gone when this process ends. */
export function scratch(prefix = 'tmp') {
  if (!scratchRoot) {
    scratchRoot = mkdtempSync(join(tmpdir(), 'porthole-'))
    process.on('exit', () => remove(scratchRoot))
  }
  return mkdtempSync(join(scratchRoot, `${prefix}-`))
}
