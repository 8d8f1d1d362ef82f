# A todo application that asks Procura before it acts. Procura starts no server for it.
version: 1
policy: policy.yaml

services:
  todo:
    tools:
      # A resource { "type": "todo", "id": "7" } arrives as the argument todo: "7".
      can_read_user: { verbs: [read], resources: ["mcp://todo/users/{user}"] }
      can_read_todos: { verbs: [read], resources: ["mcp://todo/todos"] }
      can_create_todo: { verbs: [create], resources: ["mcp://todo/todos"] }
      # Its property ownerID arrives as an argument too. A todo lies under its owner, so a grant can name an owner's.
      can_update_todo: { verbs: [update], resources: ["mcp://todo/todos/{ownerID}/{todo}"] }
      can_delete_todo: { verbs: [delete], resources: ["mcp://todo/todos/{ownerID}/{todo}"] }
