# The reference server for git. Each tool is judged as the command that it stands for.
name: git
known_as: [mcp-server-git, mcp_server_git, mcp/git]
base: [--repository, -r]
shared:
  - &looks { in: repo_path }
  - &changes { in: repo_path, verbs: [update] }
groups:
  - verbs: [read]
    resources: [{ <<: *looks, git: status }]
    tools: { git_status: repo_path }
  - verbs: [read]
    resources: [{ <<: *looks, git: log }]
    tools: { git_log: repo_path }
  - verbs: [read]
    resources: [{ <<: *looks, git: branch --list }]
    tools: { git_branch: repo_path branch_type contains not_contains }
  - verbs: [read]
    resources: [{ <<: *looks, git: diff }]
    tools: { git_diff_unstaged: repo_path }
  - verbs: [read]
    resources: [{ <<: *looks, git: diff --cached }]
    tools: { git_diff_staged: repo_path context_lines }
  - verbs: [read]
    resources: [{ <<: *looks, git: "diff {target}" }]
    tools: { git_diff: repo_path target }
  - verbs: [read]
    resources: [{ <<: *looks, git: "show {revision}" }]
    tools: { git_show: repo_path revision }
  - verbs: [read, update]
    resources: [{ <<: *changes, git: add }, { path: files, from: repo_path, deep: false, verbs: [read] }]
    tools: { git_add: repo_path files }
  - verbs: [update]
    resources: [{ <<: *changes, git: commit }]
    tools: { git_commit: repo_path message }
  - verbs: [update]
    resources: [{ <<: *changes, git: reset }]
    tools: { git_reset: repo_path }
  - verbs: [update]
    resources: [{ <<: *changes, git: "branch {branch_name}" }]
    tools: { git_create_branch: repo_path branch_name }
  - verbs: [update]
    resources: [{ <<: *changes, git: "checkout {branch_name}" }]
    tools: { git_checkout: repo_path branch_name }
