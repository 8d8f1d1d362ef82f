# The reference server for files.
name: filesystem
known_as: [server-filesystem, mcp/filesystem, secure-filesystem-server]
base: FOLDER
may_lack: [head, tail]
groups:
  - verbs: [read]
    resources: [{ path: path }]
    tools:
      read_file: path tail head
      read_text_file: path tail head
      read_media_file: path
      list_directory: path
      list_directory_with_sizes: path sortBy
      directory_tree: path excludePatterns
      search_files: path pattern excludePatterns
      get_file_info: path
  - verbs: [read]
    resources: [{ path: paths }]
    tools: { read_multiple_files: paths }
  - verbs: [read]
    tools:
      list_allowed_directories:
  - verbs: [create, update]
    resources: [{ path: path }]
    tools: { write_file: path content }
  - verbs: [update]
    resources: [{ path: path }]
    tools: { edit_file: path edits dryRun }
  - verbs: [create]
    resources: [{ path: path }]
    tools: { create_directory: path }
  - verbs: [create, delete]
    resources: [{ path: source }, { path: destination }]
    tools: { move_file: source destination }
