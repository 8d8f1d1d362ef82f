# sooperset/mcp-atlassian. An issue is mcp://SERVICE/jira/PROJECT/KEY, and a space mcp://SERVICE/confluence/SPACE, in
# upper case. What is named by a number, which could be any project's or space's, is below jira/- or confluence/-.
name: atlassian
known_as: [mcp-atlassian]
shared:
  - &key
    uri: "mcp://SERVICE/jira/{project:upper}/{project:upper}-{number}"
    match: '\s*(?<project>[A-Za-z]\w*)-0*(?<number>\d+)\s*'
    otherwise: mcp://SERVICE/jira/-/issues
  - &issue { <<: *key, of: issue_key }
  - &project { uri: ["mcp://SERVICE/jira/{project_key:upper}", mcp://SERVICE/jira] }
  - &named { uri: "mcp://SERVICE/jira/{key:upper}", match: '(?<key>\w+)' }
  - &space { uri: ["mcp://SERVICE/confluence/{space_key:upper}", mcp://SERVICE/confluence] }
  - &id { uri: "mcp://SERVICE/confluence/-/pages/{id}", match: '(?<id>\w+)', otherwise: mcp://SERVICE/confluence/-/pages }
  - &page { <<: *id, of: page_id }
  - &content { <<: *id, of: content_id }
  - &upload { keep: true, optional: true, verbs: [read] }
  # Among other fields, these can move an issue or attach files of this machine.
  - &moved { <<: *named, pick: project, uri: mcp://SERVICE/jira, match: "(?<any>.+)", optional: true }
  - &attached { <<: *upload, pick: attachments, split: true }
groups:
  - verbs: [read]
    resources: [*issue]
    tools:
      jira_get_issue: issue_key fields expand comment_limit properties update_history include use_display_names
      jira_get_issue_watchers: issue_key
      jira_get_transitions: issue_key
      jira_get_worklog: issue_key
      jira_download_attachments: issue_key
      jira_get_issue_images: issue_key
      jira_get_issue_proforma_forms: issue_key
      jira_get_proforma_form_details: issue_key form_id
      jira_get_issue_dates: issue_key include_status_changes include_status_summary
      jira_get_issue_sla: issue_key metrics working_hours_only include_raw_dates
      jira_get_issue_development_info: issue_key application_type data_type
  - verbs: [read]
    resources: [{ <<: *key, of: issue_ids_or_keys, split: true }]
    tools: { jira_batch_get_changelogs: issue_ids_or_keys fields limit }
  - verbs: [read]
    resources: [{ <<: *key, of: issue_keys, split: true }]
    tools: { jira_get_issues_development_info: issue_keys application_type data_type }
  - verbs: [read]
    resources: [{ <<: *named, of: project_key, otherwise: mcp://SERVICE/jira }]
    tools:
      jira_search_assignable_users: query project_key issue_key limit
      jira_get_field_options: field_id context_id project_key issue_type contains return_limit values_only
      jira_get_project_issues: project_key limit start_at
      jira_get_agile_boards: board_name project_key board_type start_at limit
      jira_get_project_issue_types: project_key
      jira_get_create_fields: project_key issue_type_id
      jira_get_project_versions: project_key
      jira_get_project_components: project_key
      jira_get_project_fields: project_key
      jira_get_service_desk_for_project: project_key
      jira_get_project_epic_hierarchy: project_key max_epics
      jira_get_cross_project_dependencies: project_key max_issues
  # A query stays in one project if it begins with that project, and has no OR.
  - verbs: [read]
    resources:
      - uri: "mcp://SERVICE/jira/{key:upper}"
        of: jql
        match: '(?!.*(?:\b[Oo][Rr]\b|\|))\s*project\s*=\s*(?<quote>"?)(?<key>\w+)\k<quote>(?:\s+(?:AND|and|ORDER|order)\s.*|\s*)'
        otherwise: mcp://SERVICE/jira
    tools:
      jira_search: jql fields limit start_at projects_filter expand page_token use_display_names
      jira_get_board_issues: board_id jql fields start_at limit expand
  - verbs: [read]
    resources: [mcp://SERVICE/jira]
    tools:
      jira_get_user_profile: user_identifier
      jira_search_fields: keyword limit refresh
      jira_get_sprints_from_board: board_id state start_at limit
      jira_get_sprint_issues: sprint_id fields start_at limit
      jira_get_link_types: name_filter
      jira_get_all_projects: include_archived
      jira_search_projects: query max_results current_project_ids
      jira_get_service_desk_queues: service_desk_id start_at limit
      jira_get_queue_issues: service_desk_id queue_id start_at limit
      jira_get_request_types: service_desk_id start_at limit
      jira_get_request_type_fields: service_desk_id request_type_id
  - verbs: [communicate, create]
    resources: [*issue]
    tools:
      jira_add_comment: issue_key body visibility public
      jira_edit_comment: issue_key comment_id body visibility
  - verbs: [publish, update]
    resources: [*issue]
    tools:
      jira_add_watcher: issue_key user_identifier
      jira_remove_watcher: issue_key username account_id
      jira_assign_issue: issue_key assignee
      jira_add_worklog: issue_key time_spent comment started original_estimate remaining_estimate
      jira_create_remote_issue_link: issue_key url title summary relationship icon_url
      jira_transition_issue: issue_key transition_id fields comment
      jira_update_proforma_form_answers: issue_key form_id answers
  - verbs: [publish, read, update]
    resources:
      - { <<: *issue, verbs: [publish, update] }
      - { <<: *upload, path: attachments, split: true }
      - { <<: *attached, path: fields }
      - { <<: *attached, path: additional_fields }
    tools:
      jira_update_issue: issue_key fields additional_fields components attachments transition comment
        comment_visibility worklog worklog_started return_fields
  - verbs: [create, publish]
    resources: [*project, { <<: *moved, of: additional_fields }]
    tools: { jira_create_issue: project_key summary issue_type assignee description components additional_fields }
  - verbs: [create, publish]
    resources:
      - { <<: *named, of: issues, pick: project_key, otherwise: mcp://SERVICE/jira }
      - { <<: *moved, of: issues }
    tools: { jira_batch_create_issues: issues validate_only }
  - verbs: [create, publish]
    resources: [*project]
    tools:
      jira_create_version: project_key name start_date release_date description
      jira_batch_create_versions: project_key versions
  - verbs: [delete]
    resources: [*issue]
    tools: { jira_delete_issue: issue_key }
  - verbs: [publish, update]
    resources: [*issue, "mcp://SERVICE/jira/{target_project_key:upper}"]
    tools: { jira_move_issue: issue_key target_project_key }
  - verbs: [publish, update]
    resources: [*issue, { <<: *key, of: epic_key }]
    tools: { jira_link_to_epic: issue_key epic_key }
  - verbs: [publish, update]
    resources: [{ <<: *key, of: inward_issue_key }, { <<: *key, of: outward_issue_key }]
    tools: { jira_create_issue_link: link_type inward_issue_key outward_issue_key comment comment_visibility }
  - verbs: [publish, update]
    resources: [{ <<: *key, of: issue_keys, split: true }]
    tools:
      jira_add_issues_to_sprint: sprint_id issue_keys
      jira_move_issues_to_backlog: issue_keys
  - verbs: [create, publish]
    resources: [mcp://SERVICE/jira/-]
    tools:
      jira_create_sprint: board_id name start_date end_date goal
      jira_create_customer_request: service_desk_id request_type_id request_field_values raise_on_behalf_of
        request_participants attachments strict_on_behalf
  - verbs: [publish, update]
    resources: [mcp://SERVICE/jira/-]
    tools:
      jira_update_sprint: sprint_id name state start_date end_date goal
      jira_update_version: version_id name description start_date release_date archived released
  - verbs: [delete]
    resources: [mcp://SERVICE/jira/-]
    tools: { jira_remove_issue_link: link_id }

  - verbs: [read]
    resources: [*page]
    tools:
      confluence_get_comments: page_id
      confluence_get_labels: page_id
      confluence_get_inline_comments: page_id
      confluence_get_page_history: page_id version convert_to_markdown
      confluence_get_page_diff: page_id from_version to_version
      confluence_get_page_views: page_id include_title
      confluence_get_page_restrictions: page_id
  - verbs: [read]
    resources: [{ uri: ["mcp://SERVICE/confluence/-/pages/{page_id}", "mcp://SERVICE/confluence/{space_key:upper}"] }]
    tools: { confluence_get_page: page_id title space_key include_metadata convert_to_markdown }
  - verbs: [read]
    resources: [{ <<: *id, of: parent_id }]
    tools:
      confluence_get_page_children: parent_id expand limit include_content convert_to_markdown start include_folders
  - verbs: [read]
    resources: [*content]
    tools:
      confluence_get_attachments: content_id start limit filename media_type
      confluence_download_content_attachments: content_id
      confluence_get_page_images: content_id
      confluence_check_content_permissions: content_id user_identifier operation subject_type
  - verbs: [read]
    resources: [*space]
    tools:
      confluence_get_space_page_tree: space_key limit
      confluence_list_page_templates: space_key limit
  - verbs: [read]
    resources: [mcp://SERVICE/confluence]
    tools:
      confluence_search: query limit spaces_filter
      confluence_search_user: query limit group_name
      confluence_download_attachment: attachment_id
      confluence_get_page_template: template_id
      confluence_get_space_permissions: space_id limit cursor
  - verbs: [communicate, create]
    resources: [*page]
    tools:
      confluence_add_comment: page_id body
      confluence_add_inline_comment: page_id body text_selection text_selection_match_count text_selection_match_index
  - verbs: [communicate, create]
    resources: [mcp://SERVICE/confluence/-]
    tools: { confluence_reply_to_comment: comment_id body }
  - verbs: [create, publish, read]
    resources: [{ <<: *space, verbs: [create, publish] }, { <<: *upload, path: content_file }]
    tools:
      confluence_create_page: space_key title content parent_id content_format enable_heading_anchors include_content
        emoji content_file page_width table_layout subtype
  - verbs: [create, publish]
    resources: [*space]
    tools: { confluence_create_page_from_template: space_key title template_id parent_id }
  - verbs: [publish, read, update]
    resources: [{ <<: *page, verbs: [publish, update] }, { <<: *upload, path: content_file }]
    tools:
      confluence_update_page: page_id title content is_minor_edit version_comment parent_id content_format
        enable_heading_anchors include_content emoji content_file page_width table_layout
  - verbs: [publish, update]
    resources: [*page]
    tools:
      confluence_add_label: page_id name
      confluence_update_page_section: page_id heading_text new_content
  - verbs: [publish, update]
    resources: [*page, { uri: "mcp://SERVICE/confluence/{target_space_key:upper}", optional: true }]
    tools: { confluence_move_page: page_id target_parent_id target_space_key position }
  - verbs: [create, publish, read]
    resources:
      - { <<: *id, of: source_page_id, verbs: [read] }
      - { uri: "mcp://SERVICE/confluence/{destination_space_key:upper}", verbs: [create, publish] }
    tools:
      confluence_copy_page: source_page_id destination_space_key new_title destination_parent_id copy_attachments
  - verbs: [create, publish, read]
    resources: [{ <<: *content, verbs: [create, publish] }, { <<: *upload, path: file_path }]
    tools: { confluence_upload_attachment: content_id file_path content_base64 filename comment minor_edit }
  - verbs: [create, publish, read]
    resources: [{ <<: *content, verbs: [create, publish] }, { <<: *upload, path: file_paths, split: true }]
    tools: { confluence_upload_attachments: content_id file_paths comment minor_edit }
  - verbs: [change_privilege]
    resources: [*page]
    tools: { confluence_set_page_restrictions: page_id read_users read_groups edit_users edit_groups }
  - verbs: [delete]
    resources: [*page]
    tools: { confluence_delete_page: page_id }
  - verbs: [delete]
    resources: [mcp://SERVICE/confluence/-]
    tools: { confluence_delete_attachment: attachment_id }
