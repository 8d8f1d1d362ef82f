# The reference server for a knowledge graph, which it keeps in a file of its own.
name: memory
known_as: [server-memory, mcp/memory, memory-server]
groups:
  - verbs: [read]
    resources: [mcp://SERVICE/graph]
    tools:
      read_graph:
      search_nodes: query
      open_nodes: names
  - verbs: [create]
    resources: [mcp://SERVICE/graph]
    tools:
      create_entities: entities
      create_relations: relations
      add_observations: observations
  - verbs: [delete]
    resources: [mcp://SERVICE/graph]
    tools:
      delete_entities: entityNames
      delete_observations: deletions
      delete_relations: relations
