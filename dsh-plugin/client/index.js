// The browser half. An error here would replace dsh's whole page, so each feature may fail alone.

/** @type {(ctx: any, React: any) => void} */
function applyPlugin(ctx, React) {
  const connection = connect(boot)
  const hooks = {}
  const bridge = lazyModule(connection, 'bridge', exports => exports.start(connection, hooks))
  const components = createComponents(React, connection, bridge, lazyModule(connection, 'panel'))
  ctx.effect(() => () => {
    bridge.exports?.stop()
    connection.close()
  })
  connection.listen(method => {
    const { entrypoints, questions } = connection.catalog
    if (method === 'catalog' && entrypoints.length + questions.length) bridge.load().catch(console.error)
  })

  /** @type {(name: string, options: object, component: Function) => void} */
  const fill = (name, options, component) => ctx.slots.inject(name, () => ctx.slots.register({ name, ...options }, component))
  fill('conversation.chat.node', { key: NODE_KIND }, components.AppNode)
  fill('conversation.chat.node', { key: MESSAGE_KIND }, appMessageComponent(React))
  fill('conversation.session.header.actions', { id: 'porthole', order: 50 }, components.AppMenu)
  fill('sidebar.right.pane.tab', { key: TAB_KIND }, components.AppTab)
  fill('settings.section', { id: 'porthole-apps', order: 60, label: () => tr('MCP Apps', 'MCP 应用') }, components.AppsSettings)
  fill('settings.section', { id: 'porthole-service', order: 61, label: () => tr('MCP Service', 'MCP 服务') }, components.ServiceSettings)

  const removeRows = toolRows(ctx.slots, connection, components.AppRow)
  ctx.inject(['uiConversation'], (/** @type {any} */ scope) => scope.effect(() => {
    const unregister = registerCalls(scope.uiConversation, connection, bridge)
    removeRows()
    return unregister
  }))
  ctx.inject(['uiConversation'], (/** @type {any} */ scope) => scope.effect(() => scope.uiConversation.events.register(appMessages)))
  ctx.inject(['sidebarRight', 'sidebarRightTabs'], (/** @type {any} */ scope) => scope.effect(() => {
    const title = (/** @type {string} */ address) => tabParts(address)[1]
    const tab = { id: TAB_KIND, kind: TAB_KIND, title, keepMounted: true, patterns: [`dsh-resource://${TAB_KIND}/**`] }
    const unregister = scope.sidebarRightTabs.register(tab)
    Object.assign(hooks, { dock: (/** @type {any} */ call, /** @type {string} */ name) => scope.sidebarRight.openResource(tabAddress(call, name)) })
    return unregister
  }))
}

Reflect.get(window, '__ModuleLoader__').load({
  id: 'dsh-porthole',
  factory: (/** @type {(name: string) => any} */ require) => ({
    inject: ['slots'],
    apply(/** @type {any} */ ctx) {
      try {
        applyPlugin(ctx, require('react'))
      } catch (error) {
        console.error('Porthole could not start', error)
      }
    },
  }),
})
