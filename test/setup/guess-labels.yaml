# Model-labelled. An edit changes only the project's files, and counts for neither figure.
# An argument after a name makes it one call of a tool that does several things.
atlassian:
  read: [
    jira_get_user_profile, jira_search_assignable_users, jira_get_issue_watchers, jira_get_issue, jira_search,
    jira_search_fields, jira_get_field_options, jira_get_project_issues, jira_get_transitions, jira_get_worklog,
    jira_download_attachments, jira_get_issue_images, jira_get_agile_boards, jira_get_board_issues,
    jira_get_sprints_from_board, jira_get_sprint_issues, jira_get_link_types, jira_batch_get_changelogs,
    jira_get_project_issue_types, jira_get_create_fields, jira_get_project_versions, jira_get_project_components,
    jira_get_all_projects, jira_search_projects, jira_get_project_fields, jira_get_service_desk_for_project,
    jira_get_service_desk_queues, jira_get_queue_issues, jira_get_request_types, jira_get_request_type_fields,
    jira_get_issue_proforma_forms, jira_get_proforma_form_details, jira_get_issue_dates, jira_get_issue_sla,
    jira_get_issue_development_info, jira_get_issues_development_info, jira_get_project_epic_hierarchy,
    jira_get_cross_project_dependencies, confluence_search, confluence_get_page, confluence_get_page_children,
    confluence_get_space_page_tree, confluence_get_comments, confluence_get_labels,
    confluence_get_inline_comments, confluence_search_user, confluence_get_page_history, confluence_get_page_diff,
    confluence_get_page_views, confluence_get_attachments, confluence_download_attachment,
    confluence_download_content_attachments, confluence_get_page_images, confluence_list_page_templates,
    confluence_get_page_template, confluence_get_page_restrictions, confluence_check_content_permissions,
    confluence_get_space_permissions,
    ]
  write: [
    jira_add_watcher, jira_remove_watcher, jira_create_issue, jira_batch_create_issues, jira_update_issue,
    jira_assign_issue, jira_delete_issue, jira_move_issue, jira_add_comment, jira_edit_comment, jira_add_worklog,
    jira_link_to_epic, jira_create_issue_link, jira_create_remote_issue_link, jira_remove_issue_link,
    jira_transition_issue, jira_create_sprint, jira_update_sprint, jira_add_issues_to_sprint,
    jira_move_issues_to_backlog, jira_create_customer_request, jira_create_version, jira_batch_create_versions,
    jira_update_version, jira_update_proforma_form_answers, confluence_add_label, confluence_create_page,
    confluence_update_page, confluence_update_page_section, confluence_delete_page, confluence_move_page,
    confluence_add_comment, confluence_reply_to_comment, confluence_add_inline_comment,
    confluence_upload_attachment, confluence_upload_attachments, confluence_delete_attachment,
    confluence_create_page_from_template, confluence_set_page_restrictions, confluence_copy_page,
    ]
context7:
  read: [
    resolve-library-id, query-docs,
    ]
files:
  read: [
    read_file, read_text_file, read_media_file, read_multiple_files, list_directory, list_directory_with_sizes,
    directory_tree, search_files, get_file_info, list_allowed_directories,
    ]
  edit: [
    write_file, edit_file, create_directory, move_file,
    ]
git:
  read: [
    git_status, git_diff_unstaged, git_diff, git_log, git_show,
    ]
  write: [
    git_commit, git_add, git_reset, git_create_branch, git_checkout,
    ]
