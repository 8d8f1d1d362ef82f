import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { MAX_NOTICES } from '../../src/ledger/outbox.ts';
import { eventually, invoice, outcomeOf, PAY, scriptedBank } from '../mcp/support.js';
import { project, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

const newSecret = () => `whsec_${randomBytes(32).toString('base64')}`;
const LARGE = { name: 'large', when: 'money.amount > 100', effect: 'approval_required' };
const large = (number, fields) => invoice(number, { amount: '500.00', ...fields });

/** Verifies each request as a user's receiver would. `answer` gives a status, or a status with headers, or nothing. */
async function receiver(answer = () => 204) {
  const hook = { secret: newSecret(), attempts: [], answer, delivered: () => hook.attempts.filter(({ isOk }) => isOk) };
  const server = createServer(async (request, response) => {
    const { headers, url } = request;
    const body = await text(request);
    const event = new Webhook(hook.secret).verify(body, headers);
    const [status, more] = [hook.answer(event)].flat();
    hook.attempts.push({ id: headers['webhook-id'], url, headers, body, ...event, isOk: status === 204 });
    if (status) response.writeHead(status, more).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  hook.config = { url: `http://127.0.0.1:${server.address().port}/t0ken`, secret: hook.secret };
  return hook;
}

const configOf = (webhook, fields) => ({
  webhook,
  policy: { default: 'allow', rules: [LARGE] },
  services: { bank: { tools: { pay: { ...PAY, secret: ['memo'] } } } },
  ...fields,
});

async function payer(site, options) {
  const procura = await site.open(options);
  if ((await procura.grants.list()).length === 0) await procura.grants.issue(rootGrant());
  const pay = procura.guard('bank/pay', ({ fails }) => (fails ? Promise.reject(new Error('down')) : 'paid'));
  return { procura, pay: (args) => pay(args, { grant: 'root' }) };
}

function warnings() {
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  return () => write.mock.calls.join('');
}

test('an approval and a hold are announced, signed and without arguments, to a receiver that fails at first', async () => {
  const said = warnings();
  const failures = [500, [307, { location: '/elsewhere' }]];
  const hook = await receiver(() => failures.shift() ?? 204);
  const older = newSecret();
  const { pay } = await payer(project({ 'procura.yaml': configOf({ ...hook.config, secret: [older, hook.secret] }) }));

  expect(await pay(invoice('plain', { note: { state: 'unknown', type: 'approval.requested' } }))).toMatchObject({
    status: 'done',
  });
  const asked = await pay(large('i-1', { memo: 'hunter2' }));
  await pay(large('i-1', { memo: 'hunter2' }));
  const lost = await pay(invoice('i-2', { memo: 'hunter2', fails: true }));
  await eventually(() => expect(hook.delivered()).toHaveLength(2));

  const common = {
    tenant: 'default',
    tool: 'bank/pay',
    principal: 'human:owner',
    actor: 'agent:worker',
    grant: 'root',
    resources: ['mcp://bank/suppliers/s-1'],
  };
  const delivered = (type) => hook.delivered().find((each) => each.type === type);
  expect(delivered('approval.requested').data).toEqual({
    ...common,
    approvalId: asked.approvalId,
    url: asked.approvalUrl,
    decisionId: asked.decisionId,
    money: [{ amount: '500.00', currency: 'EUR' }],
    rules: ['large'],
    expiresAt: expect.any(String),
  });
  expect(delivered('hold.created').data).toEqual({
    ...common,
    holdId: lost.decisionId,
    url: 'http://localhost:7411/console/holds',
    decisionId: lost.decisionId,
    money: [{ amount: '10.00', currency: 'EUR' }],
    cause: 'error_reply',
  });
  expect(hook.attempts).toHaveLength(4);
  for (const { id, type, body, url, headers } of hook.attempts) {
    expect({ id, body, url }).toEqual({ id: delivered(type).id, body: delivered(type).body, url: '/t0ken' });
    expect(new Webhook(older).verify(body, headers).type).toBe(type);
  }
  expect(said()).toContain('will try again: its receiver answered 500');
  expect(said()).not.toContain('t0ken');
});

test('processes that share a store send each event once, and closing sends the last', async () => {
  const hook = await receiver();
  const site = project({ 'procura.yaml': configOf(hook.config) });
  const replicas = [await payer(site), await payer(site), await payer(site)];
  const asked = await Promise.all(Array.from({ length: 30 }, (_, at) => replicas[at % 3].pay(large(`i-${at}`))));
  await eventually(() => expect(hook.attempts.length).toBeGreaterThanOrEqual(30));
  asked.push(await replicas[0].pay(large('last')));
  await Promise.all(replicas.map(({ procura }) => procura.close()));
  await (await payer(site)).procura.close();
  expect(hook.attempts.map(({ data }) => data.approvalId).sort()).toEqual(
    asked.map(({ approvalId }) => approvalId).sort(),
  );
  expect(new Set(hook.attempts.map(({ id }) => id)).size).toBe(31);
});

test('a gateway that is killed while it sends loses nothing, and the hold that its death leaves is announced', async () => {
  const hook = await receiver(() => undefined);
  const bank = await scriptedBank({ rules: [LARGE] });
  await bank.procura.close();
  bank.write('procura.yaml', { ...parse(readFileSync(bank.path('procura.yaml'), 'utf8')), webhook: hook.config });
  const first = await bank.connect();
  const { approvalId } = outcomeOf(await first.call('pay', large('i-1')));
  first.send({
    id: 'hangs',
    method: 'tools/call',
    params: { name: 'pay', arguments: invoice('i-2', { mode: 'hang' }) },
  });
  await eventually(() => expect([hook.attempts.length, bank.calls().length]).toEqual([1, 1]));
  first.child.kill('SIGKILL');
  await first.exited;

  hook.answer = () => 204;
  await bank.connect();
  await eventually(() => expect(hook.delivered()).toHaveLength(2));
  expect(hook.delivered().sort((a, b) => a.type.localeCompare(b.type))).toMatchObject([
    { id: hook.attempts[0].id, data: { approvalId } },
    { type: 'hold.created', data: { cause: 'crash' } },
  ]);
});

test('a hold whose cause changes is announced once', async () => {
  const hook = await receiver();
  const site = project({ 'procura.yaml': configOf(hook.config) });
  const { procura, pay } = await payer(site);
  const caller = new AbortController();
  let fail;
  const hangs = procura.guard(
    'bank/pay',
    () =>
      new Promise((_, reject) => {
        fail = reject;
        caller.abort();
      }),
  );
  await hangs(invoice('i-1'), { grant: 'root', signal: caller.signal });
  await eventually(() => expect(hook.attempts).toHaveLength(1));
  fail(new Error('late'));
  await eventually(async () => expect(await procura.holds.list()).toMatchObject([{ cause: 'error_reply' }]));
  await pay(large('i-2'));
  await procura.close();
  expect(hook.attempts.map(({ type }) => type)).toEqual(['hold.created', 'approval.requested']);
});

test("a server sends each tenant's events to its own webhook, even those left from before it started", async () => {
  warnings();
  const [shared, own] = [await receiver(() => 500), await receiver(() => 500)];
  const site = project({
    'procura.yaml': configOf(shared.config, { tenants: 'tenants/*.yaml' }),
    'tenants/acme.yaml': { webhook: own.config },
    'tenants/globex.yaml': '',
  });
  for (const tenant of ['acme', 'globex']) {
    const { procura, pay } = await payer(site, { tenant });
    await pay(large('i-1'));
    await procura.close();
  }
  shared.answer = own.answer = () => 204;
  await serve(site);
  const tenantsOf = (hook) => hook.delivered().map(({ data }) => data.tenant);
  await eventually(() => expect([tenantsOf(shared), tenantsOf(own)]).toEqual([['globex'], ['acme']]));
  expect(own.delivered()[0].data.url).toMatch(/\?tenant=acme$/);
});

test('a new webhook hears of what is open, and of nothing that was answered', async () => {
  const hook = await receiver();
  const site = project({ 'procura.yaml': configOf(undefined) });
  const { procura, pay } = await payer(site);
  const [open, answered] = [await pay(large('i-1')), await pay(large('i-2'))];
  await procura.approvals.reject(answered.approvalId);
  site.write('procura.yaml', configOf(hook.config));
  await (await site.open()).close();
  expect(hook.attempts.map(({ data }) => data.approvalId)).toEqual([open.approvalId]);
});

test('an outbox that release 0.1 left is sent, and goes on from its cursor', async () => {
  const hook = await receiver();
  const site = project({ 'procura.yaml': configOf(undefined) });
  const { pay } = await payer(site);
  const [, left] = [await pay(large('sent')), await pay(large('left'))];
  const { tenant } = await credentials(site);
  const notices = [{ kind: 'approval', id: left.approvalId, sinceMs: Date.now(), failures: 2, nextAtMs: 0 }];
  await tenant.commit({
    reads: [],
    apply: (books) => books.put('marks', { id: 'webhook', v: 1, seq: books.nextSeq, notices }),
  });
  const unread = await pay(large('unread'));
  site.write('procura.yaml', configOf(hook.config));
  await (await site.open()).close();
  expect(hook.attempts.map(({ data }) => data.approvalId).sort()).toEqual([left.approvalId, unread.approvalId].sort());
});

test('Retry-After holds back every event, however many, and 410 turns the webhook off', async () => {
  const said = warnings();
  const hook = await receiver(() => [429, { 'retry-after': '3600' }]);
  const site = project({ 'procura.yaml': configOf(hook.config) });
  const { procura, pay } = await payer(site);
  await pay(large('first'));
  const { tenant } = await credentials(site);
  await eventually(async () => expect(await tenant.row('marks', 'webhook')).toHaveProperty('pausedUntilMs'));
  const replica = await payer(site);
  const numbers = Array.from({ length: MAX_NOTICES + 5 }, (_, at) => `i-${at}`);
  while (numbers.length > 0) await Promise.all(numbers.splice(0, 50).map((number) => replica.pay(large(number))));
  await Promise.all([procura.close(), replica.procura.close()]);
  expect(hook.attempts).toHaveLength(1);
  const { notices, seq } = await tenant.row('marks', 'webhook');
  expect(notices).toHaveLength(MAX_NOTICES);
  const { lines } = await tenant.store.page('default', seq, seq + 100);
  expect(lines.filter((line) => JSON.parse(line).type === 'approval.requested')).toHaveLength(6);

  const gone = await receiver(() => 410);
  const other = await payer(project({ 'procura.yaml': configOf(gone.config) }));
  await other.pay(large('i-1'));
  await eventually(() => expect(said()).toContain('is off until a restart'));
  await other.pay(large('i-2'));
  await other.procura.close();
  expect(gone.attempts).toHaveLength(1);
});

test('a bad secret is named without being shown, and a missing one stops no call', async () => {
  const { url } = (await receiver()).config;
  for (const secret of ['hunter2', 'whsec_c2hvcnQ=', ['hunter2']]) {
    const load = () => loadConfig(configOf({ url, secret }));
    expect(load).toThrow(/webhook\.secret.*24 to 64/);
    expect(load).not.toThrow(/hunter2|c2hvcnQ/);
  }
  const said = warnings();
  const { procura, pay } = await payer(project({ 'procura.yaml': configOf({ url, secret: '${NO_SUCH_SECRET}' }) }));
  expect(await pay(invoice('i-1'))).toMatchObject({ status: 'done' });
  await procura.close();
  expect(said()).toMatch(/sends no webhook for default: .*NO_SUCH_SECRET/);
});
