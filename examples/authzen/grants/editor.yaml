# Also creates todos, and changes those that its principal owns.
principal: { type: human, id: editor@example.com }
actor: { type: agent, id: editor }
aars_actions: [read, create, update, delete]
resources: ["mcp://todo/users/*", "mcp://todo/todos", "mcp://todo/todos/editor@example.com/*"]
expires_at: 2099-01-01T00:00:00Z # give a real grant a short life
