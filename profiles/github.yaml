# GitHub's own server. A repository is mcp://SERVICE/OWNER/REPO, in lower case, with its parts below it.
# What belongs to no repository, or is named by an id that could be any repository's, is below mcp://SERVICE/-.
name: github
known_as: [github-mcp-server, api.githubcopilot.com]
shared:
  - &repo "mcp://SERVICE/{owner:lower}/{repo:lower}"
  - &owner "mcp://SERVICE/{owner:lower}"
  - &issue { uri: ["mcp://SERVICE/{owner:lower}/{repo:lower}/issues/{issue_number}", *repo] }
  - &pull { uri: ["mcp://SERVICE/{owner:lower}/{repo:lower}/pulls/{pullNumber}", *repo] }
  - &file { uri: ["mcp://SERVICE/{owner:lower}/{repo:lower}/files/{+file}", *repo], of: path, match: "/*(?<file>.*?)/*" }
  # These go into the path of a request, so they are resources too: none may climb out of its repository.
  - &ref { uri: "mcp://SERVICE/{owner:lower}/{repo:lower}/refs/{+ref}", optional: true }
  - &sha { uri: "mcp://SERVICE/{owner:lower}/{repo:lower}/refs/{+sha}", optional: true }
  - &branch "mcp://SERVICE/{owner:lower}/{repo:lower}/refs/{+branch}"
  - &label "mcp://SERVICE/{owner:lower}/{repo:lower}/labels/{name}"
  - &subIssue "mcp://SERVICE/-/issues/{sub_issue_id}"
  # A search stays in one repository if it has at most one repo:, no other scope, and no OR, NOT or brackets.
  - &query "(?:(?=.*repo:(?<o>[\\w-]+)/(?<r>[\\w.-]+))|(?!.*repo:))\
    (?:\\s*(?:repo:[\\w-]+/[\\w.-]+(?!.*repo:)|\"[^\"\\\\:]*\"|(?!(?:OR|NOT)\\b)[^\\s\"():]+\
    |-?(?:is|in|no|state|type|label|author|assignee|mentions|commenter|involves|review|reviewed-by\
    |review-requested|draft|base|head|milestone|created|updated|closed|merged|sort|language|path|filename|extension\
    |symbol|content|size|hash|committer|author-date|committer-date):(?:[^\\s\"():]+|\"[^\"\\\\:]*\"))(?=\\s|$))*\\s*"
  - &searched "mcp://SERVICE/{o:lower}/{r:lower}"
