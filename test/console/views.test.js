import { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { loadConfig, loadShared } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { Credentials } from '../../src/engine/admin/credentials.ts';
import { open } from '../../src/engine/procura.ts';
import { issueLink } from '../../src/server/identity/admin.ts';
import { startServer } from '../../src/server/server.ts';
import { activity, chart } from '../../src/server/views/activity.ts';
import { decisionDetail } from '../../src/server/views/decision.ts';
import { answerOf, on, STORES } from '../identity/support.js';
import { credentials } from '../support/served.js';
import { IBANS, LONG_NUMBER, MARKUP, SECRET_MEMO, seed } from './seed.js';

const PEOPLE = {
  operator: ['operator'],
  auditor: ['auditor'],
  controller: ['approver'],
  treasurer: ['approver'],
  clerk: ['approver'],
  cfo: [],
};
const withoutRole = (id) => ({ id, roles: [], verified: true });
const fieldAt = (fields, path) => fields.find((field) => field.path === path);

// The tests of one store share a tenant, and those that change it come last.
describe.each(STORES)('on %s', (store) => {
  let folder, seeded, server, tenant;
  const headersOf = {};

  const send = (who, path, body) =>
    answerOf(
      fetch(server.url + (path.startsWith('/') ? path : `/console/api/${path}`), {
        headers: { ...(headersOf[who] ?? who), 'content-type': 'application/json' },
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
      }),
    );
  const read = async (...request) => {
    const { status, body } = await send(...request);
    expect(status, JSON.stringify(body)).toBe(200);
    return body;
  };
  const statusOf = async (...request) => (await send(...request)).status;
  const logIn = async (within, id, roles) => {
    const { secret } = await issueLink(within, id, roles);
    const response = await fetch(`${server.url}/console/api/login`, {
      method: 'POST',
      body: JSON.stringify({ secret }),
    });
    return {
      cookie: response.headers.get('set-cookie').split(';')[0],
      'procura-session': (await response.json()).token,
    };
  };
  const recorded = async (type) =>
    (await tenant.store.page('acme', 0, 10_000)).lines
      .map((line) => JSON.parse(line))
      .filter((each) => each.type === type);
  const everyRoute = ({ approvals, decisions }) =>
    [
      ...[
        'approvals',
        `approvals/${approvals.plain}`,
        `approvals/${approvals.plain}/outlook`,
        'standing-approvals',
        'grants',
        'grants/payables',
        'grants/payables/reach',
        'tools',
      ],
      ...['inspections', 'activity', 'activity/chart', `decisions/${decisions.allowed}`, 'policy'],
      ...['policy/versions', 'policy/rules?version=1', 'policy/findings', `policy/try?decision=${decisions.denied}`],
    ]
      .map((path) => [path])
      .concat([
        ['grants/payables/revoke', {}],
        ['drafts', { statement: {} }],
        ['policy/rollback', { revision: 3 }],
        ...[['grants/payables/renewal'], ['templates'], ['blocks'], ['halt']],
      ]);

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'procura-views-'));
    mkdirSync(join(folder, 'tenants'));
    writeFileSync(join(folder, 'tenants/globex.yaml'), '');
    writeFileSync(join(folder, 'tenants/acme.yaml'), '');
    seeded = await seed(folder, {
      config: { ...on(store), tenants: 'tenants/*.yaml' },
      approval: { standing: '8h' },
      calls: 30,
    });
    const file = join(folder, 'procura.yaml');
    tenant = await openTenant(loadConfig(file));
    server = await startServer(loadShared(file), { host: '127.0.0.1', port: 0 });
    for (const [name, roles] of Object.entries(PEOPLE)) headersOf[name] = await logIn(tenant, `human:${name}`, roles);
    headersOf.principal = await logIn(tenant, 'human:treasurer', []);
    const other = await openTenant(loadConfig(file, 'globex'));
    headersOf.outsider = await logIn(other, 'human:controller');
    await other.store.close();
  });

  afterAll(async () => {
    await Promise.all([server?.close(), seeded?.procura.close(), tenant?.store.close()]);
    rmSync(folder, { recursive: true, force: true });
  });

  test('the inbox says what each request is for, and whom it awaits', async () => {
    const { approvals, total } = await read('clerk', 'approvals');
    const named = (name) => approvals.find(({ approvalId }) => approvalId === seeded.approvals[name]);
    expect(total).toBe(6);
    expect(named('batch')).toMatchObject({ itemCount: 3, money: [{ amount: '11550.40', currency: 'EUR' }] });
    expect(named('quorum')).toMatchObject({ askedBy: ['large-payments', 'four-eyes'], progress: { have: 0, need: 2 } });
    expect(named('passkey')).toMatchObject({ needsPasskey: true, awaitsViewer: true });
    expect((await read('auditor', 'approvals')).approvals.map((each) => each.awaitsViewer)).toEqual(
      Array(6).fill(false),
    );
  });

  test('an approval shows its chain, budgets, rule, and the bank account that has changed', async () => {
    const detail = await read('clerk', `approvals/${seeded.approvals.changedIban}`);
    expect(detail.chain.map(({ actor }) => actor.id)).toEqual(['agent:payables', 'agent:invoices-eu']);
    const [{ free, request, after }] = detail.chain[1].budgets;
    expect([request, Number(after)]).toEqual(['6450.00', Number(free) - 6450]);
    expect(free).toBe((await seeded.procura.grants.usage('invoices-eu')).at(-1).budgets[0].remaining);
    expect(detail).toMatchObject({
      asks: [{ kind: 'rule', rule: { name: 'large-payments', when: 'money.amount > 5000' } }],
      standing: { maxMs: 8 * 3_600_000 },
      viewer: { canApprove: true, canReject: true, needsPasskey: false },
      earlier: { source: 'approval', id: seeded.approvals.used, outcome: 'used' },
    });
    const changes = [...detail.factChanges, ...detail.earlier.changes];
    expect(changes.map(({ path, before, after }) => [path, before.text, after.text])).toEqual([
      ['supplier.iban', IBANS.old, IBANS.changed],
      ['invoice', 'INV-0871', 'INV-3001'],
      ['amount', '6200.00', '6450.00'],
    ]);
  });

  test('arguments arrive as exact text, and a secret only for an approver', async () => {
    const { arguments: fields } = await read('clerk', `approvals/${seeded.approvals.markup}`);
    expect([fieldAt(fields, 'note').text, fieldAt(fields, 'reference').text]).toEqual([MARKUP, String(LONG_NUMBER)]);
    const path = `approvals/${seeded.approvals.changedIban}`;
    const shown = await read('clerk', path);
    expect(fieldAt(shown.arguments, 'memo')).toMatchObject({ text: SECRET_MEMO, secret: true });
    for (const who of ['operator', 'auditor']) {
      const detail = await read(who, path);
      expect(fieldAt(detail.arguments, 'memo').type).toBe('hidden');
      expect(detail.viewer).toMatchObject({ canApprove: false, canReject: false });
      const others = ['approvals', 'activity', `decisions/${shown.decisionId}`].map((each) => read(who, each));
      expect(JSON.stringify([detail, await Promise.all(others)])).not.toContain(SECRET_MEMO);
    }
  });

  test('a person without a role sees only the requests that name them, and an actor or an account answers none of those', async () => {
    const { quorum, plain } = seeded.approvals;
    expect((await read('cfo', 'approvals')).approvals).toMatchObject([{ approvalId: quorum, awaitsViewer: true }]);
    expect((await read('cfo', `approvals/${quorum}`)).viewer.canApprove).toBe(true);
    for (const path of [plain, `${plain}/outlook`]) expect(await statusOf('cfo', `approvals/${path}`)).toBe(404);
    expect([(await read('cfo', 'grants')).grants, (await read('cfo', 'activity')).decisions]).toEqual([[], []]);
    for (const who of [await logIn(tenant, 'agent:treasury'), await logIn(tenant)]) {
      const detail = await read(who, `approvals/${quorum}`);
      expect(detail).toMatchObject({ awaitsViewer: false, viewer: { canApprove: false, why: expect.any(String) } });
    }
  });

  test('grants come as a tree, with their budgets and what a revocation would reach', async () => {
    const { grants } = await read('auditor', 'grants');
    expect(grants.map(({ id, depth, status }) => `${depth} ${id} ${status}`)).toEqual([
      ...['0 payables active', '1 invoices-eu active', '2 utilities active', '2 matching active'],
      ...['1 reminders suspended', '1 migration revoked', '0 treasury active', '1 cash-report active'],
    ]);
    expect(grants[6].budgets[0]).toMatchObject({ spent: '4800.00', held: '4250.00', free: '70950.00' });
    const { chain, tools } = await read('auditor', 'grants/matching');
    expect([chain.length, tools.map(({ tool }) => tool)]).toEqual([3, ['erp/read_invoice']]);
    const reach = await read('operator', 'grants/invoices-eu/reach');
    expect(reach.grants).toEqual(['invoices-eu', 'utilities', 'matching']);
    expect(reach.approvals.count).toBe(2);
    expect(reach.holds).toMatchObject({ count: 1, money: [{ amount: '1480.00' }] });
  });

  test('a draft is described or refused, and nothing is stored', async () => {
    const size = await tenant.store.logSize('acme');
    const preview = (statement, parent) => read('operator', 'drafts', { statement, parent });
    const reader = await preview({ actor: 'agent:new', aars_actions: ['read'] }, 'treasury');
    expect(reader).toMatchObject({ ok: true, tools: [{ tool: 'bank/balance' }] });
    expect((await preview({ actor: 'agent:new', aars_actions: ['delete'] }, 'treasury')).ok).toBe(false);
    expect((await preview({ actor: 'agent:new' }, 'nowhere')).reasons[0].code).toBe('GRANT_NOT_FOUND');
    expect((await preview({ actr: 7 })).ok).toBe(false);
    expect(await tenant.store.logSize('acme')).toBe(size);
  });

  test('pages of activity join up to the log', async () => {
    const all = (await recorded('decision')).reverse();
    const filters = [
      [{}, () => true],
      [{ grant: 'invoices-eu' }, ({ chain }) => chain?.includes('invoices-eu')],
      [{ kind: 'outage' }, ({ reasonCodes }) => reasonCodes.includes('FACTS_UNAVAILABLE')],
      [
        { tool: 'bank/pay', actor: 'agent:treasury' },
        ({ tool, actor }) => tool === 'bank/pay' && actor === 'agent:treasury',
      ],
      [{ since: all[9].time }, ({ time }) => time >= all[9].time],
    ];
    for (const [filter, passes] of filters) {
      const seen = [];
      for (let more = {}; more.before !== null; ) {
        const { decisions, older } = await read(
          'auditor',
          `activity?${new URLSearchParams({ ...filter, ...more, limit: 20 })}`,
        );
        seen.push(...decisions.map(({ seq }) => seq));
        more = { before: older };
      }
      expect(seen).toEqual(all.filter(passes).map(({ seq }) => seq));
      expect(seen).not.toEqual([]);
    }

    const { totals, buckets } = await read('auditor', 'activity/chart?since=1h');
    expect([buckets.length, totals.outage]).toEqual([61, 3]);
    expect(totals.allow).toBe(all.filter(({ effect }) => effect === 'allow').length);
    expect(Object.values(totals).reduce((a, b) => a + b)).toBe(all.length);
  });

  test('a decision says at which step it stopped, and why', async () => {
    const { decisions, holds } = seeded;
    const detailOf = (id) => read('auditor', `decisions/${id}`);
    const stops = { invalid: 1, outage: 4, denied: 5, revoked: 3, overBudget: 6, duplicate: 6, allowed: undefined };
    for (const [name, step] of Object.entries(stops)) {
      const { steps } = await detailOf(decisions[name]);
      expect(steps.find(({ state }) => state === 'stopped')?.step, name).toBe(step);
    }
    expect(await detailOf(decisions.denied)).toMatchObject({
      summary: 'Denied. The policy does not allow it.',
      matched: [{ name: 'active-suppliers-only' }],
    });
    expect((await detailOf(decisions.allowed)).transitions.map(({ state }) => state)).toEqual([
      'dispatched',
      'committed',
    ]);
    expect((await detailOf(holds[0])).steps[8].state).toBe('waiting');
  });

  test('bad input gets an answer that names it', async () => {
    for (const [query, word] of [
      ['kind=maybe', 'kind'],
      ['limit=9999', 'limit'],
      ['since=soon', 'since'],
      ['tol=x', 'tol'],
      ['observed=perhaps', 'observed'],
    ]) {
      const { status, body } = await send('auditor', `activity?${query}`);
      expect([status, body.detail]).toEqual([400, expect.stringContaining(word)]);
    }
    for (const kind of ['grants', 'approvals', 'decisions'])
      for (const id of ['none', '%00', '%25']) expect(await statusOf('auditor', `${kind}/${id}`)).toBe(404);
  });

  test.for(['principal', 'treasurer'])(
    "with no role to oversee, the %s sees their own grants, decisions and inspections, and nothing of another's",
    async (who) => {
      const { grants } = await read(who, 'grants');
      expect(grants.map(({ id }) => id)).toEqual(['treasury', 'cash-report']);
      const { decisions } = await read(who, 'activity');
      expect(new Set(decisions.map(({ principal }) => principal))).toEqual(new Set(['human:treasurer']));
      const { totals } = await read(who, 'activity/chart');
      expect(Object.values(totals).reduce((a, b) => a + b)).toBe(decisions.length);
      expect((await read(who, 'inspections')).inspections).toMatchObject([
        { grant: 'treasury', by: 'service:bank-compliance', granted: true },
      ]);
      expect((await read('controller', 'inspections')).inspections.map(({ granted }) => granted)).toEqual([
        false,
        true,
      ]);

      for (const query of ['principal=human:controller', 'grant=payables', `q=${seeded.decisions.allowed}`])
        expect((await read(who, `activity?${query}`)).decisions).toEqual([]);
      expect((await read(who, 'inspections?grant=payables')).inspections).toEqual([]);
      const missing = await send(who, 'grants/none');
      for (const request of [['grants/payables'], ['grants/payables/reach'], ['grants/payables/revoke', {}]])
        expect((await send(who, ...request)).body).toEqual(missing.body);
      expect(await statusOf(who, `decisions/${seeded.decisions.allowed}`)).toBe(404);
      for (const path of ['tools', 'policy', 'blocks', 'grants/treasury/renewal'])
        expect(await statusOf(who, path)).toBe(403);
      for (const path of ['drafts', 'policy/rollback', 'policy/try']) expect(await statusOf(who, path, {})).toBe(403);
      for (const path of ['versions', 'rules?version=1', 'findings', 'try'])
        expect(await statusOf(who, `policy/${path}`)).toBe(403);
      expect((await read('controller', `decisions/${seeded.decisions.outage}`)).reasons).toEqual([]);
    },
  );

  test("another tenant's operator, with the principal's very name, finds nothing", async () => {
    const statuses = [];
    for (const request of everyRoute(seeded)) {
      const { status, body } = await send('outsider', ...request);
      statuses.push(status);
      expect(JSON.stringify(body)).not.toMatch(/payables|treasur|large-payments|acme/);
      expect(await statusOf({ ...headersOf.outsider, 'procura-tenant': 'acme' }, ...request)).toBe(403);
    }
    expect(statuses.slice(0, 13)).toEqual([200, 404, 404, 200, 200, 404, 404, 200, 200, 200, 200, 404, 200]);
    expect(statuses.slice(13, 18)).toEqual([200, 400, 200, 404, 404]);
    const [{ digest }] = (await read('auditor', 'policy')).serving;
    await read('auditor', `policy/rules?version=${digest}`);
    expect(await statusOf('outsider', `policy/rules?version=${digest}`)).toBe(400);
    const call = { grant: 'payables', tool: 'bank/balance' };
    for (const body of [call, { ...call, decision: seeded.decisions.allowed }])
      expect(await statusOf('outsider', 'policy/try', body)).toBe(404);
    expect((await read('outsider', 'activity/chart')).totals).toEqual({ allow: 0, approval: 0, deny: 0, outage: 0 });
  });

  test('a token, a key or half a session opens nothing, and an auditor changes nothing', async () => {
    const token = await (await credentials({ path: (name) => join(folder, name) })).token('payables', 'bank');
    const { key } = await new Credentials(tenant).addOperator('human:script', ['operator'], 3_600_000);
    const { cookie, ...header } = headersOf.operator;
    const strangers = [
      ...[{}, { cookie }, header],
      ...[token, key].flatMap((secret) => [
        { authorization: `Bearer ${secret}` },
        { cookie, 'procura-session': secret },
      ]),
    ];
    const size = await tenant.store.logSize('acme');
    for (const request of everyRoute(seeded)) {
      for (const who of strangers) expect(await statusOf(who, ...request), request[0]).toBe(401);
      if (request[1]) expect([403, 404]).toContain(await statusOf('auditor', ...request));
    }
    expect(await tenant.store.logSize('acme')).toBe(size);
  });

  test('a quorum shows who has approved, and a poll gets only what is new', async () => {
    const path = `approvals/${seeded.approvals.quorum}`;
    const { digest } = await read('controller', path);
    await read('controller', `/v1/${path}/approve`, { digest });
    expect(await read('controller', path)).toMatchObject({
      progress: { have: 1, need: 2 },
      awaitsViewer: false,
      asks: [{ approvedBy: ['human:controller'] }, { approvedBy: ['human:controller'] }],
      viewer: { canApprove: false, canReject: true },
    });
    expect((await read('clerk', path)).viewer.canApprove).toBe(false);
    await read('treasurer', `/v1/${path}/approve`, { digest });

    const { newer } = await read('auditor', 'activity');
    const { decisionId } = await seeded.repeat.quorum();
    expect((await read('auditor', `activity?from=${newer}`)).decisions).toMatchObject([{ decisionId, kind: 'allow' }]);
    expect((await read('controller', path)).status).toBe('used');
  });

  test('a reconciled hold says who settled it, and why', async () => {
    await read('operator', `/v1/holds/${seeded.holds[1]}/release`, { reason: 'The bank has no such payment.' });
    const { summary, transitions } = await read('auditor', `decisions/${seeded.holds[1]}`);
    expect(summary).toBe('Allowed. human:operator found that it had no effect.');
    expect(transitions.at(-1)).toMatchObject({ state: 'released', reason: 'The bank has no such payment.' });
  });

  test('a try that never ran does not make a changed fact look familiar', async () => {
    const { approvalId } = await seeded.pay('invoices-eu', 'office-supply', 'INV-3009', '6450.00');
    const { earlier, factChanges } = await read('clerk', `approvals/${approvalId}`);
    expect([earlier.id, factChanges[0].path]).toEqual([seeded.approvals.used, 'supplier.iban']);
  });

  test('an approval that stands shows its terms, and its secret is gone', async () => {
    const path = `approvals/${seeded.approvals.changedIban}`;
    const { digest } = await read('clerk', path);
    await read('clerk', `/v1/${path}/approve`, { digest, standing: { for: '1h', calls: 3 } });
    const { decisionId } = await seeded.repeat.changedIban();
    expect((await read('auditor', `decisions/${decisionId}`)).steps[5].detail).toContain('The standing approval');
    const detail = await read('clerk', path);
    expect(detail).toMatchObject({ status: 'approved', stands: { calls: 3, used: 1 }, viewer: { canReject: false } });
    expect(fieldAt(detail.arguments, 'memo').type).toBe('hidden');
  });

  test('the policy page shows the release and the shadow, and rolls back only what was shown', async () => {
    const view = await read('auditor', 'policy');
    expect(view).toMatchObject({ mode: 'bundles', revision: 3, serving: [{ version: 2 }], shadow: { version: 3 } });
    const looser = view.shadowing.differences.find(
      ({ change, tool }) => change === 'newly_allowed' && tool === 'bank/pay',
    );
    expect(looser).toMatchObject({ looser: true, from: 'approval', to: 'allow' });
    expect((await read('auditor', `decisions/${looser.example}`)).shadow).toMatchObject({ version: 3, kind: 'allow' });

    expect((await send('operator', 'policy/rollback', { revision: 2 })).body.reasonCodes).toEqual([
      'RELEASE_NOT_ALLOWED',
    ]);
    expect(await read('operator', 'policy/rollback', { revision: 3, reason: 'Not yet.' })).toEqual({ revision: 4 });
    const { serving, shadow, history } = await read('auditor', 'policy');
    expect({ serving, shadow }).toEqual(view.rollback);
    expect(history[0]).toMatchObject({ type: 'rolled_back', by: 'human:operator', reason: 'Not yet.' });
  });

  test('a principal with no role revokes a subtree in their own name, and it reaches what the preview said', async () => {
    headersOf.controller = await logIn(tenant, 'human:controller', []);
    const reach = await read('controller', 'grants/invoices-eu/reach');
    const revoked = await read('controller', 'grants/invoices-eu/revoke', { reason: 'No longer needed.' });
    expect(revoked.grants).toEqual(reach.grants);
    expect(revoked.cancelledApprovals).toHaveLength(reach.approvals.count);
    expect((await recorded('grant.revoked')).at(-1)).toMatchObject({ by: 'human:controller', as: 'principal' });
    expect((await seeded.pay('utilities', 'city-power', 'INV-9', '1.00')).status).toBe('denied');
    const { chain } = await read('controller', 'grants/utilities');
    expect(chain.at(-1)).toMatchObject({ status: 'revoked', statusFrom: 'invoices-eu' });
  });
});

