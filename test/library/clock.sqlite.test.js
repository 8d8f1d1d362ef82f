import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ASK, budget, ending, gate, guarded, PAY } from '../support/guarded.js';
import { inHours, records } from '../support/project.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const step = (ms) => vi.setSystemTime(Date.now() + ms);
const lasting = (fields) => ({ expires_at: inHours(24 * 30), ...fields });

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });
});
afterEach(() => vi.useRealTimers());

test('when the clock steps back, a fresh grant works and a used approval stays used', async () => {
  const { procura, call, effects } = await guarded({ rules: [{ ...ASK, tools: ['bank/look'] }] });
  step(-5000);
  await procura.approvals.approve((await call('look', {})).approvalId);
  expect(await ending(call('look', {}))).toBe('done');
  step(-5000);
  expect(await ending(call('look', {}))).toBe('APPROVAL_REQUIRED');
  expect(effects).toHaveLength(1);
});

test('an approval that was given and not used expires, and a clock that steps back does not revive it', async () => {
  const { procura, pay, effects } = await guarded({ rules: [ASK], grant: lasting() });
  const send = () => pay({ invoice: 'i-1' });
  const { approvalId } = await send();
  step(HOUR);
  await procura.approvals.approve(approvalId);
  step(71 * HOUR);
  expect(await ending(send())).toBe('APPROVAL_REQUIRED');
  step(-5000);
  expect(await ending(send())).toBe('APPROVAL_REQUIRED');
  expect(effects).toEqual([]);
});

test.each([
  [HOUR, 'done'],
  [9 * HOUR, 'GRANT_EXPIRED'],
])('a process that pauses for %i ms after deciding decides again', async (pauseMs, expected) => {
  const supplier = vi
    .fn(() => ({}))
    .mockImplementationOnce(() => {
      // This runs after the decision, and ahead of its commit.
      setImmediate(step, pauseMs);
      return {};
    });
  const { procura, pay, effects } = await guarded({
    tools: { pay: { ...PAY, facts: { supplier: { function: 'supplier' } } } },
    host: { facts: { supplier } },
  });
  expect(await ending(pay())).toBe(expected);
  expect(effects).toHaveLength(expected === 'done' ? 1 : 0);
  const decisions = (await records(procura)).filter(({ type }) => type === 'decision');
  expect(decisions).toMatchObject([{ decidedAt: new Date().toISOString() }]);
});

test('a rolling budget frees money as it ages, and no timer frees a hold', async () => {
  const { pay } = await guarded({ grant: lasting({ limits: budget('30.00', '7d') }) });
  await pay({}, {}, () => Promise.reject(new Error('no reply')));
  await pay();
  step(3 * DAY);
  await pay();
  step(4 * DAY - 1);
  expect(await ending(pay())).toBe('BUDGET_EXCEEDED');
  step(1);
  expect([await ending(pay()), await ending(pay())]).toEqual(['done', 'BUDGET_EXCEEDED']);
  step(20 * DAY);
  expect(await ending(pay({ amount: '20.01' }))).toBe('BUDGET_EXCEEDED');
});

test('a nonce is kept for seven days, and a business key for good', async () => {
  const { pay } = await guarded({ grant: lasting() });
  await pay({ invoice: 'i-1' }, { nonce: 'n' });
  step(7 * DAY - 1);
  expect(await ending(pay({}, { nonce: 'n' }))).toBe('REPLAY_DETECTED');
  step(1);
  expect(await ending(pay({ invoice: 'i-1' }, { nonce: 'n' }))).toBe('DUPLICATE_REQUEST');
});

test('a grant that must be renewed at an interval stops without it', async () => {
  const { procura, pay } = await guarded({ grant: { renewal: { required: true, interval: '1h' } } });
  step(HOUR);
  expect(await ending(pay())).toBe('GRANT_EXPIRED');
  await procura.grants.renew('root');
  expect(await ending(pay())).toBe('done');
});

test('progress restarts the timeout', async () => {
  const { call } = await guarded({ tools: { look: { verbs: ['read'], timeout: '1s' } } });
  await call('look', {});
  const tool = gate();
  const outcome = call('look', {}, {}, (_, dispatch) => {
    for (let beat = 0; beat < 5; beat++) {
      vi.advanceTimersByTime(900);
      dispatch.progress();
    }
    return tool.wait();
  });
  tool.open();
  expect(await ending(outcome)).toBe('done');
});
