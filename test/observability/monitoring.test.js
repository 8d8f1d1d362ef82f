import { expect, inject, onTestFinished, test } from 'vitest';
import { asking, payment, servedBank } from '../authzen/support.js';
import { eventually, gate, guarded, loopback, PAY } from '../support/guarded.js';
import { createDatabase, hasPostgres } from '../support/postgres.js';
import { project } from '../support/project.js';
import { startProxy } from '../support/proxy.js';
import { serve } from '../support/served.js';

const statusOf = async (url) => (await fetch(url)).status;
const scrape = async (url) => (await fetch(`${url}/metrics`)).text();

test('metrics count decisions and requests, and hold nothing of a tenant', async () => {
  const { url, ask } = await servedBank({
    config: { tenant: 'marker-tenant', explain: false },
    rules: [{ name: 'marker-rule', resources: ['mcp://bank/suppliers/s-2'], effect: 'deny' }],
  });
  await ask(payment({ invoice: 'marker-invoice' }));
  await ask(payment({}, 's-2'));
  await ask(payment({}, 's-2'));
  await ask({ ...payment(), action: { name: 'marker-tool' } });
  await fetch(`${url}/marker-path?marker-query`);

  const text = await scrape(url);
  expect(text.split('\n')).toEqual(
    expect.arrayContaining([
      'procura_decisions_total{kind="evaluation",status="allowed",code="none"} 1',
      'procura_decisions_total{kind="evaluation",status="denied",code="POLICY_DENIED"} 2',
      'procura_decisions_total{kind="evaluation",status="denied",code="TOOL_NOT_DECLARED"} 1',
      'procura_decisions_in_flight 0',
      'procura_step_duration_seconds_count{step="decide"} 3',
      'procura_http_requests_total{method="POST",route="/access/v1/evaluation",status="200"} 4',
      'procura_http_requests_total{method="GET",route="none",status="404"} 1',
    ]),
  );
  expect(text).not.toMatch(/marker|bank|worker|owner/);
  // Each server has figures of its own.
  expect(await scrape((await serve(project({ 'procura.yaml': {} }))).url)).not.toContain('POLICY_DENIED');
});

test('a server that drains is alive and measured, but not ready', async () => {
  const asked = gate();
  const registry = await loopback((response) => asked.wait().then(() => response.end('{}')));
  const { site } = await guarded({
    tools: { pay: { ...PAY, facts: { payee: { url: registry.url, timeout: '1m' } } } },
  });
  const { url, ask, close } = await asking(site);
  expect(await statusOf(`${url}/readyz`)).toBe(200);

  const answer = ask(payment());
  await asked.reached;
  const closed = close();
  expect([await statusOf(`${url}/healthz`), await statusOf(`${url}/readyz`)]).toEqual([200, 503]);
  expect(await scrape(url)).toContain('procura_decisions_in_flight 1');
  asked.open();
  expect((await answer).body.decision).toBe(true);
  await closed;
});

test.skipIf(!hasPostgres)('a server whose store hangs is alive, and ready again once it answers', async () => {
  const store = new URL(createDatabase(inject('cluster')));
  const proxy = await startProxy(Number(store.port));
  onTestFinished(() => proxy.close());
  store.port = proxy.port;
  const { url } = await serve(project({ 'procura.yaml': { store: store.href, limits: { store_timeout: '10m' } } }));
  await eventually(() => statusOf(`${url}/readyz`)).toBe(200);

  proxy.blackhole();
  const statuses = [await statusOf(`${url}/healthz`), await statusOf(`${url}/readyz`)];
  proxy.restore();
  expect(statuses).toEqual([200, 503]);
  await eventually(() => statusOf(`${url}/readyz`)).toBe(200);
});
