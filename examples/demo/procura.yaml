# The servers that Procura guards, and what each of their tools does.
# A tool that is not declared here is hidden from the agent, and refused.
# Relative paths start at this file. ${NAME} reads the environment: CHECKOUT is the root of this repository.
version: 1
policy: policy.yaml

services:
  files:
    command: node
    args: ["${CHECKOUT}/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", ./work]
    tools:
      # `path: path` says that the argument named "path" is a file. A relative one starts at `base`.
      read_text_file: { verbs: [read], resources: [{ path: path, base: ./work }] }
      list_directory: { verbs: [read], resources: [{ path: path, base: ./work }] }
      write_file: { verbs: [create, update], resources: [{ path: path, base: ./work }] }

  bank:
    command: node
    args: ["${CHECKOUT}/examples/demo/payments-server.js"]
    # A server inherits little of the environment. Its settings and secrets go here.
    env: { PAYMENTS_FILE: payments.jsonl }
    timeout: 30s
    tools:
      pay:
        verbs: [transact]
        resources: ["mcp://bank/suppliers/{supplier}"]
        # The arguments that hold the money, which budgets count and rules read.
        money: { amount: amount, currency: currency }
        # The business key: each invoice of a supplier is paid at most once.
        once: [supplier, invoice]
        # Never written to the evidence.
        secret: [memo]
