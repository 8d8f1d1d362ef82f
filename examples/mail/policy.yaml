default: allow
rules:
  - name: sending-after-reading
    verbs: [communicate]
    when: '"private" in seen'
    effect: approval_required
