# Reads users and todos.
principal: { type: human, id: viewer@example.com }
actor: { type: agent, id: viewer }
aars_actions: [read]
resources: ["mcp://todo/users/*", "mcp://todo/todos"]
expires_at: 2099-01-01T00:00:00Z # give a real grant a short life
