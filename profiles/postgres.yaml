# The reference server for PostgreSQL. A statement can end its read-only transaction, so each one is read.
name: postgres
known_as: [server-postgres, mcp/postgres, example-servers/postgres]
groups:
  - verbs: [read]
    resources: [{ sql: sql, dialect: postgresql }]
    tools: { query: sql }
