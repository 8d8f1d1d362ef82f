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
    - ed25519:gKCzybprcd2pNMF223kWDqqiZYj_ndycefFkv2kDdQo
