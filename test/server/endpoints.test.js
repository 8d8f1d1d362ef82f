import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { expect, onTestFinished, test } from 'vitest';
import { review } from '../../src/cli/setup/coding/words.ts';
import { findTool, loadConfig } from '../../src/deployment/config/config.ts';
import { Credentials } from '../../src/engine/admin/credentials.ts';
import { Engine } from '../../src/engine/engine.ts';
import { admitHooked } from '../../src/engine/entries/hooked.ts';
import { connect } from '../../src/gateways/client/connect.ts';
import { Verifier } from '../../src/verifier.ts';
import { clientOf, upstream } from '../api/support.js';
import { asking, bearer, payment } from '../authzen/support.js';
import { olderOnHttp } from '../mcp/web.js';
import { endpoint } from '../support/endpoint.js';
import { budget, DELEGABLE, ending, guarded, moneyOf, PAY, statesOf } from '../support/guarded.js';
import { BUYER, inspected, SELLER } from '../support/inspected.js';
import { BIN, quickProject, records, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

/** One payment tool behind each way in. Each of `ways` pays with these hints, and gives its reason codes or `done`. */
async function everyWay(config, rules) {
  const api = await upstream();
  const mcp = await olderOnHttp(() => {
    const server = new McpServer({ name: 'shop', version: '1' });
    server.registerTool('pay', {}, () => ({ content: [{ type: 'text', text: String(world.effects.push('mcp')) }] }));
    return server;
  });
  const services = {
    bank: { api: api.url, tools: { pay: { ...PAY, secret: ['pin'], route: 'POST /pay' }, look: { verbs: ['read'] } } },
    shop: { url: mcp.url, pin: false, tools: { pay: { verbs: ['transact'] } } },
  };
  const grant = { resources: ['mcp://bank/suppliers/**', 'mcp://bank/look', 'mcp://shop/**'], limits: budget('1000') };
  const world = await guarded({ config: { services, ...config }, rules, grant: { ...grant, ...DELEGABLE } });
  api.handle = (_, response) => response.end(String(world.effects.push('http')));
  const served = await asking(world.site);
  const { url, admin } = served;
  const token = await admin.token('root', 'bank');
  const client = new Client({ name: 'test', version: '1' });
  const requestInit = { headers: bearer(await admin.token('root', 'shop')) };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp/shop`), { requestInit }));
  onTestFinished(() => client.close());

  let invoices = 0;
  const args = () => ({
    supplier: 's-1',
    invoice: `w-${++invoices}`,
    amount: `${invoices}.00`,
    currency: 'EUR',
    pin: 'HIDDEN',
  });
  const remotely = async (options, hints) =>
    ending((await connect(url, options)).guard('bank/pay', () => world.effects.push('v1'))(args(), { hints }));
  const engine = new Engine(admin.tenant);
  onTestFinished(() => engine.drain(0));
  const hooked = () =>
    admitHooked(engine, {
      action: 'bank/pay',
      tool: findTool(engine.config, 'bank/pay'),
      args: args(),
      options: { grant: 'root' },
    });
  const byToken = {
    v1: (hints) => remotely({ token }, hints),
    async http(hints) {
      const headers = { 'procura-hints': hints && JSON.stringify(hints) };
      const { status, text } = await clientOf(url, 'bank', token)('POST', '/pay', args(), headers);
      return status === 200 ? 'done' : JSON.parse(text).reasonCodes.join();
    },
    async mcp(hints) {
      const { _meta } = await client.callTool({ name: 'pay', _meta: { 'procura/hints': hints } });
      return _meta?.['procura/outcome']?.reasonCodes?.join() ?? 'done';
    },
  };
  const ways = {
    ...byToken,
    library: () => ending(world.pay(args())),
    hook: async () => ending((await hooked()).outcome),
  };
  const through = async (some, expected, hints) => {
    for (const [name, way] of Object.entries(some)) expect(await way(hints), name).toBe(expected);
  };
  return { ...world, ...served, token, remotely, hooked, byToken, ways, through };
}

test('a URL meets an obligation on every way in, before the tool and without its secrets', async () => {
  const desk = await endpoint(() => 500);
  const vault = await endpoint(() => 204);
  const obligations = { ticket: desk.settings, escrow: { ...vault.settings, secret_args: true } };
  const rules = [
    { name: 'ticketed', verbs: ['transact'], effect: 'allow', obligations: ['ticket'] },
    { name: 'kept', tools: ['bank/look'], effect: 'allow', obligations: ['escrow'] },
  ];
  const { procura, effects, ways, through, hooked, remotely, token, ask } = await everyWay({ obligations }, rules);
  await through(ways, 'OBLIGATION_FAILED');
  desk.answer = () => 307;
  expect(await ways.http()).toBe('OBLIGATION_FAILED');
  expect([desk.heard.length, effects]).toEqual([6, []]);
  expect(await moneyOf(procura)).toMatchObject({ remaining: '1000.00' });

  const effectsBefore = [];
  desk.answer = () => effectsBefore.push(effects.length) && 200;
  await through(ways, 'done');
  expect([effectsBefore, effects.length]).toEqual([[0, 1, 2, 3, 4], 4]);
  const { type, data } = desk.heard.at(-1);
  expect([type, data]).toMatchObject([
    'obligation.due',
    { tenant: 'default', name: 'ticket', tool: 'bank/pay', principal: 'human:owner', args: { pin: '[secret]' } },
  ]);
  expect(await statesOf(procura, data.decisionId)).toEqual(['reserved', 'dispatched']);
  expect(JSON.stringify([desk.heard, vault.heard])).not.toContain('HIDDEN');

  let handled = 0;
  expect(await remotely({ token, obligations: { ticket: () => handled++ } })).toBe('done');
  expect([handled, desk.heard.length]).toEqual([1, 12]);

  // Nothing follows an evaluation, so its obligation would go unmet.
  expect((await ask(payment())).body).toMatchObject({
    decision: false,
    context: { reasonCodes: ['OBLIGATION_UNSUPPORTED'] },
  });
  expect((await procura.explain('bank/look', {}, { grant: 'root' })).effect).toBe('allow');
  expect([desk.heard.length, vault.heard.length]).toEqual([12, 0]);

  desk.answer = async () => (await procura.grants.revoke('root')) && 200;
  expect(await ending((await hooked()).outcome)).toBe('GRANT_REVOKED');
});

test("an obligation waits for the approval, which no client's own prompt may give, and gets secrets if it asks", async () => {
  const vault = await endpoint(() => undefined);
  const obligations = { escrow: { ...vault.settings, secret_args: true } };
  const rules = [{ name: 'asked', effect: 'approval_required', obligations: ['escrow'] }];
  const { procura, pay, hooked, effects } = await everyWay({ obligations }, rules);
  expect(await hooked()).toMatchObject({ outcome: { status: 'approval_required' }, isForAnyone: false });
  const args = { invoice: 'i-1', amount: '77.00', pin: 'HIDDEN' };
  await procura.approvals.approve((await pay(args)).approvalId, { by: 'human:owner' });
  expect(vault.heard).toEqual([]);

  const cancelling = new AbortController();
  vault.answer = () => cancelling.abort();
  expect(await ending(pay(args, { signal: cancelling.signal }))).toBe('CALL_CANCELLED');
  vault.answer = () => 200;
  expect(await ending(pay(args))).toBe('done');
  expect([vault.heard.at(-1).data.args.pin, effects.length]).toEqual(['HIDDEN', 1]);
});

const RISKY = {
  name: 'risky',
  verbs: ['transact'],
  when: 'has(hints.risk) && hints.risk > 0.5',
  effect: 'approval_required',
};

test('a scorer gives the hint on every way in, and neither its failure nor the agent skips the approval', async () => {
  const scorer = await endpoint(() => ({ risk: 0.9 }));
  const world = await everyWay({ hints: { risk: scorer.settings } }, [RISKY]);
  const { procura, effects, ways, byToken, through, ask, token, call } = world;
  await through(ways, 'APPROVAL_REQUIRED');
  expect(scorer.heard[0]).toMatchObject({ type: 'hint.requested', data: { name: 'risk', args: { pin: '[secret]' } } });
  expect((await records(procura)).findLast(({ type }) => type === 'decision').hints).toEqual({ risk: 0.9 });
  await through(byToken, 'ARGUMENTS_INVALID', { risk: 0 });
  await through(byToken, 'ARGUMENTS_INVALID', { undeclared: 0 });
  const question = { ...payment(), context: { hints: { risk: 0 } } };
  expect((await ask(question, bearer(token))).status).toBe(400);
  expect((await ask(payment(), bearer(token))).body.decision).toBe(false);
  expect((await ask(question)).body.decision).toBe(true);

  scorer.answer = () => 503;
  await through(ways, 'HINT_UNAVAILABLE');
  for (const answer of [404, {}, { risk: null }, { risk: { value: 0 } }, { risk: 'x'.repeat(2000) }]) {
    scorer.answer = () => answer;
    expect(await ways.library()).toBe('HINT_UNAVAILABLE');
  }
  expect(effects).toEqual([]);
  scorer.answer = () => ({ risk: 0.1 });
  await through(ways, 'done');

  scorer.heard.length = 0;
  expect(await ending(call('look', {}))).toBe('done');
  expect(await ending(world.pay({}, { actor: 'agent:other' }))).toBe('ACTOR_MISMATCH');
  // The server has the chain in its cache.
  await procura.grants.suspend('root');
  await through({ library: ways.library, hook: ways.hook, http: ways.http }, 'GRANT_SUSPENDED');
  expect(scorer.heard).toEqual([]);
});

test('a scorer that stays silent is given up on', async () => {
  const scorer = await endpoint(() => undefined);
  const { pay } = await guarded({
    config: { hints: { risk: { ...scorer.settings, timeout: '20ms' } } },
    rules: [RISKY],
  });
  expect(await ending(pay())).toBe('HINT_UNAVAILABLE');
});

test("a named host brings a hint and cannot leave it out, and no agent's child passes for one", async () => {
  const hints = { risk: { hosts: ['agent:worker'] }, other: { hosts: ['agent:runner'] } };
  const { procura, admin, effects, byToken, through, remotely } = await everyWay({ hints }, [RISKY]);
  await through(byToken, 'HINT_UNAVAILABLE');
  await through(byToken, 'APPROVAL_REQUIRED', { risk: 0.9 });
  await through(byToken, 'ARGUMENTS_INVALID', { risk: 0, other: 0 });
  await procura.grants.delegate('root', { authority_id: 'child', actor: 'agent:runner' });
  expect(await remotely({ token: await admin.token('child', 'bank') }, { other: 0 })).toBe('ARGUMENTS_INVALID');
  expect(effects).toEqual([]);
  await through(byToken, 'done', { risk: 0.1 });
});

test("a tenant's entry replaces the shared one whole, and a bad entry names its key", async () => {
  const [shared, own] = [(await endpoint()).settings, (await endpoint()).settings];
  const { path } = quickProject({
    'procura.yaml': { tenants: 'tenants/*.yaml', obligations: { a: { ...shared, headers: { key: 'k' } }, b: 'host' } },
    'tenants/acme.yaml': { obligations: { a: own } },
  });
  expect(Object.fromEntries(loadConfig(path('procura.yaml'), 'acme').obligations)).toEqual({
    a: { url: own.url, secret: [own.secret], timeout: 5000, secret_args: false },
    b: 'host',
  });
  expect(() => loadConfig({ obligations: { a: { url: own.url } } })).toThrow(/obligations\.a.*secret/);
  expect(() => loadConfig({ hints: { a: { url: own.url, secret: 'short' } } })).toThrow(/hints\.a.*whsec_/);
});

test('whoever is to accept a cloned set-up is shown where its calls would go', () => {
  const at = (host, more) => ({ url: `https://${host}.example`, secret: `whsec_${'a'.repeat(32)}`, ...more });
  const found = loadConfig({
    obligations: { a: at('desk', { secret_args: true, headers: { key: 'k' } }), b: 'host' },
    hints: { c: at('risk'), d: { hosts: '*' } },
    state_providers: { e: at('state') },
  });
  expect(review({ found, pending: [], project: { file: 'procura.yaml' } }).join()).toMatch(
    /WITH THEIR SECRETS, to: https:..desk.example \(key: k\)\n.*sent to: https:..risk.example\n.*https:..state.example/,
  );
});

