# The reference server that fetches a page. A URL can carry anything out, so a fetch is also a message to its site.
name: fetch
known_as: [mcp-server-fetch, mcp_server_fetch, mcp/fetch]
groups:
  - verbs: [communicate, read]
    resources: [{ url: url }]
    tools:
      fetch: url max_length start_index raw
