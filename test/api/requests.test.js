import { expect, test } from 'vitest';
import { check } from '../../src/analysis/check/check.ts';
import { findRoute, parseRoute } from '../../src/core/request/route.ts';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { expectSameDecisions, SETTING } from '../mcp/cases.js';
import { project, records, rootGrant } from '../support/project.js';
import { serveProcess } from '../support/served.js';
import { apiBank, clientOf, send, TOOLS, upstream } from './support.js';

const decisionsOf = async (procura) => (await records(procura)).filter(({ type }) => type === 'decision');

test('the table of cases, through the HTTP gateway', async () => {
  const routed = Object.entries(SETTING.tools).map(([name, tool]) => [name, { ...tool, route: `POST /${name}` }]);
  const { procura, api, call } = await apiBank({ ...SETTING, tools: Object.fromEntries(routed) });
  await expectSameDecisions({
    procura,
    send: async (tool, args, { nonce, purpose }) =>
      (await call('POST', `/${tool}`, args, { 'idempotency-key': nonce, 'procura-purpose': purpose })).outcome,
    calls: () => api.received.map(({ body }) => JSON.parse(body)),
  });
});

test("the request is rebuilt from its arguments, with few of the caller's headers and none of its credentials", async () => {
  const { api, call, token } = await apiBank({ service: { headers: { 'X-Key': 'ours' } } });
  const headers = {
    accept: 'text/csv',
    cookie: 'a=b',
    'x-key': 'theirs',
    'x-http-method-override': 'DELETE',
    'x-forwarded-for': '127.0.0.2',
    'idempotency-key': 'n-1',
  };
  const body = '{ "invoice": "\\u0069-1", "amount": 10.50, "ref": 12345678901234567890123 }';
  expect((await call('POST', '/suppliers/%73%201/payments?notify=a+b%26c', body, headers)).outcome).toBe('done');
  expect(api.received).toEqual([
    {
      method: 'POST',
      url: '/suppliers/s%201/payments?notify=a%20b%26c',
      body: '{"invoice":"i-1","amount":10.5,"ref":12345678901234567890123}',
      headers: {
        host: new URL(api.url).host,
        connection: 'keep-alive',
        accept: 'text/csv',
        'content-type': 'application/json',
        'content-length': '61',
        'idempotency-key': expect.stringMatching(/^[0-9a-f]{64}$/),
        'user-agent': expect.stringMatching(/^procura\//),
        'x-key': 'ours',
      },
    },
  ]);
  expect(JSON.stringify(api.received)).not.toContain(token);
});

test('a request that could be read in two ways is refused and recorded', async () => {
  const { api, call, procura } = await apiBank();
  const good = { invoice: 'i-1', amount: '1' };
  const path = '/suppliers/s-1/payments';
  const suppliers = ['..', '%2e%2E', 'a%2Fb', 'a%5Cb', '..;', 's-1;x', '%252e%252e', 'a%00', 'a%3Fb'];
  const invalid = [
    ...suppliers.map((supplier) => ['POST', `/suppliers/${supplier}/payments`, good]),
    ['POST', path, { ...good, supplier: 's-2' }],
    ['POST', path, { ...good, Supplier: 's-2' }],
    ['POST', path, { ...good, payee: { id: 1, ID: 2 } }],
    ['POST', path, { ...good, notify: 'yes' }],
    ['POST', path, { ...good, _method: 'DELETE' }],
    ['POST', `${path}?amount=1000`, good],
    ['POST', `${path}?amount=1`, { invoice: 'i-1' }],
    ['POST', path, '{"invoice":"i-1","amount":"1","amount":"1000"}'],
    ['POST', path, '[]'],
    ['POST', path, 'invoice=i-1&amount=1'],
    ['POST', path, Buffer.from('{"invoice":"\xff","amount":"1"}', 'latin1')],
    ['POST', path, good, { 'content-type': 'text/plain' }],
    ...['a=1&a=2', 'a=1&A=2', 'a[1]=1', '_method=DELETE', 'a=%ff'].map((query) => ['GET', `/payments?${query}`]),
    ['GET', '/payments', good],
  ];
  const undeclared = [
    ...['', '/', '/Payments', '/payments/', '//payments', '/x/../payments'].map((each) => ['GET', each]),
    ['DELETE', '/payments?key=1'],
  ];
  for (const request of invalid) expect((await call(...request)).status, JSON.stringify(request)).toBe(400);
  for (const request of undeclared) expect((await call(...request)).status, request[1]).toBe(403);
  expect(api.received).toEqual([]);
  const decisions = await decisionsOf(procura);
  expect(decisions.flatMap(({ reasonCodes }) => reasonCodes)).toEqual([
    ...invalid.map(() => 'ARGUMENTS_INVALID'),
    ...undeclared.map(() => 'TOOL_NOT_DECLARED'),
  ]);
  expect(decisions.at(-1).tool).toBe('bank/DELETE /payments');
});

test('a schema gives the values of the path and the query their types', async () => {
  const integer = { type: 'integer' };
  const properties = { id: integer, days: integer, all: { type: 'boolean' }, n: { type: 'array', items: integer } };
  const { api, call } = await apiBank({
    tools: { list: { verbs: ['read'], route: 'GET /accounts/{id}?page[size]', schema: { properties } } },
    rules: [{ name: 'few', when: 'args.days > 100', effect: 'deny' }],
  });
  const outcomeOf = async (rest) => (await call('GET', `/accounts/${rest}`)).outcome;
  expect(await outcomeOf('12345678901234567890123?days=1e1&all=true&n=1&n=2&page[size]=07')).toBe('done');
  expect(await outcomeOf('1?days=1&n=1')).toBe('done');
  expect(await outcomeOf('1?days=101')).toBe('denied');
  for (const rest of ['x?days=1', '1?days=0x10', '1?days=1&days=2', '1?days=1&all=1'])
    expect(await outcomeOf(rest), rest).toBe('invalid');
  expect(api.received.map(({ url }) => url)).toEqual([
    '/accounts/12345678901234567890123?days=10&all=true&n=1&n=2&page%5Bsize%5D=07',
    '/accounts/1?days=1&n=1',
  ]);
});

const FORM = { 'content-type': 'application/x-www-form-urlencoded' };

test('a form is typed as its JSON is, by the schema or else by the rules, and leaves as a form', async () => {
  const emptyable = (type) => ({
    anyOf: [
      { type, items: { type: 'string' } },
      { type: 'string', enum: [''] },
    ],
  });
  const items = { type: 'array', items: { properties: { n: emptyable('integer') } } };
  const properties = { amount: { type: 'integer' }, items, tags: emptyable('array'), metadata: { type: 'object' } };
  const tool = (route, more) => ({ verbs: ['read'], route, ...more });
  const deny = (name, tools, when) => ({ name, tools, when, effect: 'deny' });
  const { api, call, procura } = await apiBank({
    service: { headers: { 'Stripe-Context': 'fixed' } },
    tools: {
      typed: tool('POST /typed', { schema: { properties } }),
      bare: tool('POST /bare'),
      json: tool('POST /json', { http: { body: 'json', headers: ['X-Ledger'] } }),
      list: tool('GET /list?page[size]'),
      plain: tool('GET /plain', { schema: { properties }, http: { lists: 'repeated' } }),
    },
    rules: [
      { name: 'all', tools: ['bank/typed'], effect: 'approval_required' },
      deny('amount', ['bank/bare'], 'has(args.amount) && args.amount == 5000'),
      deny('account', ['bank/bare', 'bank/list'], 'has(args.account) && args.account in ["123"]'),
      deny('live', ['bank/bare'], 'has(args.items) && args.items.exists(item, item.live == true)'),
      deny('first', ['bank/bare'], 'has(args.to) && args.to[0].bank == "1"'),
      deny('ids', ['bank/bare'], 'has(args.ids) && args.ids.exists(id, id == "7")'),
    ],
  });
  const form = 'amount=5&items[1][n]=&items[0][n]=2&tags[]=1&tags[]=a+b&metadata[9]=true';
  const args = { amount: 5, items: [{ n: 2 }, { n: '' }], tags: ['1', 'a b'], metadata: { 9: 'true' } };
  await procura.approvals.approve(JSON.parse((await call('POST', '/typed', args)).text).approvalId);
  expect((await call('POST', '/typed', form, FORM)).outcome).toBe('done');
  expect((await call('POST', '/bare', 'amount=10&zip=01234&v=1.10&items[0][live]=false', FORM)).outcome).toBe('done');
  expect((await call('GET', '/list?expand[]=x&created[gte]=1&page[size]=2')).outcome).toBe('done');
  expect((await call('POST', '/json', {}, { 'x-ledger': 'a', 'stripe-context': 'fixed' })).outcome).toBe('done');
  expect(api.received.map(({ url, body }) => decodeURIComponent(`${url} ${body}`))).toEqual([
    '/typed amount=5&items[0][n]=2&items[1][n]=&tags[]=1&tags[]=a b&metadata[9]=true',
    '/bare amount=10&zip=01234&v=1.10&items[0][live]=false',
    '/list?expand[]=x&created[gte]=1&page[size]=2 ',
    '/json {}',
  ]);
  expect(api.received[0].headers).toMatchObject(FORM);
  expect(api.received[3].headers['x-ledger']).toBe('a');

  const outcomes = {
    denied: [
      'amount=5000',
      'amount=5e3',
      '%61mount=5000.0',
      'account=123',
      'items[0][live]=true',
      'ids[]=7',
      'to[0][bank]=1',
    ],
    invalid: [
      ...['amount=05000', 'amount=+5000', 'amount=1e21', 'amount[]=5000', 'account[a]=123', 'items[0][live]=1'],
      ...['a=1&a=2', 'a=1&a[b]=2', 'a[]=1&a[0]=2', 'a[0]=1&a[b]=2', 'a[1]=1', 'a[00]=1', 'a[][b]=1', 'a[b]=1&a[B]=2'],
      ...['a.b=1', 'a+b=1', 'a[b=1', 'a]=1', '[a]=1', 'a[b]c=1', 'a[%00]=1', 'a[__proto__]=1', 'a=%ff', '_method=PUT'],
      ...['Stripe-Account=a', `a${'[b]'.repeat(64)}=1`, 'a[]=1&'.repeat(1001)],
    ],
  };
  for (const [outcome, bodies] of Object.entries(outcomes))
    for (const body of bodies) expect((await call('POST', '/bare', body, FORM)).outcome, body).toBe(outcome);
  for (const request of [
    ['POST', '/json', 'a=1', FORM],
    ['POST', '/json', { 'x-ledger': 'a' }],
    ['POST', '/bare', 'a=1', { 'content-type': `${FORM['content-type']}; charset=latin1` }],
    ['POST', '/bare', {}, { 'stripe-account': ['a', 'b'] }],
    ['POST', '/bare', {}, { 'stripe-context': 'other' }],
    ['GET', '/list?account[]=123'],
    ['GET', '/list?page[size][]=1'],
    ['GET', '/plain?tags[]=a'],
  ])
    expect((await call(...request)).outcome, JSON.stringify(request)).toBe('invalid');
  expect(api.received).toHaveLength(4);
});

test('a fixed segment wins in any order, and a path that an API could rank otherwise is not clear', () => {
  const routes = ['/u/{id}', '/u/me', '/u/me.csv', '/u/{id}/keys', '/u/all/{kind}', '/b/{+name}', '/b/{+name}/lock'];
  const tools = routes.map((path) => ({ path, route: parseRoute(`GET ${path}`) }));
  const found = {
    ...{ '/u/7': '/u/{id}', '/u/me': '/u/me', '/u/me.csv': '/u/me.csv', '/u/all/x': '/u/all/{kind}' },
    ...{ '/b/a/b': '/b/{+name}', '/b/a%2Fb/lock': '/b/{+name}/lock', '/b/lock': '/b/{+name}' },
    ...{ '/u/ME': false, '/u/%6De': false, '/u/me%20': false, '/u/me.json': false, '/u/all/keys': false },
    ...{ '/b/a%2Flock': false, '/b/a/Lock': false, '/u/': undefined, '/b/a//b': undefined },
  };
  for (const all of [tools, tools.toReversed()]) {
    for (const [path, expected] of Object.entries(found)) {
      const match = findRoute(all, 'GET', path.slice(1).split('/'));
      expect(match?.isClear && match.found.path, path).toBe(expected);
    }
  }
});

test('authentication comes first, and a refusal is a problem document', async () => {
  const { api, server, admin, procura, pay } = await apiBank();
  for (const authorization of [undefined, `Bearer ${await admin.token('root', 'other')}`]) {
    for (const path of ['/api/bank/suppliers/../payments', '/api/none/x'])
      expect((await send(server.url, 'POST', path, { body: '{', headers: { authorization } })).status).toBe(401);
  }
  expect(await decisionsOf(procura)).toEqual([]);

  await procura.grants.revoke('root');
  const { headers, text } = await pay('i-1');
  expect(headers['content-type']).toMatch(/^application\/problem\+json/);
  expect(JSON.parse(text)).toMatchObject({
    status: 403,
    outcome: 'denied',
    decisionId: headers['procura-decision-id'],
  });
  expect(api.received).toEqual([]);
});

test('an approved request runs once', async () => {
  const { api, procura, pay } = await apiBank({ rules: [{ name: 'ask', effect: 'approval_required' }] });
  await procura.approvals.approve(JSON.parse((await pay('i-1')).text).approvalId);
  expect((await pay('i-1', { amount: '11' })).outcome).toBe('approval_required');
  const replies = await Promise.all([pay('i-1'), pay('i-1'), pay('i-1')]);
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
  expect(api.received).toHaveLength(1);
});

test("each tenant's calls go to its own API, with its own credentials", async () => {
  const own = await upstream();
  const { api, site, server, pay } = await apiBank({
    tools: { ...TOOLS, list: { ...TOOLS.list, http: { api: own.url } } },
    service: { headers: { Authorization: 'shared' }, assertion: true },
    config: { tenants: 'tenants/*.yaml' },
  });
  site.write('tenants/b.yaml', {
    services: { bank: { api: `${own.url}/v2/`, headers: { authorization: 'of b' }, assertion: true } },
  });
  const grant = site.write('grant.yaml', rootGrant());
  expect(await site.cli(['grants', 'issue', grant, '--tenant', 'b'])).toMatchObject({ code: 0 });
  const { stdout: key } = await site.cli(['token', 'root', '--service', 'bank', '--tenant', 'b', '--for', '30d']);
  const call = clientOf(server.url, 'bank', key.trim());
  await pay('i-1');
  await call('POST', '/suppliers/s-1/payments', { invoice: 'i-1', amount: '10.00' });
  expect((await call('GET', '/payments')).outcome).toBe('denied');
  const seenBy = ({ received }) =>
    received.map(({ url, headers }) => [
      url,
      headers.authorization,
      JSON.parse(Buffer.from(headers['procura-assertion'].split('.')[1], 'base64url')).tenant,
    ]);
  expect(seenBy(api)).toEqual([['/suppliers/s-1/payments', 'shared', 'default']]);
  expect(seenBy(own)).toEqual([['/v2/suppliers/s-1/payments', 'of b', 'b']]);
});

test('no secret reaches evidence, stderr or a refusal', async () => {
  const { api, server, procura, pay, call, token } = await apiBank({
    tools: { pay: { ...TOOLS.pay, secret: ['memo', 'notify'] } },
    service: { headers: { authorization: '${BANK_KEY}' } },
    config: { explain: true },
    start: (site) => serveProcess(site, { BANK_KEY: 'MARKER-key' }),
  });
  const memo = 'MARKER-memo';
  const replies = [await pay('i-1', { memo })];
  expect(api.received).toMatchObject([
    { headers: { authorization: 'MARKER-key' }, body: expect.stringContaining(memo) },
  ]);
  replies.push(await call('POST', '/suppliers/s-1/payments?notify=MARKER-query', `{"memo":"${memo}`));
  replies.push(await call('GET', '/other?notify=MARKER-query'));
  api.handle = (_, response) => api.server.close() && response.destroy();
  replies.push(await pay('i-2', { memo }), await pay('i-3', { memo }));
  expect(replies.map(({ outcome }) => outcome)).toEqual([
    'done',
    'invalid',
    'denied',
    'outcome_unknown',
    'unavailable',
  ]);
  await expect
    .poll(server.stderr, { timeout: 30_000 })
    .toContain('the service bank could not be reached: ECONNREFUSED');
  const written = JSON.stringify([replies, await records(procura), server.stderr()]);
  expect(written).not.toContain('MARKER');
  expect(written).not.toContain(token);
});

function configWith(routes, service = 'api: http://127.0.0.1') {
  const tools = routes.map((route, index) => `      t${index}: { verbs: [read], secret: [pin], route: "${route}" }`);
  return project({ 'procura.yaml': ['services:', '  bank:', `    ${service}`, '    tools:', ...tools].join('\n') });
}

test.each([
  [['GET /a/{x}', 'GET /a/{y}'], /procura\.yaml:6: .*could match both/],
  [['GET /a/{x}/c', 'GET /A/{+y}/c/'], /procura\.yaml:6: .*could match both/],
  [['GET /a'], /procura\.yaml:5: .*needs an HTTP API/, 'command: node'],
  [['GET /a/{pin}'], /procura\.yaml:5: .*secret argument "pin"/],
  [['get /a'], /procura\.yaml:5: .*must start with/],
  [['GET /a/../b'], /procura\.yaml:5: .*the segment "\.\."/],
  [['GET /a/{x}.json'], /procura\.yaml:5: .*one whole/],
  [['GET /a/{x}?x'], /procura\.yaml:5: .*twice/],
])('the routes %j are an error with its place', (routes, message, service) => {
  expect(() => loadConfig(configWith(routes, service).path('procura.yaml'))).toThrow(message);
});

test('check finds the tools of an API that no request can use', () => {
  const tools = {
    fine: { verbs: ['read'], route: 'GET /a/{id}' },
    unrouted: { verbs: ['read'] },
    batch: { verbs: ['read'], route: 'GET /b', each: 'items' },
    typo: { verbs: ['read'], route: 'PUT /a/{acount}', schema: { properties: { account: {} } } },
  };
  const config = loadConfig({ services: { bank: { api: 'http://127.0.0.1', tools } } });
  expect(check({ config, live: new Map(), grants: [] }).map(({ message }) => message)).toEqual([
    expect.stringMatching(/^bank\/unrouted: it has no route/),
    expect.stringMatching(/^bank\/batch: a batch needs a body/),
    expect.stringMatching(/^bank\/typo: .*Did you mean "account"/),
  ]);
});