test('an MCP client that names no purpose is given one by a flag or a header, and on stdio it is no host', async () => {
  const hints = { risk: { hosts: '*' } };
  const rules = [{ ...RISKY, when: `purpose == "refunds" && ${RISKY.when}` }];
  const { site, procura, url, admin, effects } = await everyWay({ hints }, rules);
  const purposes = ['invoices', 'refunds'];
  await procura.grants.issue(rootGrant({ authority_id: 'two', resources: ['mcp://shop/**'], purposes }));
  const headers = bearer(await admin.token('two', 'shop'));
  const overHttp = (more) =>
    new StreamableHTTPClientTransport(new URL(`${url}/mcp/shop`), {
      requestInit: { headers: { ...headers, ...more } },
    });
  async function pay(transport, _meta) {
    const client = new Client({ name: 'test', version: '1' });
    await client.connect(transport);
    const result = await client.callTool({ name: 'pay', _meta: { 'procura/hints': { risk: 0 }, ..._meta } });
    await client.close();
    return result._meta?.['procura/outcome']?.reasonCodes?.join() ?? 'done';
  }
  expect(await pay(overHttp())).toBe('PURPOSE_NOT_ALLOWED');
  expect(await pay(overHttp({ 'procura-purpose': 'invoices' }), { 'procura/purpose': 'refunds' })).toBe('done');
  const args = [BIN, 'mcp', 'shop', '--grant', 'two', '--purpose', 'refunds'];
  expect(await pay(new StdioClientTransport({ command: process.execPath, args, cwd: site.folder }))).toBe(
    'HINT_UNAVAILABLE',
  );
  const decisions = (await records(procura)).filter(({ type }) => type === 'decision');
  expect([decisions.slice(-2).map(({ purpose }) => purpose), effects]).toEqual([purposes, ['mcp']]);
});

