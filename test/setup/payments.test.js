import { expect, test } from 'vitest';
import { OpenApi } from '../../src/cli/setup/openapi/document.ts';
import { draftApi } from '../../src/cli/setup/openapi/draft.ts';
import { draftTool } from '../../src/cli/setup/tool.ts';
import { ending } from '../support/guarded.js';
import { records } from '../support/project.js';
import { TEXT, workspace } from './support.js';

const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
const object = (required, optional = {}) => ({
  type: 'object',
  properties: { ...required, ...optional },
  required: Object.keys(required),
});
const list = (items) => ({ type: 'array', items });
const nested = (depth, inner) => (depth === 0 ? inner : object({ in: nested(depth - 1, inner) }));
const within = (depth, name) => `${'in.'.repeat(depth)}${name}`;

const MONEY = ref('Money');
const SCHEMAS = {
  Money: object({ value: { type: 'integer', description: 'In minor units.' }, currency: TEXT }),
  Debit: object({ iban: TEXT }),
  Card: { allOf: [object({ holder: TEXT }), object({}, { number: TEXT, cvc: TEXT, expiryMonth: TEXT })] },
  Wallet: object({ googlePayToken: TEXT }),
  Instrument: { ...object({ kind: TEXT }), discriminator: { propertyName: 'kind', mapping: { card: 'Card' } } },
  Chain: object({}, { pin: TEXT, next: ref('Chain') }),
};

const described = (body, { id = 'submit', path = '/things', schemas, ...root } = {}) => ({
  openapi: '3.1.0',
  info: { title: 'Till' },
  servers: [{ url: 'https://till.example' }],
  paths: { [path]: { post: { operationId: id, requestBody: { content: { 'application/json': { schema: body } } } } } },
  components: { schemas: { ...SCHEMAS, ...schemas } },
  ...root,
});

const drafted = (document) => draftApi('till', new OpenApi(workspace().write('api.json', JSON.stringify(document))));
const declared = (body, options) => drafted(described(body, options)).tools[0].declared;
const at = (holder) => ({ amount: `${holder}.value`, currency: `${holder}.currency`, unit: 'minor' });

test('an imported payment is counted in true units, and its card stays out of the evidence', async () => {
  const body = object(
    { amount: MONEY, method: { oneOf: ['Debit', 'Wallet', 'Card'].map(ref) } },
    { voucher: object({ code: TEXT }), due: { ...TEXT, description: 'When to execute it.' } },
  );
  const servers = [{ url: 'https://checkout-test.adyen.com/v71' }];
  const site = workspace({ 'api.json': JSON.stringify(described(body, { id: 'post-payments', servers })) });
  await site.run(['init', '--openapi', 'api.json']);
  await site.expectSound();
  const procura = await site.open();
  const limits = { budgets: [{ amount: '10000', currency: 'IDR' }] };
  await procura.grants.issue({ ...site.yaml('grants/till.yaml'), limits });

  const sent = [];
  const method = { holder: 'A', number: '4111111111111111', cvc: 'cvc-737' };
  const send = procura.guard('till/post-payments', (args) => sent.push(args));
  const pay = (value) => send({ amount: { value, currency: 'IDR' }, method }, { grant: 'till' });
  expect(await ending(pay(10_001))).toBe('denied');
  await procura.approvals.approve((await pay(9000)).approvalId, { by: 'human:approver' });
  expect(await ending(pay(9000))).toBe('done');
  expect(sent).toMatchObject([{ amount: { value: 9000 }, method }]);
  const log = await records(procura);
  expect(log.find(({ effect }) => effect === 'deny').reasonCodes).toEqual(['BUDGET_EXCEEDED']);
  expect(log.find(({ effect }) => effect === 'allow').items[0].money).toEqual({ amount: '9000.00', currency: 'IDR' });
  expect(JSON.stringify(log)).not.toMatch(/4111111111111111|cvc-737/);
});

test('an operation of a known API that its profile declares is left to the profile', async () => {
  const body = object({ amount: MONEY, merchantAccount: TEXT, reference: TEXT });
  const servers = [{ url: 'https://checkout-test.adyen.com/v71' }];
  const site = workspace({ 'api.json': JSON.stringify(described(body, { path: '/payments', servers })) });
  for (const _ of ['first', 'again']) await site.run(['init', '--openapi', 'api.json']);
  await site.run(['check']);
  expect(site.yaml('procura.yaml').services).toEqual({ till: { api: servers[0].url, profile: 'adyen', tools: {} } });
  expect(site.yaml('grants/till.yaml').aars_actions).toEqual(['transact']);
});

test.each([
  ['twelve levels down', nested(12, object({ amount: MONEY })), at(within(12, 'amount'))],
  ['in an allOf', { allOf: [object({ note: TEXT }), object({ sum: { allOf: [MONEY] } })] }, at('sum')],
  ['in every branch', { oneOf: [object({ amount: MONEY, a: TEXT }), object({ amount: MONEY })] }, at('amount')],
  ['that may be null', object({ amount: { anyOf: [{ type: 'null' }, MONEY] } }), at('amount')],
  ['after a fee', object({ fee: MONEY, order: object({ total: MONEY }) }), at('order.total')],
  ['after an optional one', { ...object({ amount: MONEY }), properties: { a: MONEY, amount: MONEY } }, at('amount')],
  ['beside a command', object({ amount: MONEY, command: TEXT }), at('amount')],
  [
    'in major units',
    object({ amount: { type: 'number', description: 'In euros, not cents.' }, currencyCode: TEXT }),
    { amount: 'amount', currency: 'currencyCode', unit: undefined },
  ],
])('money is found %s', (_, body, money) => {
  expect(declared(body)).toMatchObject({ verbs: expect.arrayContaining(['transact']), money });
});

