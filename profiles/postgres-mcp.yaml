# crystaldba/postgres-mcp. A table is mcp://SERVICE/tables/SCHEMA/TABLE.
name: postgres-mcp
known_as: [postgres-mcp, postgres_mcp]
groups:
  - verbs: [read]
    resources: [{ sql: sql, dialect: postgresql }]
    # With analyze, to explain a statement runs it.
    tools:
      execute_sql: sql
      explain_query: sql analyze hypothetical_indexes
  - verbs: [read]
    resources: [{ sql: queries, dialect: postgresql }]
    tools: { analyze_query_indexes: queries max_index_size_mb method }
  - verbs: [read]
    resources: [{ uri: ["mcp://SERVICE/tables/{schema_name}/{object_name}", mcp://SERVICE/catalog] }]
    tools: { get_object_details: schema_name object_name object_type }
  - verbs: [read]
    resources: [mcp://SERVICE/catalog]
    tools:
      list_schemas:
      list_objects: schema_name object_type
      analyze_workload_indexes: max_index_size_mb method
      analyze_db_health: health_type
      get_top_queries: sort_by limit
