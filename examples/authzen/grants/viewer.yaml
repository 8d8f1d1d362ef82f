# Reads users and todos.
principal: { type: human, id: viewer@example.com }
actor: { type: agent, id: viewer }
aars_actions: [read]
resources: ["mcp://todo/users/*", "mcp://todo/todos"]
