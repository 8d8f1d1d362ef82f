# korotovsky/slack-mcp-server. A channel is mcp://SERVICE/channels/ID or mcp://SERVICE/channels/NAME, as the call spells
# it: a name in lower case and without its #, and a person's direct messages as @NAME.
name: slack
known_as: [slack-mcp-server]
shared:
  - &channels ["mcp://SERVICE/channels/{id}", "mcp://SERVICE/channels/{name:lower}"]
  - &spelling '\s*(?:(?:<#|#)?(?<id>[CDGUW](?=[A-Z]*\d)[A-Z\d]{2,})(?:(?:\|[^>]*)?>)?|#*(?<name>@?[^\s#@<>|,/]+))\s*'
  - &channel { uri: *channels, of: channel_id, match: *spelling }
groups:
  - verbs: [read]
    resources: [*channel]
    tools:
      conversations_history: channel_id cursor limit
      conversations_replies: channel_id thread_ts cursor limit
  - verbs: [read]
    resources:
      - { uri: *channels, of: filter_in_channel, match: *spelling, optional: true }
      - { uri: *channels, of: filter_in_im_or_mpim, match: *spelling, optional: true }
      # The query can name further channels.
      - mcp://SERVICE/channels
    tools:
      conversations_search_messages: search_query filter_in_channel filter_in_im_or_mpim filter_users_with
        filter_users_from filter_date_before filter_date_after filter_date_on filter_date_during cursor
  - verbs: [read]
    resources: [mcp://SERVICE/channels]
    tools:
      channels_list: channel_types sort cursor
      conversations_unreads: channel_types
  - verbs: [read]
    resources: ["mcp://SERVICE/attachments/{file_id}"]
    tools: { attachment_get_data: file_id }
  - verbs: [read]
    resources: [mcp://SERVICE/users]
    tools:
      users_search: query
      usergroups_list:
  - verbs: [communicate]
    resources: [*channel]
    tools:
      conversations_add_message: channel_id thread_ts text content_type
      reactions_add: channel_id timestamp emoji
      reactions_remove: channel_id timestamp emoji
  - verbs: [publish, update]
    resources: [*channel]
    tools: { conversations_mark: channel_id ts }
  - verbs: [change_privilege, read]
    resources:
      - { uri: mcp://SERVICE/usergroups, verbs: [read] }
      - { uri: mcp://SERVICE/usergroups, unless: { action: list }, verbs: [change_privilege] }
    tools: { usergroups_me: action usergroup_id }
  - verbs: [create, publish]
    resources: [mcp://SERVICE/usergroups]
    tools: { usergroups_create: name handle description channels }
  - verbs: [publish, update]
    resources: ["mcp://SERVICE/usergroups/{usergroup_id}"]
    tools: { usergroups_update: usergroup_id name handle description channels }
  - verbs: [change_privilege]
    resources: ["mcp://SERVICE/usergroups/{usergroup_id}"]
    tools: { usergroups_users_update: usergroup_id users }
