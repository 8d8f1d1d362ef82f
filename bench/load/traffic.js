import { randomUUID } from 'node:crypto';
import { createHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'undici';
import { payments, statusFor } from '../support/workload.js';
import { FATES, MAX_CALLS, printOf } from './books.js';

/** A call that finds this many in use is not sent, and is reported as such. */
const MAX_CONNECTIONS = 8192;
const GIVE_UP_MS = 60_000;

/** undici's lowest interface, because the caller shares the machine with what it measures. */
export function sendPayment(client, token, { supplier, ...body }) {
  const request = {
    method: 'POST',
    path: `/api/bank/suppliers/${supplier}/payments`,
    headers: {
      authorization: `Bearer ${token}`,
      'content-type': 'application/json',
      'idempotency-key': randomUUID(),
    },
    body: JSON.stringify(body),
  };
  return new Promise((resolve, reject) => {
    const answer = { text: '' };
    client.dispatch(request, {
      onRequestStart() {},
      onResponseStart: (_, statusCode, headers) => Object.assign(answer, { statusCode, headers }),
      onResponseData(_, chunk) {
        answer.text += chunk;
      },
      onResponseEnd: () => resolve(answer),
      onResponseError: (_, error) => reject(error),
    });
  });
}

/** Sends the workload's payments to the HTTP gateway, and keeps what each was told. */
export class Traffic {
  told = { calls: 0, fates: new Uint8Array(MAX_CALLS), prints: new Uint32Array(MAX_CALLS) };
  #next = payments();
  #clients = [];
  #idle = [];
  #url;
  #token;

  constructor(url, token) {
    this.#url = url;
    this.#token = token;
  }

  /** An open loop: calls start on schedule whatever became of earlier ones, and are timed from when they were due. */
  async offer(rate, seconds) {
    const answers = new Map();
    const decided = createHistogram();
    const total = Math.round(rate * seconds);
    const startMs = performance.now();
    let [sent, ended, decidedInTime, behindMs] = [0, 0, 0, 0];
    const start = async (dueMs) => {
      behindMs = Math.max(behindMs, performance.now() - dueMs);
      const { label, isDecided } = await this.#call();
      const nowMs = performance.now();
      const us = Math.max(1, Math.round((nowMs - dueMs) * 1000));
      if (!answers.has(label)) answers.set(label, createHistogram());
      answers.get(label).record(us);
      if (isDecided) decided.record(us);
      if (isDecided && nowMs - startMs <= seconds * 1000) decidedInTime++;
      ended++;
    };
    for (; ended < total; await sleep(1)) {
      const due = Math.min(total, Math.floor(((performance.now() - startMs) * rate) / 1000));
      while (sent < due) void start(startMs + (++sent * 1000) / rate);
    }
    const rowOf = (name, times) => ({
      name,
      count: times.count,
      p50Us: times.percentile(50),
      p99Us: times.percentile(99),
      worstUs: times.max,
    });
    return {
      offered: total,
      decided: { ...rowOf('All that were decided', decided), perSecond: decidedInTime / seconds },
      answers: [...answers.keys()].sort().map((label) => rowOf(label, answers.get(label))),
      behindMs,
    };
  }

  async #call() {
    const client = this.#idle.pop() ?? this.#connect();
    if (!client) return { label: 'Not sent: every connection was waiting' };
    const serial = this.told.calls++;
    const payment = this.#next();
    this.told.fates[serial] = FATES.other;
    try {
      const { statusCode, headers, text } = await sendPayment(client, this.#token, payment.args);
      const { outcome = headers['procura-outcome'], reasonCodes = [] } = statusCode === 200 ? {} : JSON.parse(text);
      const { 'procura-decision-id': decisionId, 'retry-after': retryAfter } = headers;
      const isDecided = outcome === statusFor(payment) && (outcome !== 'done' || text === payment.args.invoice);
      if (isDecided) {
        this.told.fates[serial] = FATES[payment.effect];
        this.told.prints[serial] = printOf(decisionId);
      } else if (!decisionId && retryAfter && reasonCodes.length > 0) this.told.fates[serial] = FATES.shed;
      const words = [statusCode, outcome, ...reasonCodes, retryAfter && `(Retry-After: ${retryAfter})`];
      return { label: words.filter(Boolean).join(' '), isDecided };
    } catch (error) {
      return { label: `No answer: ${error.code ?? error.message}` };
    } finally {
      this.#idle.push(client);
    }
  }

  #connect() {
    if (this.#clients.length === MAX_CONNECTIONS) return undefined;
    this.#clients.push(new Client(this.#url, { headersTimeout: GIVE_UP_MS, connectTimeout: GIVE_UP_MS }));
    return this.#clients.at(-1);
  }

  get connections() {
    return this.#clients.length;
  }

  /** The next calls open new connections, so that no phase inherits another's. */
  async hangUp() {
    this.#idle = [];
    await Promise.all(this.#clients.splice(0).map((client) => client.destroy()));
  }
}
