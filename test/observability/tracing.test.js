import { execFile } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { context, propagation, SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import Fastify from 'fastify';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { findTool, loadShared } from '../../src/deployment/config/config.ts';
import { openDeployment } from '../../src/deployment/deployment.ts';
import { enforce } from '../../src/engine/pipeline.ts';
import { addMonitoring } from '../../src/server/monitoring.ts';
import { Site } from '../../src/server/site.ts';
import { bearer, payment } from '../authzen/support.js';
import { guarded, loopback, PAY } from '../support/guarded.js';
import { BIN, ROOT } from '../support/project.js';
import { credentials, serveProcess } from '../support/served.js';

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
afterAll(() => {
  for (const api of [trace, context, propagation]) api.disable();
  return provider.shutdown();
});

const [TRACE, PARENT] = ['a'.repeat(32), 'b'.repeat(16)];
const traceparent = `00-${TRACE}-${PARENT}-01`;
const STEPS = ['validate', 'identify', 'resolve', 'facts', 'decide', 'reserve', 'compare', 'dispatch', 'settle'];
const DEPENDENCIES = ['store', 'facts', 'decision_point', 'upstream'];

test('a call has a span and a time for each step and dependency, and no argument in either', async () => {
  const outside = await loopback((response) => response.end('{"decision":true}'));
  const pay = { ...PAY, facts: { supplier: { url: outside.url } } };
  const services = { bank: { decision_point: { url: outside.url }, tools: { pay } } };
  const { site: project } = await guarded({ config: { services, explain: false, serve: { metrics_token: TRACE } } });

  // The smallest way in that sends a call.
  const config = loadShared(project.path('procura.yaml'));
  const site = new Site(config, await openDeployment(config));
  onTestFinished(() => site.tenants.close().then(() => site.deployment.store.close()));
  const app = Fastify();
  addMonitoring(app, site);
  app.post('/pay', async ({ body: args }) => {
    const call = { action: 'bank/pay', tool: findTool(config, 'bank/pay'), args, options: { grant: 'root' } };
    return enforce(await site.tenants.engineOf('default'), call, async () => ({ ended: 'succeeded' }));
  });
  const send = async (invoice, headers) => {
    exporter.reset();
    const body = { supplier: 'marker-supplier', invoice, amount: '1', currency: 'EUR' };
    const { decisionId } = (await app.inject({ method: 'POST', url: '/pay', body, headers })).json();
    const children = [...exporter.getFinishedSpans()];
    expect(JSON.stringify(children.map(({ attributes, events }) => [attributes, events]))).not.toContain('marker');
    return { decisionId, call: children.pop(), children };
  };

  const { decisionId, call, children } = await send('marker-1', { traceparent });
  expect(call).toMatchObject({ name: 'procura.call', parentSpanContext: { traceId: TRACE, spanId: PARENT } });
  expect(call.attributes).toEqual({
    'procura.tool': 'bank/pay',
    'procura.decision_id': decisionId,
    'procura.status': 'done',
    'procura.reason_codes': [],
  });
  expect(new Set(children.map(({ name }) => name))).toEqual(
    new Set([...STEPS.map((step) => `procura.step.${step}`), ...DEPENDENCIES.map((on) => `procura.dependency.${on}`)]),
  );
  for (const child of children) expect(child.parentSpanContext.spanId).toBe(call.spanContext().spanId);

  const { body: text } = await app.inject({ url: '/metrics', headers: { authorization: `Bearer ${TRACE}` } });
  expect(text).toContain('procura_decisions_total{kind="call",status="done",code="none"} 1\n');
  for (const step of STEPS) expect(text).toContain(`procura_step_duration_seconds_count{step="${step}"} 1\n`);
  for (const on of DEPENDENCIES)
    expect(text).toContain(`procura_dependency_duration_seconds_count{dependency="${on}"}`);

  const repeat = (await send('marker-1')).call;
  expect(repeat.parentSpanContext).toBeUndefined();
  expect(repeat).toMatchObject({
    status: { code: SpanStatusCode.UNSET },
    attributes: { 'procura.status': 'duplicate', 'procura.reason_codes': ['DUPLICATE_REQUEST'] },
  });
  await outside.stop();
  expect((await send('marker-2')).call).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { 'procura.status': 'unavailable', 'procura.reason_codes': ['FACTS_UNAVAILABLE'] },
  });
});

test("the manual's way to load an SDK gets the spans of procura serve, even those that a caller marks as not sampled", async () => {
  const [, example] = /```js\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/guides/monitoring.md'), 'utf8'));
  const { site } = await guarded({
    files: {
      'tracing.mjs': example.replace('@opentelemetry/exporter-trace-otlp-http', './exporter.mjs'),
      'exporter.mjs': `import { appendFileSync } from 'node:fs';
        export class OTLPTraceExporter {
          export(spans, done) {
            for (const span of spans) appendFileSync('spans', span.name + ' ' + span.spanContext().traceId + '\\n');
            done({ code: 0 });
          }
          async shutdown() {}
        }`,
    },
  });
  symlinkSync(join(ROOT, 'node_modules'), site.path('node_modules'), 'junction');
  const key = await (await credentials(site)).operatorKey('app');
  const { url, child, exited } = await serveProcess(site, { NODE_OPTIONS: '--import ./tracing.mjs' });
  await fetch(`${url}/access/v1/evaluation`, {
    method: 'POST',
    headers: { ...bearer(key), 'content-type': 'application/json', traceparent: `00-${TRACE}-${PARENT}-00` },
    body: JSON.stringify(payment()),
  });
  child.kill('SIGTERM');
  await exited;
  expect(readFileSync(site.path('spans'), 'utf8')).toContain(`procura.evaluation ${TRACE}\n`);
});

test('the library and the stdio gateway load no package for monitoring', async () => {
  const server = join(ROOT, 'test/support/servers/modern.js');
  const { site } = await guarded({
    config: { services: { bank: { command: process.execPath, args: [server] } } },
    files: { 'loaded.cjs': "process.on('exit', () => console.error(Object.keys(require.cache).join('\\n')));" },
  });
  const library = `import('${pathToFileURL(join(ROOT, 'dist/index.js'))}').then((m) => m.open()).then((p) => p.close())`;
  for (const args of [
    ['--eval', library],
    [BIN, 'mcp', 'bank', '--grant', 'root'],
  ]) {
    const run = promisify(execFile)(process.execPath, ['--require', './loaded.cjs', ...args], { cwd: site.folder });
    run.child.stdin.end();
    const { stderr } = await run;
    expect(stderr).toContain('better-sqlite3');
    expect(stderr).not.toMatch(/prom-client|@opentelemetry/);
  }
});
