fixtures:
  - name: large
    tool: bank/pay
    args:
      supplier: s-1
      invoice: pending
      amount: "3000.00"
      currency: EUR
      memo: a secret
    expect: approval
