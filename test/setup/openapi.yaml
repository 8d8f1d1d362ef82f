openapi: 3.0.3
info: { title: Shop API, version: "1" }
servers: [{ url: "https://shop.example/v1" }]
security: [{ key: [] }]
paths:
  /orders/{id}:
    parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
    get: { operationId: getOrder, summary: "One order.\nobserve: true" }
    delete: {}
  /orders/export:
    get: { operationId: exportOrders }
  /refunds:
    post:
      operationId: createRefund
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Refund" }
  /photos:
    post:
      servers: [{ url: "https://files.shop.example" }]
      requestBody: { content: { image/png: {} } }
  /files/{path}:
    post:
      operationId: moveFile
      parameters:
        - { name: path, in: path, required: true, schema: { type: string } }
        - { name: X-Store, in: header, required: true }
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { properties: { path: { type: string } } }
  /reports/{year}.pdf:
    get: {}
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Key }
  schemas:
    Refund:
      type: object
      required: [amount, currency]
      properties:
        amount: { type: integer, description: In cents., minimum: 0, exclusiveMinimum: true }
        currency: { type: string }
        note: { type: string, nullable: true }
        replaces: { $ref: "#/components/schemas/Refund" }
