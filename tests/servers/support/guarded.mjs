// A server that needs an OAuth sign-in.
import { randomUUID } from 'node:crypto'
import { text } from 'node:stream/consumers'
import { scriptedHttp } from './http.mjs'

/** An MCP server and its provider. A refresh token works once, and only with the registered client's secret. */
export async function guardedServer(metadata = {}) {
  const state = { access: undefined, refresh: undefined, refreshes: 0, isDown: false }
  const server = await scriptedHttp({
    async guard(request, response) {
      const { origin, url } = server
      const { pathname, searchParams } = new URL(request.url, origin)
      const reply = (body, status = 200) => response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
      switch (pathname) {
        case '/resource': return reply({ resource: url, authorization_servers: [origin] })
        case '/.well-known/oauth-authorization-server': return state.isDown ? reply({}, 503) : reply({
          issuer: origin, authorization_endpoint: `${origin}/authorize`, token_endpoint: `${origin}/token`,
          registration_endpoint: `${origin}/register`, code_challenge_methods_supported: ['S256'], ...metadata,
        })
        case '/register': return reply({ ...JSON.parse(await text(request)), client_id: 'id', client_secret: 'client-secret' })
        case '/authorize': return response.writeHead(302, { location: `${searchParams.get('redirect_uri')}?code=c&state=${searchParams.get('state')}` }).end()
        case '/token': {
          const given = new URLSearchParams(await text(request)).get('refresh_token')
          if (request.headers.authorization !== `Basic ${btoa('id:client-secret')}`) return reply({ error: 'invalid_client' }, 401)
          if (given && given !== state.refresh) return reply({ error: 'invalid_grant' }, 400)
          Object.assign(state, { access: randomUUID(), refresh: randomUUID(), refreshes: state.refreshes + (given ? 1 : 0) })
          return reply({ token_type: 'Bearer', access_token: state.access, refresh_token: state.refresh, expires_in: 3600 })
        }
        default: return request.headers.authorization !== `Bearer ${state.access}` &&
          response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${origin}/resource"` }).end()
      }
    },
  })
  return Object.assign(server, { state, row: { servers: [{ serverName: 's', url: server.url }] } })
}
