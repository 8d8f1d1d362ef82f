# Changes anyone's todos.
principal: { type: human, id: admin@example.com }
actor: { type: agent, id: admin }
aars_actions: [read, create, update, delete]
resources: ["mcp://todo/users/*", "mcp://todo/todos/**"]
