- insert:
    - id: mcp-apps
      name: dsh-porthole