groups:
  - verbs: [read]
    resources: [{ uri: *repo }]
    tools:
      get_code_quality_finding: findingNumber owner repo
      get_code_scanning_alert: alertNumber owner repo
      get_dependabot_alert: alertNumber owner repo
      get_discussion: discussionNumber owner repo
      get_discussion_comments: after discussionNumber includeReplies owner perPage repo
      get_job_logs: failed_only job_id owner repo return_content run_id tail_lines
      get_latest_release: owner repo
      list_branches: owner page perPage repo
      list_code_scanning_alerts: owner page perPage ref repo severity state tool_name
      list_commits: author fields owner page path perPage repo sha since until
      list_dependabot_alerts: after owner perPage repo severity state
      list_issues: after direction field_filters fields labels orderBy owner perPage repo since state
      list_label: owner repo
      list_pull_requests: base direction fields head owner page perPage repo sort state
      list_releases: fields owner page perPage repo
      list_repository_collaborators: affiliation owner page perPage repo
      list_repository_security_advisories: direction owner repo sort state
      list_tags: owner page perPage repo
  - verbs: [read]
    resources: [{ uri: ["mcp://SERVICE/{owner:lower}/{repo:lower}/actions/{+resource_id}", *repo] }]
    tools:
      actions_get: method owner repo resource_id
      actions_list: method owner page per_page repo resource_id workflow_jobs_filter workflow_runs_filter
  - verbs: [read]
    resources: [*file, *ref, *sha]
    tools: { get_file_contents: fields owner path ref repo sha }
  - verbs: [read]
    resources: [*file, *ref]
    tools: { get_file_blame: after end_line owner path perPage ref repo start_line }
  - verbs: [read]
    resources: [{ uri: "mcp://SERVICE/{owner:lower}/{repo:lower}/refs/{+sha}" }]
    tools: { get_commit: detail owner page perPage repo sha }
  - verbs: [read]
    resources: [{ uri: "mcp://SERVICE/{owner:lower}/{repo:lower}/refs/{+tag}" }]
    tools:
      get_release_by_tag: owner repo tag
      get_tag: owner repo tag
  - verbs: [read]
    resources: [{ uri: ["mcp://SERVICE/{owner:lower}/{repo:lower}/refs/{+tree_sha}", *repo] }]
    tools: { get_repository_tree: owner path_filter recursive repo tree_sha }
  - verbs: [read]
    resources: [{ uri: *label }]
    tools: { get_label: name owner repo }
  - verbs: [read]
    resources: [*issue]
    tools:
      find_duplicate: confidence_threshold issue_number owner page perPage repo
      issue_dependency_read: issue_number method owner page perPage repo
      issue_read: issue_number method owner page perPage repo
  - verbs: [read]
    resources: [*pull]
    tools: { pull_request_read: after method owner page perPage pullNumber repo }
  - verbs: [read]
    resources: [{ uri: [*repo, *owner, mcp://SERVICE] }]
    tools:
      list_discussion_categories: owner repo
      list_discussions: after category direction orderBy owner perPage repo
      list_issue_fields: owner repo
      list_issue_types: owner repo
      ui_get: method owner repo
  - verbs: [read]
    resources: [{ uri: [*repo, mcp://SERVICE/-/notifications] }]
    tools: { list_notifications: before filter owner page perPage repo since }
  - verbs: [read]
    resources: [{ uri: *searched, of: query, match: *query, otherwise: mcp://SERVICE }]
    tools:
      search_code: fields order page perPage query sort
      search_commits: order page perPage query sort
      search_repositories: minimal_output order page perPage query sort
  - verbs: [read]
    resources: [{ uri: [*searched, *repo], of: query, match: *query, otherwise: mcp://SERVICE }]
    tools:
      search_issues: fields order owner page perPage query repo sort
      search_pull_requests: fields order owner page perPage query repo sort
  - verbs: [read]
    resources: ["mcp://SERVICE/{org:lower}"]
    tools:
      get_team_members: org team_slug
      list_org_repository_security_advisories: direction org sort state
  - verbs: [read]
    resources: [{ uri: ["mcp://SERVICE/{owner:lower}/+projects", mcp://SERVICE/-/projects] }]
    tools:
      projects_get: field_id field_names fields item_id method owner owner_type project_number status_update_id view_id
      projects_list: after before field_names fields method owner owner_type per_page project_number query
  - verbs: [read]
    resources: [mcp://SERVICE/-/me]
    tools:
      get_me:
  - verbs: [read]
    resources: [mcp://SERVICE/-/users]
    tools:
      get_teams: user
      list_starred_repositories: direction page perPage sort username
      search_orgs: order page perPage query sort
      search_users: order page perPage query sort
  - verbs: [read]
    resources: [mcp://SERVICE/-/advisories]
    tools:
      get_global_security_advisory: ghsaId
      list_global_security_advisories: affects cveId cwes ecosystem ghsaId isWithdrawn modified published severity
        type updated
  - verbs: [read]
    resources: [mcp://SERVICE/-/notifications]
    tools: { get_notification_details: notificationID }
  - verbs: [read]
    resources: [mcp://SERVICE/-/gists]
    tools:
      get_gist: gist_id
      list_gists: page perPage since username
  # An alert holds the secret that was found.
  - verbs: [read, issue_credential]
    resources: [{ uri: *repo }]
    tools:
      get_secret_scanning_alert: alertNumber owner repo
      list_secret_scanning_alerts: owner page perPage repo resolution secret_type state

  - verbs: [communicate, create]
    resources: [*issue]
    tools:
      add_issue_comment: body comment_id issue_number owner reaction repo
      add_issue_reaction: content issue_number owner repo
  - verbs: [communicate, create]
    resources: [*pull]
    tools:
      add_comment_to_pending_review: body line owner path pullNumber repo side startLine startSide subjectType
      add_pull_request_review_comment: body line owner path pullNumber repo side startLine startSide subjectType
      add_reply_to_pull_request_comment: body commentId owner pullNumber reaction repo
      create_pull_request_review: body commitID event owner pullNumber repo
      request_copilot_review: owner pullNumber repo
      request_pull_request_reviewers: owner pullNumber repo reviewers
      submit_pending_pull_request_review: body event owner pullNumber repo
  - verbs: [communicate, create]
    resources: [{ uri: *repo }]
    tools:
      add_issue_comment_reaction: comment_id content owner repo
      add_pull_request_review_comment_reaction: comment_id content owner repo
  - verbs: [communicate, create, delete]
    resources:
      - { uri: *repo, optional: true, verbs: [communicate, create] }
      - { uri: mcp://SERVICE/-/comments, unless: { method: add }, verbs: [communicate, create] }
      - { uri: mcp://SERVICE/-/comments, when: { method: delete }, verbs: [delete] }
    tools: { discussion_comment_write: body commentNodeID discussionNumber method owner repo }
  - verbs: [communicate, create]
    resources: [*pull, { uri: mcp://SERVICE/-/threads, when: { method: [resolve_thread, unresolve_thread] } }]
    tools: { pull_request_review_write: body commitID event method owner pullNumber repo threadId }
  - verbs: [publish, update]
    resources: [mcp://SERVICE/-/threads]
    tools:
      resolve_review_thread: threadID
      unresolve_review_thread: threadID
  - verbs: [create, publish]
    resources: [{ uri: *repo }]
    tools:
      create_issue: body owner repo title
      create_pull_request: base body draft head maintainer_can_modify owner repo reviewers title
  - verbs: [create, publish, update]
    resources: [*issue]
    tools:
      issue_write: assignees body duplicate_of issue_fields issue_number labels method milestone owner repo state
        state_reason title type
  - verbs: [publish, update]
    resources: [*issue]
    tools:
      reprioritize_sub_issue: after_id before_id issue_number owner repo sub_issue_id
      set_issue_fields: fields issue_number owner repo
      update_issue_assignees: assignees issue_number owner repo
      update_issue_body: body issue_number owner repo
      update_issue_labels: issue_number labels owner repo
      update_issue_milestone: issue_number milestone owner repo
      update_issue_state: confidence duplicate_of is_suggestion issue_number owner rationale repo state state_reason
      update_issue_title: issue_number owner repo title
      update_issue_type: confidence is_suggestion issue_number issue_type owner rationale repo
  - verbs: [publish, update]
    resources: [*issue, *subIssue]
    tools:
      add_sub_issue: issue_number owner replace_parent repo sub_issue_id
      remove_sub_issue: issue_number owner repo sub_issue_id
      sub_issue_write: after_id before_id issue_number method owner replace_parent repo sub_issue_id
  - verbs: [publish, update]
    resources:
      - *issue
      - uri:
          - "mcp://SERVICE/{related_owner:lower}/{related_repo:lower}"
          - "mcp://SERVICE/{owner:lower}/{related_repo:lower}"
          - "mcp://SERVICE/{related_owner:lower}/{repo:lower}"
          - *repo
    tools:
      issue_dependency_write: issue_number method owner related_issue_number related_owner related_repo repo type
  - verbs: [execute, publish, update]
    resources: [*issue]
    tools:
      assign_copilot_to_issue: base_ref custom_instructions issue_number owner repo
      assign_copilot_to_issue_with_intent: base_ref confidence custom_instructions is_suggestion issue_number owner
        rationale repo
  - verbs: [publish, update]
    resources: [*pull]
    tools:
      merge_pull_request: commit_message commit_title merge_method owner pullNumber repo
      update_pull_request: base body draft maintainer_can_modify owner pullNumber repo reviewers state title
      update_pull_request_body: body owner pullNumber repo
      update_pull_request_branch: expectedHeadSha owner pullNumber repo
      update_pull_request_draft_state: draft owner pullNumber repo
      update_pull_request_state: owner pullNumber repo state
      update_pull_request_title: owner pullNumber repo title
  - verbs: [delete]
    resources: [*pull]
    tools: { delete_pending_pull_request_review: owner pullNumber repo }
  - verbs: [create, publish]
    resources: [{ uri: *branch }]
    tools: { create_branch: branch from_branch owner repo }
  - verbs: [create, publish, update]
    resources: [*file, { uri: *branch }]
    tools: { create_or_update_file: allow_symlink_write branch content message owner path repo sha }
  - verbs: [create, publish, update]
    resources:
      - { uri: *branch }
      - { uri: "mcp://SERVICE/{owner:lower}/{repo:lower}/files/{+file}", of: files, pick: path, match: "/*(?<file>.*)" }
    tools: { push_files: branch files message owner repo }
  - verbs: [delete, publish]
    resources: [*file, { uri: *branch }]
    tools: { delete_file: branch message owner path repo }
  - verbs: [delete, publish, update]
    resources: [{ uri: *label, verbs: [publish, update] }, { uri: *label, when: { method: delete }, verbs: [delete] }]
    tools: { label_write: color description method name new_name owner repo }
  - verbs: [cancel, delete, execute, publish]
    resources:
      - { uri: ["mcp://SERVICE/{owner:lower}/{repo:lower}/actions/{+workflow_id}", *repo], verbs: [execute, publish] }
      - { uri: *repo, when: { method: cancel_workflow_run }, verbs: [cancel] }
      - { uri: *repo, when: { method: delete_workflow_run_logs }, verbs: [delete] }
    tools: { actions_run_trigger: inputs method owner ref repo run_id workflow_id }
  - verbs: [create, publish]
    resources: [{ uri: ["mcp://SERVICE/{organization:lower}/{name:lower}", "mcp://SERVICE/-/own/{name:lower}"] }]
    tools: { create_repository: autoInit description name organization private }
  - verbs: [create, publish, read]
    resources:
      - { uri: *repo, verbs: [read] }
      - uri: ["mcp://SERVICE/{organization:lower}/{repo:lower}", "mcp://SERVICE/-/own/{repo:lower}"]
        verbs: [create, publish]
    tools: { fork_repository: organization owner repo }
  - verbs: [delete]
    resources: [{ uri: *repo }]
    tools: { delete_repository: owner repo }
  - verbs: [publish, update]
    resources: [{ uri: *repo }]
    tools:
      manage_repository_notification_subscription: action owner repo
      star_repository: owner repo
      unstar_repository: owner repo
  - verbs: [publish, update]
    resources: [{ uri: [*repo, mcp://SERVICE/-/notifications] }]
    tools: { mark_all_notifications_read: lastReadAt owner repo }
  - verbs: [publish, update]
    resources: [mcp://SERVICE/-/notifications]
    tools:
      dismiss_notification: state threadID
      manage_notification_subscription: action notificationID
  - verbs: [create, publish, update]
    resources: [mcp://SERVICE/-/gists]
    tools:
      create_gist: content description filename public
      update_gist: content description filename gist_id
  - verbs: [delete, publish, update]
    resources:
      - { uri: "mcp://SERVICE/{owner:lower}/+projects", verbs: [publish, update] }
      - { uri: "mcp://SERVICE/{item_owner:lower}/{item_repo:lower}", optional: true, verbs: [publish, update] }
      - { uri: "mcp://SERVICE/{owner:lower}/+projects", when: { method: [delete_project_item, delete_project_view] }, verbs: [delete] }
    tools:
      projects_write: body field_name filter issue_number item_id item_owner item_repo item_type items
        iteration_duration iterations layout method name owner owner_type project_number pull_request_number start_date status
        target_date title updated_field view_id visible_field_names visible_fields
