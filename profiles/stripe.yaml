# Stripe's API, for a service with `api: https://api.stripe.com`. A call for a connected account also has the resource
# mcp://SERVICE/accounts/ID.
name: stripe
# https://docs.stripe.com/currencies, whose special cases outrank its list of currencies without decimals
exponents: { ISK: 2, MGA: 0, UGX: 2 }
shared:
  - &account { uri: "mcp://SERVICE/accounts/{Stripe-Account}", optional: true }
  - &context { uri: "mcp://SERVICE/accounts/{Stripe-Context}", optional: true }
  - &read { verbs: [read], http: { lists: brackets } }
  # After a 409, another request with the same idempotency key may be running.
  - &write { http: { body: form, lists: brackets }, errors: { no-effect: [400, 401, 402, 403, 404, 429] } }
  - &money { amount: amount, currency: currency, unit: minor }
  - &once { key: metadata.invoice, optional: true }
  # A payment does not show its idempotency key, but the event of its making does, for 30 days.
  - &event
    list: data
    where: { request.idempotency_key: "{idempotency_key}" }
    at: data.object
    more: has_more
    cursor: starting_after
    not_found: { after: 1h, until: 28d }
  # For an API key that may not read events.
  - &search { list: data, where: { metadata.invoice: "{args.metadata.invoice}" }, more: has_more, cursor: starting_after }
  - &outcome { field: status, reference: id, account: [Stripe-Account, Stripe-Context] }
  - &payout { <<: *outcome, events: payout, pending: [pending, in_transit], done: paid, failed: [failed, canceled] }
  - &payout_by_id { url: "/v1/payouts/{reference}" }
  - &payout_event { <<: *event, url: "/v1/events?type=payout.created&created[gte]={since_unix}&limit=100" }
  - &intent { intent: { url: "/v1/payment_intents/{intent}", fields: [amount, currency, customer] } }
  - &card_secrets [payment_method_data.card, payment_method_options.card.cvc, payment_method_options.card.cvc_token]
