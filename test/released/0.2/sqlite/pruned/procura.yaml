version: 1
tenant: acme
policy:
  default: allow
  rules:
    - name: summed
      when: sum("30000d", "supplier") > 1000
      effect: approval_required
      approval:
        ttl: 30000d
      tools:
        - bank/pay
services:
  bank:
    tools:
      pay:
        verbs: &a1
          - transact
        resources: &a2
          - mcp://bank/suppliers/{supplier}
        money:
          amount: amount
          currency: currency
        once:
          - supplier
          - invoice
        secret:
          - memo
        outcome:
          field: status
          reference: id
          done:
            - paid
          pending:
            - queued
      refund:
        verbs: *a1
        resources: *a2
        money:
          amount: amount
          currency: currency
          refund: true
          payment: payment