test('money is found in a batch, whatever URL the call has', () => {
  const body = object({ order: object({ units: list(object({ amount: MONEY })) }), returnUrl: TEXT });
  expect(declared(body)).toMatchObject({ each: 'order.units', money: at('amount') });
});

test('a refund must state the amount that its API lets it leave out', () => {
  const body = object({}, { amount: MONEY });
  expect(declared(body, { path: '/orders/{id}/refunds' }).money).toEqual(at('amount'));
  expect(declared(body, { path: '/paymentMethods' }).money).toBeUndefined();
});

test.each([
  ['two amounts', object({ buy: MONEY, sell: MONEY })],
  ['one for each branch', { oneOf: [object({ amount: MONEY }), object({ order: object({ total: MONEY }) })] }],
  ['lists in a list', object({ groups: list(object({ items: list(object({ amount: MONEY })) })) })],
  ['a currency outside its batch', object({ currency: TEXT, items: list(object({ amount: { type: 'number' } })) })],
  ['a price for each unit', object({ lines: list(object({ unitPrice: MONEY, quantity: { type: 'integer' } })) })],
  ['no amount', object({ reference: TEXT })],
])('a payment with %s is not guessed at, and counts as one', (_, body) => {
  const { verbs, money } = declared(body, { path: '/payments' });
  expect({ verbs, money }).toEqual({ verbs: ['transact'], money: undefined });
});

test('a GET that pays asks, and one that quotes does not', () => {
  const parameters = ['amount', 'currency'].map((name) => ({ name, in: 'query', required: true, schema: TEXT }));
  const paths = Object.fromEntries(
    ['transfer', 'getQuote'].map((id) => [`/${id}`, { get: { operationId: id, parameters } }]),
  );
  expect(drafted(described({}, { paths })).tools.map((tool) => tool.declared.verbs)).toEqual([['transact'], ['read']]);
});

const SECRETS = [
  [{ anyOf: [ref('Debit'), ref('Card')] }, ['number', 'cvc']],
  [nested(9, object({ cards: list(ref('Card')) })), ['cards.number', 'cards.cvc'].map((name) => within(9, name))],
  [object({ with: ref('Instrument') }), ['with.number', 'with.cvc']],
  [object({ card: object({ number: TEXT, securityCode: { type: 'integer' } }) }), ['card.number', 'card.securityCode']],
  [object({ word: { ...TEXT, format: 'password' }, n: { ...TEXT, description: 'The card number.' } }), ['word', 'n']],
  [object({ byName: { type: 'object', additionalProperties: ref('Card') } }), ['byName']],
  [object({ chain: ref('Chain') }), ['chain.pin', 'chain.next']],
  [object({ house: object({ number: TEXT }), pinned: TEXT, pin: { type: 'boolean' }, pageToken: TEXT }), undefined],
];

test.each(SECRETS)('secrets are found in every branch: %#', (body, secret) => {
  expect(declared(body).secret).toEqual(secret);
});

test('check finds each declared secret in the drafted schema', async () => {
  const documents = SECRETS.map(([body], index) =>
    described({ allOf: [body, object({ id: TEXT })] }, { path: `/${index}` }),
  );
  const paths = Object.assign({}, ...documents.map((each) => each.paths));
  const site = workspace({ 'api.json': JSON.stringify(described({}, { paths })) });
  await site.run(['init', '--openapi', 'api.json']);
  await site.expectSound();
});

test('an argument whose references multiply is secret as a whole', () => {
  const schemas = { L40: object({ cvc: TEXT }) };
  for (let level = 0; level < 40; level++)
    schemas[`L${level}`] = object({}, { a: ref(`L${level + 1}`), b: ref(`L${level + 1}`) });
  const body = object({ amount: MONEY, tree: ref('L0') });
  expect(declared(body, { schemas })).toMatchObject({ secret: ['tree'], money: at('amount') });
});

test("an MCP tool's own references are followed, and a tool that runs code still counts as one", () => {
  const draft = (name, schema) => draftTool({ name, description: '', schema, annotations: {} }).declared;
  const body = object({ order: object({ amount: MONEY, by: { anyOf: [ref('Debit'), ref('Card')] } }) });
  expect(draft('checkout', { ...body, components: { schemas: SCHEMAS } })).toMatchObject({
    money: at('order.amount'),
    secret: ['order.by.number', 'order.by.cvc'],
  });
  expect(draft('query_eval', object({ input: object({ code: TEXT }) })).verbs).toEqual(['execute']);
});

test.each([
  [{ servers: [{ url: 'https://{prefix}-checkout-live.adyenpayments.com/checkout/v71' }] }, { IDR: 0, CLP: 2 }],
  [{ info: { title: 'Proxied', termsOfService: 'https://www.adyen.com/legal' } }, { CVE: 0, ISK: 2 }],
  [{ servers: [{ url: 'https://api.stripe.com/' }] }, { MGA: 0, ISK: 2, UGX: 2 }],
])('an API that is known gets its exponents, and its whole numbers are minor units: %#', (root, exponents) => {
  const { settings, tools } = drafted(described(object({ amount: { type: 'integer' }, currency: TEXT }), root));
  expect(settings.exponents).toMatchObject(exponents);
  expect(tools[0].declared.money.unit).toBe('minor');
});

test('a host that only looks like a known one gets none', () => {
  const servers = ['https://notadyen.com', 'https://adyen.com.example/adyen.com'].map((url) => ({ url }));
  expect(drafted(described(object({ amount: MONEY }), { servers })).settings.exponents).toBeUndefined();
});
