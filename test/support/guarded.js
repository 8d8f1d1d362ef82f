import { createServer } from 'node:http';
import { expect, onTestFinished, vi } from 'vitest';
import { quickProject, records, rootGrant } from './project.js';

/** A payment with no business key. */
export const TRANSFER = {
  verbs: ['transact'],
  resources: ['mcp://bank/suppliers/{supplier}'],
  money: { amount: 'amount', currency: 'currency' },
};

export const PAY = { ...TRANSFER, once: ['supplier', 'invoice'] };

export const PAY_BATCH = {
  verbs: ['transact'],
  each: 'payments',
  resources: ['mcp://bank/suppliers/{payee.id}'],
  money: { amount: 'cents', unit: 'minor', currency: { const: 'EUR' } },
  once: { key: ['payee.id', 'invoice'], scope: 'bank/pay' },
};

export const ASK = { name: 'ask', tools: ['bank/pay'], effect: 'approval_required' };
export const DELEGABLE = { delegation: { redelegation: true, max_depth: 3 } };

export const budget = (amount, per) => ({ budgets: [{ amount, currency: 'EUR', per }] });

/** A project with the service `bank`, opened, and the grant `root` issued unless `grant` is null. */
export async function guarded({ tools, rules = [], fallback = 'allow', config, files, grant = {}, host } = {}) {
  const site = quickProject({
    'procura.yaml': {
      policy: 'policy.yaml',
      explain: true,
      services: { bank: { tools: { pay: PAY, pay_batch: PAY_BATCH, look: { verbs: ['read'] }, ...tools } } },
      ...config,
    },
    'policy.yaml': { default: fallback, rules },
    ...files,
  });
  const effects = [];
  let invoices = 0;

  /** Opens the project once more, as another worker would. All workers share `effects`, the calls that the tools got. */
  async function worker(options = host) {
    const procura = await site.open(options);
    const call = (tool, args, options, act) =>
      procura.guard(`bank/${tool}`, (given, dispatch) => {
        effects.push(given);
        return act?.(given, dispatch);
      })(args, { grant: 'root', ...options });
    const pay = (args, options, act) =>
      call(
        'pay',
        { supplier: 's-1', invoice: `n-${++invoices}`, amount: '10.00', currency: 'EUR', ...args },
        options,
        act,
      );
    return { procura, call, pay };
  }

  const first = await worker();
  if (grant) await first.procura.grants.issue(rootGrant(typeof grant === 'function' ? grant(site) : grant));
  return { ...first, site, effects, worker };
}

/** The reason codes of a refused call, or else its status. */
export async function ending(outcome) {
  const { reasonCodes, status } = await outcome;
  return reasonCodes?.join() ?? status;
}

export const endings = (outcomes) => Promise.all(outcomes.map(ending));

/** The error of an administrative change that must be refused. */
export const refusalOf = (change) =>
  change.then(
    () => expect.unreachable('it was not refused'),
    (error) => error,
  );

export const codeOf = async (change) => (await refusalOf(change)).reasonCodes.join();

export const eventually = (read) => expect.poll(read, { timeout: 20_000, interval: 25 });

export const moneyOf = async (procura, grant = 'root') => (await procura.grants.usage(grant)).at(-1).budgets[0];

export const statesOf = async (procura, id) =>
  (await records(procura))
    .filter(({ type, decisionId }) => type === 'transition' && decisionId === id)
    .map(({ state }) => state);

/** Stops whoever calls `wait` until the test calls `open` or `fail`. */
export function gate() {
  const self = {};
  const opened = new Promise((open, fail) => Object.assign(self, { open, fail }));
  self.reached = new Promise((reach) => {
    self.wait = () => {
      reach();
      return opened;
    };
  });
  return self;
}

/** Collects what Procura writes for the operator, and keeps it out of the test's output. */
export function captureStderr() {
  const spy = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([text]) => text).join('');
}

/** An HTTP server on loopback, for the length of the test. */
export async function loopback(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    answer(response, request);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, stop };
}
