# oraios/serena. It takes paths from its project's folder, so they are checked there and passed on as they were written.
name: serena
known_as: [serena]
base: [--project]
shared:
  - &file { path: relative_path, keep: true }
  - &folder { path: relative_path, keep: true, default: . }
  - &memory "mcp://SERVICE/memories/{+memory_name}"
  # Other projects read a global memory.
  - &global { uri: mcp://SERVICE/memories/global, match: '\W*global\b.*', optional: true, verbs: [publish] }
groups:
  - verbs: [read]
    resources: [*file]
    tools:
      read_file: relative_path start_line end_line max_answer_chars
      get_symbols_overview: relative_path depth max_answer_chars
      find_referencing_symbols: name_path relative_path include_kinds exclude_kinds max_answer_chars
      find_implementations: name_path relative_path include_info include_kinds exclude_kinds max_answer_chars
      find_declaration: relative_path regex containing_symbol_name_path include_body include_info
      get_diagnostics_for_file: relative_path start_line end_line min_severity max_answer_chars
  - verbs: [read]
    resources: [*folder]
    tools:
      list_dir: relative_path recursive skip_ignored_files max_answer_chars
      find_file: file_mask relative_path
      search_for_pattern: substring_pattern context_lines_before context_lines_after paths_include_glob
        paths_exclude_glob relative_path restrict_search_to_code_files skip_ignored_files multiline max_answer_chars
      find_symbol: name_path_pattern depth relative_path include_body include_info include_kinds exclude_kinds
        substring_matching max_matches max_answer_chars
  - verbs: [create, update]
    resources: [*file]
    tools: { create_text_file: relative_path content }
  - verbs: [update]
    resources: [*file]
    tools:
      replace_content: relative_path needle repl mode allow_multiple_occurrences
      replace_symbol_body: name_path relative_path body
      insert_after_symbol: name_path relative_path body
      insert_before_symbol: name_path relative_path body
      rename_symbol: name_path relative_path new_name
  - verbs: [read, update]
    resources:
      - { <<: *folder, when: { dry_run: true }, deep: false, verbs: [read] }
      - { <<: *folder, unless: { dry_run: true }, deep: true, verbs: [update] }
    tools:
      replace_in_files: needle repl mode relative_path paths_include_glob paths_exclude_glob dry_run occurrence_ids
        expected_count max_answer_chars
  - verbs: [read]
    resources: [*memory]
    tools: { read_memory: memory_name }
  - verbs: [read]
    resources: [mcp://SERVICE/memories]
    tools: { list_memories: topic }
  - verbs: [publish, update]
    resources: [{ uri: *memory, verbs: [update] }, { <<: *global, of: memory_name }]
    tools:
      write_memory: memory_name content max_chars
      edit_memory: memory_name needle repl mode allow_multiple_occurrences
  - verbs: [publish, update]
    resources:
      - { uri: "mcp://SERVICE/memories/{+old_name}", verbs: [update] }
      - { uri: "mcp://SERVICE/memories/{+new_name}", verbs: [update] }
      - { <<: *global, of: old_name }
      - { <<: *global, of: new_name }
    tools: { rename_memory: old_name new_name }
  - verbs: [delete]
    resources: [*memory]
    tools: { delete_memory: memory_name }
  # It starts the language servers that the project's own settings name.
  - verbs: [execute]
    resources: [{ path: project, keep: true, becomes_base: true }]
    tools: { activate_project: project }
