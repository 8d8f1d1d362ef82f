# Supabase's own server. A project is mcp://SERVICE/projects/ID, and a table mcp://SERVICE/tables/SCHEMA/TABLE.
name: supabase
known_as: [mcp-server-supabase, mcp.supabase.com]
# A server that is started for one project takes no project_id.
may_lack: [project_id]
shared:
  - &project { uri: ["mcp://SERVICE/projects/{project_id:lower}", mcp://SERVICE/projects/-] }
  - &branch "mcp://SERVICE/branches/{branch_id}"
groups:
  - verbs: [read]
    resources: [mcp://SERVICE/account]
    tools:
      list_organizations:
      get_organization: id
      list_projects:
      get_cost: type organization_id
      confirm_cost: type recurrence amount
  - verbs: [read]
    resources: [mcp://SERVICE/docs]
    tools: { search_docs: graphql_query }
  - verbs: [read]
    resources: ["mcp://SERVICE/projects/{id:lower}"]
    tools: { get_project: id }
  - verbs: [read]
    resources: [*project]
    tools:
      list_tables: project_id schemas verbose
      list_extensions: project_id
      list_migrations: project_id
      query_logs: project_id sql iso_timestamp_start iso_timestamp_end
      get_advisors: project_id type
      get_project_url: project_id
      generate_typescript_types: project_id
      list_edge_functions: project_id
      get_edge_function: project_id function_slug
      list_branches: project_id
      list_storage_buckets: project_id
      get_storage_config: project_id
  - verbs: [issue_credential, read]
    resources: [*project]
    tools: { get_publishable_keys: project_id }
  - verbs: [read]
    resources: [{ <<: *project, verbs: [read] }, { sql: query, dialect: postgresql }]
    tools: { execute_sql: project_id query }
  - verbs: [publish, update]
    resources: [{ <<: *project, verbs: [publish, update] }, { sql: query, dialect: postgresql }]
    tools: { apply_migration: project_id name query }
  - verbs: [create, publish]
    resources: [mcp://SERVICE/account]
    tools: { create_project: name region organization_id confirm_cost_id }
  - verbs: [create, publish]
    resources: [*project]
    tools:
      create_branch: project_id name confirm_cost_id
      deploy_edge_function: project_id name entrypoint_path import_map_path verify_jwt files
  - verbs: [publish, update]
    resources: [*project]
    tools:
      restore_project: project_id
      update_storage_config: project_id config
  - verbs: [terminate]
    resources: [*project]
    tools: { pause_project: project_id }
  - verbs: [publish, update]
    resources: [*branch]
    tools:
      merge_branch: branch_id
      rebase_branch: branch_id
  - verbs: [delete]
    resources: [*branch]
    tools:
      delete_branch: branch_id
      reset_branch: branch_id migration_version
