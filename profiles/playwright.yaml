# Microsoft's Playwright server. A page is its site, such as https://example.com, and loopback is the project's own.
name: playwright
known_as: [playwright/mcp, playwright-mcp, mcp/playwright]
may_lack: [filename, url]
shared:
  # The current page, and each line of the list of tabs.
  - &shown '(?:^- Page URL: |(?<=^- \d+: .*)\]\((?=\S+\)(?: \[[^\]]*\])*$))(\S+?)(?:\)(?: \[[^\]]*\])*)?$'
  - &read { page: read, shown_as: *shown }
  - &act { page: act, shown_as: *shown }
  - &open { page: open, to: url, shown_as: *shown }
  - &saved { path: filename, optional: true, verbs: [create, update] }
  - &sent { path: paths, optional: true, verbs: [read] }
groups:
  - verbs: [read]
    resources: [*open]
    tools: { browser_navigate: url }
  - verbs: [read]
    resources: [{ page: back, shown_as: *shown }]
    tools:
      browser_navigate_back:
  - verbs: [read]
    resources:
      - { <<: *open, when: { action: new } }
      - { page: leave, shown_as: *shown, unless: { action: new } }
    tools: { browser_tabs: action index url isolatedContext }
  - verbs: [read]
    resources: [{ page: leave, shown_as: *shown }]
    tools:
      browser_close:
      browser_resize: width height
      browser_emulate_media: colorScheme reducedMotion forcedColors contrast media
  - verbs: [read]
    resources: [*read]
    tools:
      browser_wait_for: time text textGone
      browser_generate_locator: element target
      browser_highlight: element target style
      browser_hide_highlight: element target
      browser_route_list:
      browser_verify_element_visible: role accessibleName
      browser_verify_text_visible: text
      browser_verify_list_visible: element target items
      browser_verify_value: type element target value
      browser_start_tracing:
      browser_stop_tracing:
      browser_stop_video:
      browser_video_chapter: title description duration
      browser_video_show_actions: duration position cursor style
      browser_video_hide_actions:
  - verbs: [create, read, update]
    resources: [*read, *saved]
    tools:
      browser_snapshot: target filename depth boxes
      browser_take_screenshot: element target type filename fullPage scale
      browser_find: text regex maxResults filename
      browser_console_messages: level all filename
      browser_network_requests: static filter all filename
      browser_network_request: index part filename
      browser_pdf_save: filename
      browser_start_video: filename size fps cursor
  - verbs: [update]
    resources: [*act]
    tools:
      browser_click: element target doubleClick button modifiers
      browser_drag: startElement startTarget endElement endTarget
      browser_hover: element target
      browser_type: element target text submit slowly
      browser_press_key: key
      browser_fill_form: fields
      browser_select_option: element target values
      browser_handle_dialog: accept promptText
      browser_mouse_move_xy: x y
      browser_mouse_click_xy: x y button clickCount delay
      browser_mouse_drag_xy: startX startY endX endY
      browser_mouse_down: button
      browser_mouse_up: button
      browser_mouse_wheel: deltaX deltaY
      browser_network_state_set: state
      browser_unroute: pattern
      browser_localstorage_set: key value
      browser_localstorage_delete: key
      browser_localstorage_clear:
      browser_sessionstorage_set: key value
      browser_sessionstorage_delete: key
      browser_sessionstorage_clear:
  - verbs: [read, update]
    resources: [*act, *sent]
    tools:
      browser_file_upload: paths
      browser_drop: element target paths data
  # A script in a page can send to any site.
  - verbs: [create, execute, update]
    resources: [{ <<: *act, verbs: [execute] }, *saved]
    tools: { browser_evaluate: element target function filename }
  - verbs: [execute, read]
    resources: [{ <<: *act, verbs: [execute] }, { path: filename, optional: true, verbs: [read] }]
    tools: { browser_run_code_unsafe: code filename }
  - verbs: [execute]
    resources: [{ <<: *act, verbs: [execute] }]
    tools:
      browser_route: pattern status body contentType headers removeHeaders
      browser_resume: step location
      browser_annotate:
      browser_start_recording:
      browser_stop_recording:
  # Cookies and storage hold logins, and the browser's settings may hold keys.
  - verbs: [issue_credential]
    resources: [{ <<: *read, verbs: [issue_credential] }]
    tools:
      browser_get_config:
      browser_cookie_list: domain path
      browser_cookie_get: name
      browser_cookie_set: name value domain path expires httpOnly secure sameSite
      browser_cookie_delete: name domain path
      browser_cookie_clear:
      browser_localstorage_list:
      browser_localstorage_get: key
      browser_sessionstorage_list:
      browser_sessionstorage_get: key
  - verbs: [create, issue_credential, update]
    resources: [{ <<: *read, verbs: [issue_credential] }, *saved]
    tools: { browser_storage_state: filename }
  - verbs: [issue_credential, read]
    resources: [{ <<: *read, verbs: [issue_credential] }, { path: filename, verbs: [read] }]
    tools: { browser_set_storage_state: filename }
