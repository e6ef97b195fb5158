// Fills a store far quicker than durable writes could.
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'

const RESULTS_A_SESSION = 100

/** Copies the store's one result `count` times. Its host must be stopped. */
export function fillStore(home, count) {
  using store = new DatabaseSync(join(home, 'porthole/store.sqlite'))
  store.exec(`
    WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < ${count})
    INSERT INTO calls (id, server, tool, view_uri, input, result)
    SELECT lower(hex(randomblob(16))), server, tool, view_uri, input, result FROM copy, (SELECT * FROM calls LIMIT 1);
    INSERT OR IGNORE INTO session_calls (session, call) SELECT 'filler-' || (rowid / ${RESULTS_A_SESSION}), id FROM calls`)
  const { stored } = store.prepare('SELECT count(*) AS stored FROM calls').get()
  if (stored !== count + 1) throw new Error(`the store has ${stored} results`)
}