tools:
  get_balance: { <<: *read, route: GET /v1/balance, resources: [mcp://SERVICE/balance, *account, *context] }
  list_balance_transactions:
    { <<: *read, route: GET /v1/balance_transactions, resources: [mcp://SERVICE/balance, *account, *context] }
  get_balance_transaction:
    { <<: *read, route: "GET /v1/balance_transactions/{id}", resources: [mcp://SERVICE/balance, *account, *context] }

  list_payouts: { <<: *read, route: GET /v1/payouts, resources: [mcp://SERVICE/payouts, *account, *context] }
  get_payout:
    { <<: *read, route: "GET /v1/payouts/{payout}", resources: ["mcp://SERVICE/payouts/{payout}", *account, *context] }
  create_payout:
    <<: *write
    route: POST /v1/payouts
    verbs: [transact]
    resources:
      - { uri: "mcp://SERVICE/payouts/to/{destination}", otherwise: mcp://SERVICE/payouts/to/default }
      - { uri: "mcp://SERVICE/payouts/to/{payout_method}", optional: true }
      - *account
      - *context
    money: *money
    once: *once
    outcome:
      <<: *payout
      lookup: [*payout_by_id, *payout_event, { <<: *search, url: "/v1/payouts?created[gte]={since_unix}&limit=100" }]
  # The payout's own event or lookup frees its money.
  cancel_payout:
    <<: *write
    route: POST /v1/payouts/{payout}/cancel
    verbs: [cancel]
    resources: ["mcp://SERVICE/payouts/{payout}", *account, *context]
  reverse_payout:
    <<: *write
    route: POST /v1/payouts/{payout}/reverse
    verbs: [transact]
    resources: ["mcp://SERVICE/payouts/{payout}/reversals", *account, *context]
    facts: { payout: { url: "/v1/payouts/{payout}", fields: [amount, currency] } }
    money: { amount: facts.payout.amount, currency: facts.payout.currency, unit: minor, refund: true, payment: payout }
    outcome: { <<: *payout, lookup: [*payout_by_id, *payout_event] }

  list_transfers: { <<: *read, route: GET /v1/transfers, resources: [mcp://SERVICE/transfers, *account, *context] }
  get_transfer:
    <<: *read
    route: GET /v1/transfers/{transfer}
    resources: ["mcp://SERVICE/transfers/{transfer}", *account, *context]
  create_transfer:
    <<: *write
    route: POST /v1/transfers
    verbs: [transact]
    resources: ["mcp://SERVICE/transfers/to/{destination}", *account, *context]
    money: *money
    once: { key: [destination, metadata.invoice], optional: true }
    # A transfer has no status. If it exists, it is done.
    outcome:
      <<: *outcome
      events: transfer
      field: object
      done: transfer
      lookup:
        - { url: "/v1/transfers/{reference}" }
        - { <<: *event, url: "/v1/events?type=transfer.created&created[gte]={since_unix}&limit=100" }
        - { <<: *search, url: "/v1/transfers?destination={args.destination}&created[gte]={since_unix}&limit=100" }
  list_transfer_reversals:
    <<: *read
    route: GET /v1/transfers/{transfer}/reversals
    resources: &reversals ["mcp://SERVICE/transfers/{transfer}/reversals", *account, *context]
  get_transfer_reversal: { <<: *read, route: "GET /v1/transfers/{transfer}/reversals/{id}", resources: *reversals }
  reverse_transfer:
    <<: *write
    route: POST /v1/transfers/{transfer}/reversals
    verbs: [transact]
    resources: *reversals
    facts: { transfer: { url: "/v1/transfers/{transfer}", fields: [amount, amount_reversed, currency, destination] } }
    money:
      <<: *money
      currency: facts.transfer.currency
      rest: { of: facts.transfer.amount, less: facts.transfer.amount_reversed }
      refund: true
      payment: transfer
    # A reversal has no event of its own. That of its transfer lists it first.
    outcome:
      <<: *outcome
      events: []
      field: object
      done: transfer_reversal
      lookup:
        <<: *event
        url: /v1/events?type=transfer.reversed&created[gte]={since_unix}&limit=100
        at: data.object.reversals.data.0

  list_payment_intents:
    { <<: *read, route: GET /v1/payment_intents, resources: &intents [mcp://SERVICE/payment_intents, *account, *context] }
  search_payment_intents: { <<: *read, route: GET /v1/payment_intents/search, resources: *intents }
  get_payment_intent:
    <<: *read
    route: GET /v1/payment_intents/{intent}
    resources: &one_intent ["mcp://SERVICE/payment_intents/{intent}", *account, *context]
  # An intent counts when it is made, so nothing that could raise its amount is declared.
  create_payment_intent:
    <<: *write
    route: POST /v1/payment_intents
    verbs: [transact]
    resources:
      - { uri: "mcp://SERVICE/payment_intents/from/{customer}", otherwise: mcp://SERVICE/payment_intents/from/guest }
      - { uri: "mcp://SERVICE/transfers/to/{transfer_data.destination}", optional: true }
      - *account
      - *context
    money: *money
    once: *once
    secret: *card_secrets
    # A declined card leaves an intent that can still be confirmed.
    errors: { no-effect: [400, 401, 403, 404, 429] }
    outcome:
      <<: *outcome
      events: payment_intent
      pending: [requires_payment_method, requires_confirmation, requires_action, processing, requires_capture]
      done: succeeded
      failed: canceled
      lookup:
        - { url: "/v1/payment_intents/{reference}" }
        - { <<: *event, url: "/v1/events?type=payment_intent.created&created[gte]={since_unix}&limit=100" }
        - { <<: *search, url: "/v1/payment_intents?created[gte]={since_unix}&limit=100" }
  confirm_payment_intent:
    <<: *write
    route: POST /v1/payment_intents/{intent}/confirm
    verbs: [transact]
    resources: *one_intent
    facts: *intent
    secret: *card_secrets
  capture_payment_intent:
    <<: *write
    route: POST /v1/payment_intents/{intent}/capture
    verbs: [transact]
    resources: *one_intent
    facts: *intent
  cancel_payment_intent:
    { <<: *write, route: "POST /v1/payment_intents/{intent}/cancel", verbs: [cancel], resources: *one_intent }

  list_charges: { <<: *read, route: GET /v1/charges, resources: &charges [mcp://SERVICE/charges, *account, *context] }
  search_charges: { <<: *read, route: GET /v1/charges/search, resources: *charges }
  get_charge:
    { <<: *read, route: "GET /v1/charges/{charge}", resources: ["mcp://SERVICE/charges/{charge}", *account, *context] }

  list_refunds: { <<: *read, route: GET /v1/refunds, resources: [mcp://SERVICE/refunds, *account, *context] }
  get_refund:
    <<: *read
    route: GET /v1/refunds/{refund}
    resources: &one_refund ["mcp://SERVICE/refunds/{refund}", *account, *context]
  create_refund:
    <<: *write
    route: POST /v1/refunds
    verbs: [transact]
    resources:
      - { uri: ["mcp://SERVICE/refunds/of/{payment_intent}", "mcp://SERVICE/refunds/of/{charge}"] }
      - *account
      - *context
    schema:
      type: object
      properties:
        amount: { type: integer }
        refund_application_fee: { type: boolean }
        reverse_transfer: { type: boolean }
      not: { required: [charge, payment_intent] }
    facts:
      payment:
        url: /v1/payment_intents/{payment_intent}?expand[]=latest_charge
        as: { intent: id, currency: currency, paid: latest_charge.amount_captured, refunded: latest_charge.amount_refunded }
        otherwise:
          url: /v1/charges/{charge}
          as: { intent: payment_intent, currency: currency, paid: amount_captured, refunded: amount_refunded }
    money:
      <<: *money
      currency: facts.payment.currency
      rest: { of: facts.payment.paid, less: facts.payment.refunded }
      refund: true
      payment: facts.payment.intent
      otherwise: spend
    outcome:
      <<: *outcome
      events: refund
      pending: [pending, requires_action]
      done: succeeded
      failed: [failed, canceled]
      lookup:
        - { url: "/v1/refunds/{reference}" }
        - { <<: *event, url: "/v1/events?type=refund.created&created[gte]={since_unix}&limit=100" }
  cancel_refund: { <<: *write, route: "POST /v1/refunds/{refund}/cancel", verbs: [cancel], resources: *one_refund }
