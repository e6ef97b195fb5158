// A host page made of the official AppBridge, which frames a View under the specification's default policy.
import { createServer } from 'node:http'
import { build } from 'esbuild'
import { newPage } from '../../lib/browser.mjs'
import { projectPath } from '../../lib/paths.mjs'
import { listen } from '../../lib/ports.mjs'

const DEFAULT_POLICY = "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; media-src 'self' data:; connect-src 'none'"

const HOST_PAGE = '<!doctype html><link rel="icon" href="data:,"><body style="margin:0"><script src="/sdk.js"></script>'

/** Serves each of `views`, a map from path to HTML. */
export async function startBridgeHost(browser, views) {
  const sdk = await build({
    stdin: { contents: "export * from '@modelcontextprotocol/ext-apps/app-bridge'", resolveDir: projectPath() },
    bundle: true, write: false, globalName: 'sdk',
  })
  const files = { '/': HOST_PAGE, '/sdk.js': sdk.outputFiles[0].text }
  const server = createServer(({ url }, response) => {
    response.setHeader('content-type', `text/${url.endsWith('.js') ? 'javascript' : 'html'}; charset=utf-8`)
    if (url in views) response.setHeader('content-security-policy', DEFAULT_POLICY)
    response.end(files[url] ?? views[url])
  })
  const origin = `http://127.0.0.1:${await listen(server)}`

  /** A tab whose View has finished its handshake. There, `bridge` is the AppBridge and `sent` all that the View has posted. */
  async function open(path, hostContext = {}) {
    const page = await newPage(browser, { width: 760, height: 900 })
    await page.goto(origin)
    await page.evaluate(async ([path, hostContext]) => {
      const frame = Object.assign(document.createElement('iframe'), { sandbox: 'allow-scripts', style: 'display:block;width:100%;border:0' })
      document.body.append(frame)
      window.sent = []
      addEventListener('message', ({ source, data }) => source === frame.contentWindow && sent.push(data))
      window.bridge = new sdk.AppBridge(null, { name: 'tests', version: '1' }, {}, { hostContext })
      bridge.onsizechange = ({ height }) => (frame.height = height)
      bridge.oninitialized = () => (window.isInitialized = true)
      await bridge.connect(new sdk.PostMessageTransport(frame.contentWindow, frame.contentWindow))
      frame.src = path
    }, [path, hostContext])
    await page.waitForFunction(() => window.isInitialized)
    await page.evaluate(() => bridge.sendToolInput({ arguments: {} }))
    return { page, view: await (await page.$('iframe')).contentFrame() }
  }

  return { origin, open, close: () => server.close().closeAllConnections() }
}
