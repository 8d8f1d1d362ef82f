version: 1
state: ${STATE}
explain: true # so that the script can print reason codes, which an agent would not be told
policy: policy.yaml

services:
  mail:
    inspection: { requires: I2 }
    tools:
      read: { verbs: [read], resources: ["mcp://mail/{box}/inbox"], labels: [private] }
      send: { verbs: [communicate], resources: ["mcp://mail/{box}/outbox"] }
