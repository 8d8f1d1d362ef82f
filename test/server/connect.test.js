import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../src/gateways/client/connect.ts';
import { expectSameDecisions, SETTING } from '../mcp/cases.js';
import { invoice, PAY } from '../mcp/support.js';
import { project, records, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

async function setUp({ tools = { pay: PAY }, rules = [], grant, obligations, tamper } = {}) {
  const files = project({ 'procura.yaml': { policy: { default: 'allow', rules }, services: { bank: { tools } } } });
  const procura = await files.open();
  await procura.grants.issue(rootGrant(grant ?? { limits: { budgets: [{ amount: '100', currency: 'EUR' }] } }));
  const { url } = await serve(files);
  const token = await (await credentials(files)).token('root', 'bank');
  const remote = await connect(tamper ? await intermediary(url, tamper) : url, { token, obligations });
  onTestFinished(() => remote.close());
  const paid = [];
  const pay = remote.guard('bank/pay', (args) => paid.push(args));
  const remaining = async () => (await procura.grants.usage('root'))[0].budgets[0].remaining;
  return { files, procura, remote, pay, paid, remaining };
}

/** Stands between the client and the server. `tamper` may change a request, and returns the answer, or nothing to lose it. */
async function intermediary(url, tamper) {
  const server = createServer(async (request, response) => {
    const forward = async (body) => {
      const headers = { authorization: request.headers.authorization };
      const answer = await fetch(url + request.url, { method: 'POST', headers, body: JSON.stringify(body) });
      return { status: answer.status, body: await answer.json() };
    };
    const answer = await tamper(request.url, JSON.parse(await text(request)), forward);
    if (answer)
      response.writeHead(answer.status, { 'content-type': 'application/json' }).end(JSON.stringify(answer.body));
    else response.destroy();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test('the shared cases give the same decisions through connect', async () => {
  const { procura, remote } = await setUp(SETTING);
  const calls = [];
  const send = async (tool, args, claims) =>
    (await remote.guard(`bank/${tool}`, (sent) => calls.push(sent))(args, claims)).status;
  await expectSameDecisions({ procura, send, calls: () => calls });
});

test('an approval is used once, and a revoked grant runs nothing under its valid token', async () => {
  const { procura, pay, paid } = await setUp({ rules: [{ name: 'ask', effect: 'approval_required' }] });
  const { status, approvalId } = await pay(invoice('i-1'));
  expect(status).toBe('approval_required');
  await procura.approvals.approve(approvalId);
  const outcomes = await Promise.all([pay(invoice('i-1')), pay(invoice('i-1'))]);
  expect(outcomes.map((each) => each.status).sort()).toEqual(['done', 'duplicate']);
  await procura.grants.revoke('root');
  expect((await pay(invoice('i-2'))).status).toBe('denied');
  expect(paid).toHaveLength(1);
});

test.each([
  ['for other arguments', (body, forward) => forward({ ...body, args: { ...body.args, amount: '0.01' } })],
  [
    'that has expired',
    (body, forward) => changed(forward(body), (decision) => ({ ...decision, expiresAt: '2020-01-01T00:00:00Z' })),
  ],
  [
    'with an unknown obligation',
    (body, forward) => changed(forward(body), (decision) => ({ ...decision, obligations: ['notify'] })),
  ],
])('the client refuses an allow %s, and frees what it reserved', async (_, reserve) => {
  const tamper = (path, body, forward) => (path === '/v1/reserve' ? reserve(body, forward) : forward(body));
  const { pay, paid, remaining } = await setUp({ tamper });
  expect((await pay(invoice('i-1'))).status).toBe('denied');
  expect(paid).toEqual([]);
  expect(await remaining()).toBe('100.00');
});

async function changed(answering, change) {
  const { status, body } = await answering;
  return { status, body: { ...body, decision: change(body.decision) } };
}

test('a lost answer to dispatch runs nothing and holds nothing', async () => {
  const tamper = async (path, body, forward) => {
    const answer = await forward(body);
    return path === '/v1/dispatch' ? undefined : answer;
  };
  const { procura, pay, paid, remaining } = await setUp({ tamper });
  expect((await pay(invoice('i-1'))).status).toBe('unavailable');
  expect([paid, await remaining(), await procura.holds.list()]).toEqual([[], '100.00', []]);
});

test('a call that is never reported becomes a hold, which a late report settles', async () => {
  let isCutOff = true;
  const tamper = (path, body, forward) => (path === '/v1/settle' && isCutOff ? undefined : forward(body));
  const { procura, pay, paid } = await setUp({ tools: { pay: { ...PAY, timeout: '200ms' } }, tamper });
  expect((await pay(invoice('i-1'))).status).toBe('done');
  await vi.waitFor(async () => expect(await procura.holds.list()).toMatchObject([{ cause: 'timeout' }]), 20_000);
  expect((await pay(invoice('i-1'))).status).toBe('duplicate');
  isCutOff = false;
  await vi.waitFor(async () => expect(await procura.holds.list()).toEqual([]), 20_000);
  expect(paid).toHaveLength(1);
});

test('a revocation while an obligation is being met stops the call', async () => {
  const obligations = { notify: () => set.procura.grants.revoke('root') };
  const set = await setUp({ rules: [{ name: 'tell', effect: 'allow', obligations: ['notify'] }], obligations });
  expect((await set.pay(invoice('i-1'))).status).toBe('denied');
  expect([set.paid, await set.remaining()]).toEqual([[], '100.00']);
});

test('an error reply is a hold unless it is declared to have no effect', async () => {
  const { procura, remote } = await setUp({ tools: { pay: { ...PAY, errors: { 'no-effect': [422] } } } });
  const fail = (status) =>
    remote.guard('bank/pay', () => Promise.reject(Object.assign(new Error('refused'), { status })));
  expect((await fail(422)(invoice('i-1'))).status).toBe('failed');
  expect((await fail(500)(invoice('i-1'))).status).toBe('outcome_unknown');
  expect(await procura.holds.list()).toMatchObject([{ cause: 'error_reply' }]);
});

test('the handler gets checked paths and whole numbers, and can verify secrets that the server concealed', async () => {
  const upload = { verbs: ['read'], resources: [{ path: 'file', base: './work' }], secret: ['pin'] };
  const { files, procura, remote } = await setUp({ tools: { upload }, grant: { resources: ['**'] } });
  const call = (change) =>
    remote.guard('bank/upload', (args, { verify }) => {
      verify({ ...args, ...change });
      return args;
    })({ file: 'a/../b.txt', pin: 'marker-4711', id: 9007199254740993n });
  expect((await call({})).value).toEqual({ file: files.path('work/b.txt'), pin: 'marker-4711', id: 9007199254740993n });
  for (const change of [{ pin: 'other' }, { id: 9007199254740992n }])
    expect((await call(change)).status).toBe('denied');
  expect(JSON.stringify(await records(procura))).not.toContain('marker-4711');
});

test('a token for another grant, and a server that is down, run nothing', async () => {
  const { pay, paid } = await setUp();
  expect((await pay(invoice('i-1'), { grant: 'other' })).status).toBe('denied');
  const cutOff = await setUp({ tamper: () => undefined });
  expect((await cutOff.pay(invoice('i-1'))).status).toBe('unavailable');
  expect([...paid, ...cutOff.paid]).toEqual([]);
});

test('a remote call is settled by what its declaration reads of the reply, and the server is told no more', async () => {
  const outcome = { field: 'payout.status', reference: 'payout.id', pending: 'queued', failed: 'refused' };
  const tools = { pay: { ...PAY, outcome, uses: { EUR: { most: 5, used: 'fee' } } } };
  const reports = [];
  const tamper = (path, body, forward) => {
    if (path === '/v1/settle') reports.push(body);
    return forward(body);
  };
  const { remote, remaining } = await setUp({ tools, tamper });
  const pay = (id, status) =>
    remote.guard('bank/pay', () => ({ payout: { id, status, iban: 'DE1' }, fee: 0.5 }))(invoice(id, { amount: '10' }));
  expect(await pay('a', 'queued')).toMatchObject({ status: 'done', pending: true });
  expect(await pay('b', 'refused')).toMatchObject({ status: 'failed' });
  expect(await remaining()).toBe('89.00');
  expect(reports[0]).toEqual({ ended: 'succeeded', reply: { payout: { id: 'a', status: 'queued' }, fee: '0.5' } });
});
