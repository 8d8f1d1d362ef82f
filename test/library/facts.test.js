import { expect, onTestFinished, test, vi } from 'vitest';
import { captureStderr, ending, eventually, guarded, loopback, PAY, PAY_BATCH } from '../support/guarded.js';
import { records } from '../support/project.js';

const rules = [{ name: 'active', verbs: ['transact'], when: 'facts.supplier.status != "active"', effect: 'deny' }];
const active = (response) => response.end('{"status":"active","notes":"MARKER"}');

const withFact = (supplier, options) => guarded({ rules, tools: { pay: { ...PAY, facts: { supplier } } }, ...options });

async function overHttp(answer, more) {
  const service = await loopback(answer);
  return { service, ...(await withFact({ url: `${service.url}/suppliers/{supplier}`, fields: ['status'], ...more })) };
}

test('a fact is looked up for every call that has authority, with the argument as one segment', async () => {
  let status = 'active';
  const { service, pay, effects } = await overHttp((response) => response.end(JSON.stringify({ status })));
  expect(await ending(pay({ supplier: 'a/b?c#d' }))).toBe('done');
  status = 'frozen';
  expect(await ending(pay({ supplier: 'a/b?c#d' }))).toBe('POLICY_DENIED');
  expect(await ending(pay({}, { actor: 'agent:other' }))).toBe('ACTOR_MISMATCH');
  expect(service.requests.map(({ url }) => url)).toEqual(Array(2).fill('/suppliers/a%2Fb%3Fc%23d'));
  expect(effects).toHaveLength(1);
});

test.each([
  ['answers 500', (response) => response.writeHead(500).end('{"status":"active"}')],
  [
    'redirects',
    (response, { url }) =>
      url === '/moved' ? active(response) : response.writeHead(302, { location: '/moved' }).end(),
  ],
  ['sends no JSON', (response) => response.end('<html>')],
  ['repeats a key', (response) => response.end('{"status":"frozen","status":"active"}')],
  ['sends too much', (response) => response.end(JSON.stringify({ status: 'active', pad: 'x'.repeat(2 ** 20) }))],
  ['hangs up', (response) => response.destroy()],
  ['never answers', () => {}, { timeout: '50ms' }],
  ['never finishes', (response) => response.write('{'), { timeout: '50ms' }],
])('nothing runs when the facts service %s', async (_, answer, more) => {
  const { pay, effects } = await overHttp(answer, more);
  expect(await pay()).toMatchObject({ status: 'unavailable', reasonCodes: ['FACTS_UNAVAILABLE'] });
  expect(effects).toEqual([]);
});

test('nothing runs when a facts function throws, gives nothing or was never registered', async () => {
  const supplier = vi.fn().mockRejectedValueOnce(new Error('down'));
  const { pay, effects, worker } = await withFact({ function: 'supplier' }, { host: { facts: { supplier } } });
  for (const send of [pay, pay, (await worker({})).pay]) expect(await ending(send())).toBe('FACTS_UNAVAILABLE');
  expect(effects).toEqual([]);
});

test('max_age reuses an answer for the same subject alone', async () => {
  const { service, pay } = await overHttp(active, { max_age: '1h' });
  for (const supplier of ['s-1', 's-1', 's-2', 's-1']) expect(await ending(pay({ supplier }))).toBe('done');
  expect(service.requests.map(({ url }) => url)).toEqual(['/suppliers/s-1', '/suppliers/s-2']);
});

test('an answer older than max_age is asked for again', async () => {
  const supplier = vi.fn(() => ({ status: 'active' }));
  const { pay } = await withFact({ function: 'supplier', max_age: '50ms' }, { host: { facts: { supplier } } });
  const send = () => ending(pay({ invoice: 'i-1' }));
  expect(await send()).toBe('done');
  await eventually(() => send().then(() => supplier.mock.calls.length)).toBeGreaterThan(1);
});

test('each item of a batch is held against its own facts', async () => {
  const { call, effects } = await guarded({
    rules,
    tools: { pay_batch: { ...PAY_BATCH, facts: { supplier: { function: 'supplier' } } } },
    host: { facts: { supplier: ({ payee }) => ({ status: payee.id }) } },
  });
  const batch = (...ids) =>
    call('pay_batch', { payments: ids.map((id, invoice) => ({ payee: { id }, invoice, cents: 1 })) });
  expect(await ending(batch('active', 'frozen', 'active'))).toBe('POLICY_DENIED');
  expect(await ending(batch('active', 'active'))).toBe('done');
  expect(effects).toHaveLength(1);
});

test('no secret of a header, the environment, a URL, an argument or an error reaches evidence or a log', async () => {
  const stderr = captureStderr();
  vi.stubEnv('FACTS_TOKEN', 'MARKER');
  onTestFinished(() => vi.unstubAllEnvs());
  const service = await loopback(active);
  const supplier = {
    url: `${service.url}/{supplier}?key=\${FACTS_TOKEN}`,
    headers: { authorization: '${FACTS_TOKEN}' },
    fields: ['status'],
  };
  const schema = { properties: { card: { additionalProperties: false } } };
  const { procura, pay, call } = await guarded({
    rules,
    tools: {
      pay: { ...PAY, secret: ['memo', 'card'], schema, facts: { supplier } },
      fetch: { verbs: ['read'], resources: [{ url: 'url' }] },
    },
  });
  const outcomes = [
    await pay({ memo: 'MARKER' }),
    await pay({ memo: 'MARKER' }, {}, () => Promise.reject(new Error('MARKER'))),
    await pay({ card: { MARKER: 1 } }),
    await call('fetch', { url: 'https://user:MARKER@example.test/a?token=MARKER#MARKER' }),
    await service.stop().then(() => pay({ memo: 'MARKER' })),
  ];
  expect(outcomes.map(({ status }) => status)).toEqual(['done', 'outcome_unknown', 'invalid', 'denied', 'unavailable']);
  expect(service.requests[0]).toMatchObject({ url: '/s-1?key=MARKER', headers: { authorization: 'MARKER' } });
  const told = [outcomes.map(({ message }) => message), await records(procura), await procura.holds.list(), stderr()];
  expect(JSON.stringify(told)).not.toContain('MARKER');
});
