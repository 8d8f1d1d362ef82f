/** Metrics for Prometheus, and spans through the OpenTelemetry API alone: until the operator loads an SDK, none is recorded. */

import { context, propagation, SpanStatusCode, trace } from '@opentelemetry/api';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Step } from '../core/steps.ts';
import type { Serve } from '../deployment/config/serve.ts';
import type { Dependency, FinalStatus, Stopwatch, Watched } from '../engine/stopwatch.ts';
import { getOrInsert } from '../util/cache.ts';
import { isSameSecret } from '../util/crypto.ts';
import { expand } from '../util/env.ts';
import { codesOf, type ReasonCode, refusal } from '../util/errors.ts';
import { VERSION } from '../util/package.ts';
import { SECOND_MS } from '../util/time.ts';
import type { Site } from './site.ts';

const BUCKETS_SECONDS = [0.000025, 0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60];

const TOKEN_FORM = /^[\w.~+/-]{16,}=*$/;

const NO_CREDENTIAL = '# The figures of calls need a credential: send serve.metrics_token as a Bearer token.\n';

/** A refusal is Procura doing its work, and no error. */
const FAULTS: readonly FinalStatus[] = ['failed', 'unavailable', 'outcome_unknown'];

const named = (registry: Registry, name: string, help: string) => ({
  name: `procura_${name}`,
  help,
  registers: [registry],
});

const decisionsIn = (registry: Registry) =>
  new Counter({
    ...named(registry, 'decisions_total', 'Calls and evaluations, by how they ended and the first reason code.'),
    labelNames: ['kind', 'status', 'code'],
  });

type Decisions = ReturnType<typeof decisionsIn>;

/** Each label takes its values from a closed list in the source, so that no caller can add a series. */
class Metrics {
  /** Everything, summed over the tenants. */
  readonly registry = new Registry();
  /** What says nothing of any call, and so needs no credential. */
  readonly open = new Registry();
  readonly decisions = decisionsIn(this.registry);
  readonly underWay = new Gauge(
    named(this.registry, 'decisions_in_flight', 'Calls and evaluations that are under way.'),
  );
  readonly steps = this.#histogram('step', 'The time that a call spent in each step.', 'step');
  readonly dependencies = this.#histogram('dependency', 'The time of each wait for a dependency.', 'dependency');
  readonly requests = new Counter({
    ...named(this.registry, 'http_requests_total', 'HTTP requests that were answered.'),
    labelNames: ['method', 'route', 'status'],
  });
  readonly responses = this.#histogram('http_request', 'The time until the end of each HTTP answer.', 'route');
  readonly #tenants = new Map<string, { registry: Registry; decisions: Decisions }>();

  /** What is counted for one tenant apart. Times are not: they would take kilobytes for each. */
  of(tenant: string) {
    return getOrInsert(this.#tenants, tenant, () => {
      const registry = new Registry();
      return { registry, decisions: decisionsIn(registry) };
    });
  }

  watchBundles(leftMs: () => number): void {
    const help = 'The time until the first policy bundle in use expires.';
    const gauge = new Gauge({
      ...named(this.registry, 'policy_bundle_expires_in_seconds', help),
      collect() {
        this.set(leftMs() / SECOND_MS);
      },
    });
    this.open.registerMetric(gauge);
  }

  #histogram<Label extends string>(name: string, help: string, label: Label): Histogram<Label> {
    const common = named(this.registry, `${name}_duration_seconds`, help);
    return new Histogram({ ...common, labelNames: [label], buckets: BUCKETS_SECONDS });
  }
}

/** Serves `/metrics`, and has each call of each tenant measured and traced. */
export function addMonitoring(app: FastifyInstance, site: Site): void {
  const metrics = new Metrics();
  site.tenants.onOpen = (engine) => {
    const { decisions } = metrics.of(engine.config.tenant);
    engine.startStopwatch = (watched) => stopwatch(metrics, decisions, watched);
  };
  if (site.tenants.shared.bundleKeys)
    metrics.watchBundles(() => site.tenants.soonestExpiryMs - site.deployment.store.nowMs());
  continueTraces(app);

  app.addHook('onResponse', ({ method, routeOptions }, reply, done) => {
    // The HTTP gateway takes each path that no other route has, and answers 404 if the path is not its own either.
    const isUnrouted = routeOptions.url === '/*' && reply.statusCode === 404 && !reply.hasHeader('procura-outcome');
    const route = (!isUnrouted && routeOptions.url) || 'none';
    metrics.requests.inc({ method, route, status: reply.statusCode });
    metrics.responses.observe({ route }, reply.elapsedTime / SECOND_MS);
    done();
  });

  const isScraper = scraperCheck(site.config.serve);

  /** On a quiet server, any count of calls would tell an agent how its own ended, and a tenant of another's. */
  async function textFor(request: FastifyRequest): Promise<string> {
    const { authorization } = request.headers;
    if (authorization === undefined) {
      site.anonymous(request);
      return NO_CREDENTIAL + (await metrics.open.metrics());
    }
    if (isScraper(authorization)) return metrics.registry.metrics();
    const { engine } = await site.operator(request, ['operator', 'auditor']);
    return metrics.of(engine.config.tenant).registry.metrics();
  }

  app.get('/metrics', { config: { whileDraining: true } }, async (request, reply) => {
    const text = await textFor(request);
    return reply.type(metrics.registry.contentType).send(text);
  });
}

