# Changes anyone's todos.
principal: { type: human, id: admin@example.com }
actor: { type: agent, id: admin }
aars_actions: [read, create, update, delete]
resources: ["mcp://todo/users/*", "mcp://todo/todos/**"]
expires_at: 2099-01-01T00:00:00Z # give a real grant a short life
