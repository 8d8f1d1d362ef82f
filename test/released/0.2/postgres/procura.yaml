version: 1
tenant: acme
policy: policy.yaml
services:
  bank:
    tools:
      pay:
        verbs:
          - transact
        resources:
          - mcp://bank/suppliers/{supplier}
        money:
          amount: amount
          currency: currency
        once:
          - supplier
          - invoice
        secret:
          - memo
bundles:
  keys:
    - ed25519:Y-kuGE7XFZj5lmoIju9_c88Py2u8eNI_2w4VSGtJYfE
