# Rules apply to every grant, and never widen one. A running gateway follows changes to this file.

# allow: whatever the grant covers, unless a rule objects. deny: only what a rule allows too.
default: allow

rules:
  - name: no-secrets
    resources: ["file:///**/.env", "*.pem"]
    effect: deny

  - name: large-payments
    verbs: [transact]
    when: money.total > 1000 # CEL, in major units; for a batch, the sum of its items
    effect: approval_required
    approval: { ttl: 24h }
