# Adyen's Checkout, Payout and Transfers APIs. Each has an address of its own, and so needs a service of its own, whose
# `api` ends in the version: https://checkout-test.adyen.com/v71, for one.
name: adyen
# https://docs.adyen.com/development-resources/currency-codes
exponents: { CLP: 2, CVE: 0, IDR: 0, ISK: 2 }
shared:
  - &write { http: { body: json }, errors: { no-effect: [400, 401, 403, 422] } }
  - &money { amount: amount.value, currency: amount.currency, unit: minor }
  - &payment "mcp://SERVICE/merchants/{merchantAccount}/payments/{paymentPspReference}"
  - &result
    field: resultCode
    reference: pspReference
    account: merchantAccount
    done: [Authorised, PartiallyAuthorised]
    failed: [Refused, Cancelled, Error]
  - &payout
    <<: *write
    verbs: [transact]
    resources:
      - uri: mcp://SERVICE/merchants/{merchantAccount}/payouts/to/{shopperReference}
        otherwise: mcp://SERVICE/merchants/{merchantAccount}/payouts/to/card
    money: *money
    once: { key: [merchantAccount, reference], scope: adyen-payouts }
    secret: [card.number, card.cvc, fundSource.card.number, fundSource.card.cvc, socialSecurityNumber]
    outcome:
      <<: *result
      events: PAYOUT_THIRDPARTY
      pending: [Received, Pending, payout-submit-received, "[payout-submit-received]"]
tools:
  # Checkout. It cannot be asked about a payment, so only a webhook or an operator settles a hold.
  list_payment_methods:
    route: POST /paymentMethods
    verbs: [read]
    resources: ["mcp://SERVICE/merchants/{merchantAccount}/payment_methods"]
  list_stored_payment_methods:
    route: GET /storedPaymentMethods
    verbs: [read]
    resources: ["mcp://SERVICE/merchants/{merchantAccount}/payment_methods/{shopperReference}"]
  # A payment counts when it is made, so nothing that could raise its amount is declared.
  create_payment:
    <<: *write
    route: POST /payments
    verbs: [transact]
    resources:
      - uri: mcp://SERVICE/merchants/{merchantAccount}/payments/from/{shopperReference}
        otherwise: mcp://SERVICE/merchants/{merchantAccount}/payments/from/guest
    money: *money
    once: { key: [merchantAccount, reference], scope: adyen-payments }
    secret:
      - paymentMethod.number
      - paymentMethod.cvc
      - paymentMethod.encryptedCard
      - paymentMethod.encryptedCardNumber
      - paymentMethod.encryptedSecurityCode
      - paymentMethod.encryptedPassword
      - paymentMethod.applePayToken
      - paymentMethod.googlePayToken
      - mpiData
      - socialSecurityNumber
    outcome:
      <<: *result
      events: AUTHORISATION
      pending: [Received, Pending, PresentToShopper, RedirectShopper, IdentifyShopper, ChallengeShopper]
  submit_payment_details:
    <<: *write
    route: POST /payments/details
    verbs: [update]
    resources: [mcp://SERVICE/payments/details]
    secret: [details, paymentData]
  capture_payment:
    { <<: *write, route: "POST /payments/{paymentPspReference}/captures", verbs: [transact], resources: [*payment] }
  cancel_payment:
    { <<: *write, route: "POST /payments/{paymentPspReference}/cancels", verbs: [cancel], resources: [*payment] }
  cancel_payment_by_reference:
    <<: *write
    route: POST /cancels
    verbs: [cancel]
    resources: ["mcp://SERVICE/merchants/{merchantAccount}/payments"]
  refund_payment:
    <<: *write
    route: POST /payments/{paymentPspReference}/refunds
    verbs: [transact]
    resources: ["mcp://SERVICE/merchants/{merchantAccount}/refunds/of/{paymentPspReference}"]
    money: { <<: *money, refund: true, payment: paymentPspReference, otherwise: spend }
    once: { key: [paymentPspReference, reference], optional: true }
    outcome: { field: status, reference: pspReference, account: merchantAccount, events: REFUND, pending: received }

  # Payout. To confirm a payout is the second pair of eyes, so that is not declared.
  pay_out_to_card: { <<: *payout, route: POST /payout }
  submit_payout: { <<: *payout, route: POST /submitThirdParty }
  store_and_submit_payout: { <<: *payout, route: POST /storeDetailAndSubmitThirdParty }
  decline_payout:
    <<: *write
    route: POST /declineThirdParty
    verbs: [cancel]
    resources: ["mcp://SERVICE/merchants/{merchantAccount}/payouts/{originalReference}"]

  # Transfers. Nor is their approval.
  list_transactions: { route: GET /transactions, verbs: [read], resources: [mcp://SERVICE/transactions] }
  get_transaction: { route: "GET /transactions/{id}", verbs: [read], resources: ["mcp://SERVICE/transactions/{id}"] }
  list_transfers: { route: GET /transfers, verbs: [read], resources: [mcp://SERVICE/transfers] }
  get_transfer: { route: "GET /transfers/{id}", verbs: [read], resources: ["mcp://SERVICE/transfers/{id}"] }
  create_transfer:
    <<: *write
    route: POST /transfers
    verbs: [transact]
    resources:
      - uri: ["mcp://SERVICE/transfers/from/{balanceAccountId}", "mcp://SERVICE/transfers/from/{paymentInstrumentId}"]
      - uri:
          - mcp://SERVICE/transfers/to/{counterparty.transferInstrumentId}
          - mcp://SERVICE/transfers/to/{counterparty.balanceAccountId}
          - mcp://SERVICE/transfers/to/{counterparty.bankAccount.accountIdentification.iban:upper}
          - mcp://SERVICE/transfers/to/{counterparty.bankAccount.accountIdentification.sortCode}/{counterparty.bankAccount.accountIdentification.accountNumber}
          - mcp://SERVICE/transfers/to/{counterparty.bankAccount.accountIdentification.routingNumber}/{counterparty.bankAccount.accountIdentification.accountNumber}
        otherwise: mcp://SERVICE/transfers/to/other
    # With two, the resource would name only one.
    schema: { type: object, properties: { counterparty: { type: object, maxProperties: 1 } } }
    money: *money
    once: { key: reference, optional: true }
    secret: [counterparty.card.cardIdentification.number]
    outcome:
      field: status
      reference: id
      events: transfer
      pending: [received, authorised, pending, pendingApproval, approvalPending, pendingExecution, bookingPending]
      done: booked
      failed: [refused, rejected, cancelled, expired, failed, returned]
      lookup:
        - url: /transfers/{reference}
        - url: /transfers?balanceAccountId={args.balanceAccountId}&reference={args.reference}&createdSince={since}&createdUntil={now}&limit=100
          list: data
          where: { reference: "{args.reference}" }
          more: _links.next
  cancel_transfers:
    <<: *write
    route: POST /transfers/cancel
    verbs: [cancel]
    resources: ["mcp://SERVICE/transfers/{transferIds}"]
  # It sends back money that came in.
  return_transfer:
    <<: *write
    route: POST /transfers/{transferId}/returns
    verbs: [transact]
    resources: ["mcp://SERVICE/transfers/{transferId}/returns"]
    money: *money
    once: { key: [transferId, reference], optional: true }
    outcome: { field: status, reference: id, events: [], done: Authorised, failed: Declined }