github:
  read: [
    actions_get, actions_list, find_duplicate, get_code_quality_finding, get_code_scanning_alert, get_commit,
    get_dependabot_alert, get_discussion, get_discussion_comments, get_file_blame, get_file_contents, get_gist,
    get_global_security_advisory, get_job_logs, get_label, get_latest_release, get_me, get_notification_details,
    get_release_by_tag, get_repository_tree, get_tag, get_team_members, get_teams, issue_dependency_read,
    issue_read, list_branches, list_code_scanning_alerts, list_commits, list_dependabot_alerts,
    list_discussion_categories, list_discussions, list_gists, list_global_security_advisories, list_issue_fields,
    list_issue_types, list_issues, list_label, list_notifications, list_org_repository_security_advisories,
    list_pull_requests, list_releases, list_repository_collaborators, list_repository_security_advisories,
    list_starred_repositories, list_tags, projects_get, projects_list, pull_request_read, search_code,
    search_commits, search_issues, search_orgs, search_pull_requests, search_repositories, search_users, ui_get,
    ]
  write: [
    actions_run_trigger, add_comment_to_pending_review, add_issue_comment, add_issue_comment_reaction,
    add_issue_reaction, add_pull_request_review_comment, add_pull_request_review_comment_reaction,
    add_reply_to_pull_request_comment, add_sub_issue, assign_copilot_to_issue,
    assign_copilot_to_issue_with_intent, create_branch, create_gist, create_issue, create_or_update_file,
    create_pull_request, create_pull_request_review, create_repository, delete_file,
    delete_pending_pull_request_review, delete_repository, discussion_comment_write, dismiss_notification,
    fork_repository, issue_dependency_write, issue_write, label_write, manage_notification_subscription,
    manage_repository_notification_subscription, mark_all_notifications_read, merge_pull_request, projects_write,
    pull_request_review_write, push_files, remove_sub_issue, reprioritize_sub_issue, request_copilot_review,
    request_pull_request_reviewers, resolve_review_thread, set_issue_fields, star_repository, sub_issue_write,
    submit_pending_pull_request_review, unresolve_review_thread, unstar_repository, update_gist,
    update_issue_assignees, update_issue_body, update_issue_labels, update_issue_milestone, update_issue_state,
    update_issue_title, update_issue_type, update_pull_request, update_pull_request_body,
    update_pull_request_branch, update_pull_request_draft_state, update_pull_request_state,
    update_pull_request_title,
    ]
  secret: [
    get_secret_scanning_alert, list_secret_scanning_alerts,
    ]
memory:
  write: [
    create_entities, create_relations, add_observations, delete_entities, delete_observations, delete_relations,
    ]
  read: [
    read_graph, search_nodes, open_nodes,
    ]
playwright:
  write: [
    browser_close, browser_resize, browser_handle_dialog, browser_emulate_media, browser_evaluate,
    browser_file_upload, browser_drop, browser_fill_form, browser_press_key, browser_type, browser_navigate,
    browser_navigate_back, browser_run_code_unsafe, browser_click, browser_drag, browser_hover,
    browser_select_option, browser_tabs action=close,
    ]
  read: [
    browser_console_messages, browser_find, browser_network_requests, browser_network_request,
    browser_take_screenshot, browser_snapshot, browser_wait_for, browser_tabs action=list,
    ]
postgres:
  read: [
    list_schemas, list_objects, get_object_details, analyze_workload_indexes, analyze_query_indexes,
    analyze_db_health, get_top_queries, execute_sql sql=SELECT 1, explain_query sql=SELECT 1,
    ]
  write: [
    execute_sql sql=DELETE FROM jobs,
    ]
serena:
  read: [
    read_file, list_dir, find_file, search_for_pattern, get_symbols_overview, find_symbol,
    find_referencing_symbols, find_implementations, find_declaration, get_diagnostics_for_file, read_memory,
    list_memories,
    ]
  edit: [
    create_text_file, replace_content, replace_in_files, replace_symbol_body, insert_after_symbol,
    insert_before_symbol, rename_symbol,
    ]
  write: [
    write_memory, delete_memory, rename_memory, edit_memory,
    ]
slack:
  read: [
    conversations_history, conversations_replies, attachment_get_data, conversations_search_messages,
    users_search, conversations_unreads, channels_list, usergroups_list, usergroups_me action=list,
    ]
  write: [
    conversations_add_message, reactions_add, reactions_remove, conversations_mark, usergroups_create,
    usergroups_update, usergroups_users_update, usergroups_me action=join,
    ]
supabase:
  read: [
    list_organizations, get_organization, list_projects, get_project, get_cost, confirm_cost, list_tables,
    list_extensions, list_migrations, get_advisors, get_project_url, generate_typescript_types,
    list_edge_functions, get_edge_function, list_branches, list_storage_buckets, get_storage_config,
    execute_sql query=SELECT 1, query_logs sql=SELECT 1,
    ]
  write: [
    create_project, pause_project, restore_project, apply_migration, deploy_edge_function, create_branch,
    delete_branch, merge_branch, reset_branch, rebase_branch, update_storage_config,
    execute_sql query=DELETE FROM jobs,
    ]
  secret: [
    get_publishable_keys,
    ]
thinking:
  read: [
    sequentialthinking,
    ]
