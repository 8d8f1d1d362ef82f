# @cyanheads/git-mcp-server. Each tool is judged as the command that it stands for.
name: cyanheads-git
known_as: [cyanheads/git-mcp-server]
shared:
  - &looks { in: path }
  - &changes { in: path, verbs: [update] }
  - &files { from: path, optional: true, deep: false, verbs: [read] }
groups:
  - verbs: [read]
    resources: [{ <<: *looks, git: "status" }]
    tools: { git_status: path includeUntracked }
  - verbs: [read]
    resources: [{ <<: *looks, git: "log" }]
    tools:
      git_reflog: path ref maxCount
      git_changelog_analyze: path reviewTypes maxCommits maxTags sinceTag branch
  - verbs: [read]
    resources:
      - { <<: *looks, git: "log patch?--patch -n{maxCount} --skip={skip} --since={since} --until={until} --author={author} --grep={grep} {branch} -- {filePath}" }
    tools:
      git_log: path maxCount skip since until author grep branch filePath oneline stat patch showSignature
  - verbs: [read]
    resources:
      - { <<: *looks, git: "diff staged?--cached nameOnly?--name-only stat?--stat {source} {target} -- {paths}" }
    tools: { git_diff: path target source paths staged includeUntracked nameOnly stat contextLines autoExclude }
  - verbs: [read]
    resources:
      - { <<: *looks, git: "show stat?--stat !filePath?{object} {object}:{filePath}" }
    tools: { git_show: path object format stat filePath }
  - verbs: [read]
    resources:
      - { <<: *looks, git: "blame" }
      - { <<: *files, path: filePath }
    tools: { git_blame: path filePath startLine endLine ignoreWhitespace }
  - verbs: [read]
    tools:
      git_wrapup_instructions: acknowledgement createTag
      git_clear_working_dir: confirm
  - verbs: [read, update]
    resources:
      - { path: path, becomes_base: true, verbs: [read], deep: false }
      - { path: path, when: { initializeIfNotPresent: true }, verbs: [update], deep: false }
    tools: { git_set_working_dir: path validateGitRepo initializeIfNotPresent }
  - verbs: [read, update]
    resources:
      - { <<: *changes, git: "add" }
      - { <<: *files, path: paths }
    tools: { git_add: path paths update all force }
  - verbs: [read, update]
    resources:
      - { <<: *changes, git: "commit" }
      - { <<: *files, path: filesToStage }
    tools: { git_commit: path message author amend allowEmpty noVerify filesToStage }
  - verbs: [update]
    resources: [{ <<: *changes, git: "init" }]
    tools: { git_init: path initialBranch bare }
  - verbs: [update]
    resources: [{ <<: *changes, git: "checkout force?--force createBranch?-b {target} paths?-- {paths}" }]
    tools: { git_checkout: path target createBranch force paths track }
  - verbs: [update]
    resources: [{ <<: *changes, git: "reset --{mode} {target}" }]
    tools: { git_reset: path mode target paths confirmed }
  - verbs: [update]
    resources: [{ <<: *changes, git: "clean --force dryRun?--dry-run directories?-d ignored?-x" }]
    tools: { git_clean: path force dryRun directories ignored }
  - verbs: [update]
    resources: [{ <<: *changes, git: "merge {branch}" }]
    tools: { git_merge: path branch strategy noFastForward squash message abort }
  - verbs: [update]
    resources: [{ <<: *changes, git: "cherry-pick {commits}" }]
    tools: { git_cherry_pick: path commits noCommit continueOperation abort mainline strategy signoff }
  - verbs: [update]
    resources: [{ <<: *changes, git: "rebase --onto={onto} {upstream} {branch}" }]
    tools: { git_rebase: path mode upstream branch interactive onto preserve }
  - verbs: [read, update]
    resources:
      - { <<: *looks, git: "branch --list" }
      - { <<: *changes, git: "branch force?--force {branchName} {startPoint}", when: { mode: create } }
      - { <<: *changes, git: "branch force?--force --delete {branchName}", when: { mode: delete } }
      - { <<: *changes, git: "branch force?-M {branchName} {newBranchName}", when: { mode: rename } }
    tools: { git_branch: path mode branchName newBranchName startPoint force all remote merged noMerged limit }
  - verbs: [delete, read, update]
    resources:
      - { <<: *looks, git: "tag --list" }
      - { <<: *changes, git: "tag {tagName}", when: { mode: create } }
      - { in: path, git: tag, when: { mode: delete }, verbs: [delete] }
      - { in: path, git: tag, when: { mode: create, force: true }, verbs: [delete] }
    tools: { git_tag: path mode tagName commit message annotated force limit }
  - verbs: [read, update]
    resources:
      - { <<: *looks, git: "stash list", when: { mode: list } }
      - { <<: *changes, git: "stash {mode} includeUntracked?--include-untracked", unless: { mode: list } }
    tools: { git_stash: path mode message stashRef includeUntracked keepIndex limit }
  - verbs: [read, update]
    resources:
      - { <<: *looks, git: "remote" }
      - { <<: *changes, git: "remote {mode} {name} {url}", when: { mode: [add, remove, rename, set-url] } }
    tools: { git_remote: path mode name url newName push }
  - verbs: [read, update]
    resources:
      - { <<: *looks, git: "worktree list" }
      - { <<: *changes, git: "worktree {mode} force?--force {worktreePath} {newPath}", when: { mode: [add, remove, move, prune] } }
    tools: { git_worktree: path mode worktreePath branch commitish force newPath detach verbose dryRun }
  - verbs: [update]
    resources: [{ <<: *changes, git: "fetch {remote}" }]
    tools: { git_fetch: path remote prune tags depth }
  - verbs: [update]
    resources: [{ <<: *changes, git: "pull {remote} {branch}" }]
    tools: { git_pull: path remote branch rebase fastForwardOnly }
  - verbs: [publish, read]
    resources:
      - { <<: *looks, git: "push force?--force forceWithLease?--force-with-lease delete?--delete {remote} !remote?origin {branch} {remoteBranch}" }
      - { uri: mcp://SERVICE/remotes, verbs: [publish] }
    tools:
      git_push: path remote branch force forceWithLease setUpstream tags dryRun delete remoteBranch confirmed
  - verbs: [communicate, create]
    resources:
      - { path: path, verbs: [create] }
      - { <<: *looks, git: "clone -- {url} .", verbs: [communicate] }
    tools: { git_clone: url path branch depth bare mirror }
