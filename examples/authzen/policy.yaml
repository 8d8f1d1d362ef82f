# Grants say who may do what. This rule holds for all of them.
default: allow

rules:
  - name: locked-todos-stay
    verbs: [update, delete]
    when: has(args.locked) && args.locked
    effect: deny
