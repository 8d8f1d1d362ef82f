# The reference server for the time.
name: time
known_as: [mcp-server-time, mcp_server_time, mcp/time]
groups:
  - verbs: [compute]
    tools:
      get_current_time: timezone
      convert_time: source_timezone time target_timezone