test('observe mode marks what it would have stopped', async ({ onTestFinished }) => {
  const folder = mkdtempSync(join(tmpdir(), 'procura-views-'));
  const file = join(folder, 'procura.yaml');
  await (await seed(folder, { bundles: false, calls: 0 })).procura.close();
  appendFileSync(file, 'observe: true\n');
  const procura = await open(file, { facts: { supplier: () => ({ status: 'blocked' }) } });
  const tenant = await openTenant(loadConfig(file));
  onTestFinished(async () => {
    await Promise.all([procura.close(), tenant.store.close()]);
    rmSync(folder, { recursive: true });
  });
  const args = { supplier: 'freight', invoice: 'INV-1', amount: '5.00', currency: 'EUR' };
  const { decisionId } = await procura.guard('bank/pay', () => {})(args, { grant: 'payables' });
  const viewer = withoutRole('human:controller');
  expect((await activity(tenant, viewer, { observed: true })).decisions).toMatchObject([{ decisionId }]);
  expect((await activity(tenant, viewer, { observed: false, q: decisionId })).decisions).toEqual([]);
  expect((await chart(tenant, viewer, {})).observed).toBe(1);
  expect(await decisionDetail(tenant, viewer, decisionId)).toMatchObject({
    kind: 'allow',
    observed: { kind: 'deny', reasonCodes: ['POLICY_DENIED'] },
    summary: expect.stringContaining('Observe mode let it run'),
  });
});