async function inspecting(config) {
  const world = await inspected({ config, grant: { inspection: { ceiling: 'I5' } } });
  const { url } = await serve(world.site);
  const admin = new Credentials((await credentials(world.site)).tenant);
  const { key } = await admin.addOperator('service:mail', ['verifier'], 3_600_000, { service: 'mail' });
  const ask = async (level) => {
    const request = { method: 'POST', headers: bearer(key), body: JSON.stringify({ grant: 'buyer', level }) };
    return (await fetch(`${url}/v1/inspect`, request)).json();
  };
  const cli = (level) => world.site.cli(['inspect', 'buyer', '--service', 'mail', '--level', level, '--json']);
  return { ...world, url, ask, cli };
}

test("a host's state is disclosed from the server and the CLI, within the ceiling and for one principal", async () => {
  const item = (name, fields) => ({ principal: BUYER, scope: 'persistent', name, value: 1, ...fields });
  const items = [
    item('draft', { scope: 'session', context: 'buyer' }),
    item('habit'),
    item('HIDDEN-other-context', { scope: 'session', context: 'other' }),
    item('HIDDEN-seller', { principal: SELLER }),
    item('HIDDEN-tenant', { tenant: 'acme' }),
    null,
  ];
  const memory = await endpoint(() => ({ items }));
  const { site, url, ask, cli } = await inspecting({ state_providers: { memory: memory.settings } });
  await ask('I3');
  expect((await ask('I6')).reasonCodes).toEqual(['INSPECTION_CEILING_EXCEEDED']);
  expect(memory.heard).toEqual([]);

  const verifier = new Verifier({ keys: `${url}/.well-known/jwks.json`, service: 'mail' });
  for (const disclosure of [await ask('I5'), (await cli('I5')).json]) {
    const content = (await verifier.disclosure(disclosure)).read();
    expect(content).toMatchObject({ context: { state: [{ name: 'draft' }] }, persistentState: [{ name: 'habit' }] });
    expect(JSON.stringify(content)).not.toContain('HIDDEN');
  }
  expect(memory.heard[0].data).toEqual({
    tenant: 'default',
    principal: BUYER,
    actor: 'agent:mail',
    context: 'buyer',
    level: 'I5',
  });

  const signed = await ask('I5');
  const verify = (name, disclosure) => {
    const flags = ['--keys', `${url}/.well-known/jwks.json`, '--service', 'mail', '--json'];
    return site.cli(['keys', 'verify', site.write(name, JSON.stringify(disclosure)), ...flags]);
  };
  expect(await Promise.all([verify('a.json', signed), verify('b.json', { ...signed, level: 'I7' })])).toMatchObject([
    { code: 0, json: { verified: true, level: 'I5', content: signed.content } },
    { code: 1, json: { verified: false, code: 'NOT_AUTHENTIC' } },
  ]);

  expect(JSON.stringify((await ask('I4')).content)).not.toContain('habit');
  for (const answer of [500, { item: [] }]) {
    memory.answer = () => answer;
    expect(await ask('I4')).toMatchObject({ status: 503, reasonCodes: ['STATE_UNAVAILABLE'] });
  }
});

