default: allow
rules:
  - name: large
    when: money.amount > 1000
    effect: approval_required
    approval:
      ttl: 30000d