/** The token is in the configuration and not in the store, so that scrapes go on while the store is down. */
function scraperCheck({ metrics_token }: Serve): (authorization: string) => boolean {
  if (metrics_token === undefined) return () => false;
  const token = expand(metrics_token);
  if (!TOKEN_FORM.test(token)) {
    throw refusal(
      'CONFIGURATION_INVALID',
      'serve.metrics_token must be at least 16 letters, digits or characters of base64. Make one with: openssl rand -hex 32',
    );
  }
  return (authorization) => isSameSecret(authorization.replace(/^bearer +/i, ''), token);
}

function stopwatch(metrics: Metrics, ofTenant: Decisions, watched: Watched): Stopwatch {
  const trace = traceCall(watched);
  const spentMs = new Map<Step, number>();
  let lastMs = performance.now();
  let codes: readonly ReasonCode[] = [];
  metrics.underWay.inc();

  const lap: Stopwatch = (step) => {
    const nowMs = performance.now();
    spentMs.set(step, (spentMs.get(step) ?? 0) + nowMs - lastMs);
    trace?.step(step, lastMs, nowMs);
    lastMs = nowMs;
  };
  lap.wait = (dependency, work) => {
    const startMs = performance.now();
    return (trace ? trace.wait(dependency, work) : work()).finally(() =>
      metrics.dependencies.observe({ dependency }, (performance.now() - startMs) / SECOND_MS),
    );
  };
  lap.refused = (reasons) => {
    codes = codesOf(reasons);
  };
  lap.stop = (status) => {
    metrics.underWay.dec();
    const labels = { kind: watched.kind, status, code: codes[0] ?? 'none' };
    metrics.decisions.inc(labels);
    ofTenant.inc(labels);
    for (const [step, ms] of spentMs) metrics.steps.observe({ step }, ms / SECOND_MS);
    trace?.end(status, codes);
  };
  return lap;
}

/** Runs each route in the trace that its request names. Baggage is left behind, or an agent could send it upstream. */
function continueTraces(app: FastifyInstance): void {
  app.addHook('preHandler', ({ headers: { traceparent, tracestate } }, _, done) => {
    const bare = propagation.deleteBaggage(context.active());
    // An instrumented HTTP server has continued the trace already, with a span of its own.
    const isContinued = traceparent === undefined || trace.getActiveSpan() !== undefined;
    context.with(isContinued ? bare : propagation.extract(bare, { traceparent, tracestate }), done);
  });
}

/**
 * The span of one call, and its children, or undefined if nothing records them.
 * No error's text goes into one, because it could quote an argument.
 */
function traceCall({ kind, decisionId, tool }: Watched) {
  const tracer = trace.getTracer('procura', VERSION);
  const attributes = { 'procura.decision_id': decisionId, ...(tool && { 'procura.tool': tool }) };
  const startTime = Date.now();
  const whole = tracer.startSpan(`procura.${kind}`, { attributes, startTime });
  if (!whole.isRecording()) return undefined;
  const within = trace.setSpan(context.active(), whole);
  // Turns a reading of the monotonic clock into a time of day. The two drift apart over a process's life.
  const epochMs = startTime - performance.now();
  const child = (name: string, startMs: number) => tracer.startSpan(name, { startTime: epochMs + startMs }, within);

  return {
    step: (step: Step, startMs: number, endMs: number) => child(`procura.step.${step}`, startMs).end(epochMs + endMs),

    /** The span is active during `work`, so an instrumented client continues the trace from it. */
    async wait<T>(dependency: Dependency, work: () => Promise<T>): Promise<T> {
      const span = child(`procura.dependency.${dependency}`, performance.now());
      try {
        return await context.with(trace.setSpan(within, span), work);
      } catch (error) {
        span.setStatus({ code: SpanStatusCode.ERROR });
        throw error;
      } finally {
        span.end(epochMs + performance.now());
      }
    },

    end(status: FinalStatus, codes: readonly ReasonCode[]): void {
      whole.setAttributes({ 'procura.status': status, 'procura.reason_codes': [...codes] });
      if (FAULTS.includes(status)) whole.setStatus({ code: SpanStatusCode.ERROR });
      whole.end(epochMs + performance.now());
    },
  };
}