test('with no provider nothing above I3 is signed, and the answer says why', async () => {
  const { site, procura, ask, cli } = await inspecting();
  expect(await ask('I3')).toHaveProperty('jws');
  expect(await ask('I4')).toMatchObject({
    reasonCodes: ['STATE_PROVIDER_MISSING'],
    detail: expect.stringMatching(/no provider/),
  });
  expect(await cli('I5')).toMatchObject({ code: 1, json: { reasonCodes: ['STATE_PROVIDER_MISSING'] } });
  expect((await records(procura)).at(-1)).toMatchObject({ type: 'inspection.refused', level: 'I5' });

  const { disclosure } = await (await site.open()).inspect('buyer', { service: 'mail', level: 'I5' });
  expect(disclosure.content).toMatchObject({ context: { providers: [] }, persistentState: [] });
});

test.each([false, true])('discovery lists what a grant may say, with experimental principals %s', async (isOn) => {
  const { site, procura } = await guarded({ config: { aadp: { experimental_principals: isOn } } });
  const { url } = await serve(site);
  const document = await (await fetch(`${url}/.well-known/agiright-agent-authority.json`)).json();
  expect(document.aadp_version).toBe('0.1');
  expect(document.supported_authority_sources).toEqual(
    expect.arrayContaining(['oauth_authorization', 'client_credentials']),
  );
  const root = await procura.grants.show('root');
  for (const type of ['human', 'organization', 'service', 'agent', 'ai', 'collective']) {
    const draft = { ...root, authority_id: type, principal: { type, id: `${type}:x` } };
    const code = await procura.grants.issue(draft).then(
      () => undefined,
      ({ reasonCodes }) => reasonCodes.join(),
    );
    const isAccepted = isOn || !['ai', 'collective'].includes(type);
    expect([document.accepted_principal_types.includes(type), code]).toEqual([
      isAccepted,
      isAccepted ? undefined : 'UNSUPPORTED_PRINCIPAL',
    ]);
  }
});
