# Upstash's Context7, which looks up the documentation of libraries.
name: context7
known_as: [context7]
groups:
  - verbs: [read]
    resources: [mcp://SERVICE/libraries]
    tools: { resolve-library-id: query libraryName }
  - verbs: [read]
    resources:
      - uri: "mcp://SERVICE/libraries/{+id:lower}"
        of: libraryId
        match: '/?(?<id>[\w@.-]+(?:/[\w@.-]+)*)/?'
        otherwise: mcp://SERVICE/libraries
    tools: { query-docs: libraryId query language }
