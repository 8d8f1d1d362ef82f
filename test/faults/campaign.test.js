import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { GUARDS, moduleWithout } from '../../faults/guards.js';
import { hasPostgres } from '../support/postgres.js';
import { ROOT } from '../support/project.js';

/** On a machine with other work to do, a campaign takes several times as long as it does alone. */
const SLOW = { timeout: 300_000 };

/** Runs the command on one store, and resolves to its exit status and report. */
function campaign(options, signal) {
  const flags = Object.entries(options).flatMap(([name, value]) => [`--${name}`, String(value)]);
  return new Promise((resolve, reject) => {
    execFile(process.execPath, [join(ROOT, 'faults/run.js'), '--json', ...flags], { signal }, (error, stdout) =>
      stdout ? resolve({ code: error?.code ?? 0, ...JSON.parse(stdout) }) : reject(error),
    );
  });
}

const failures = ({ violations }) => Object.entries(violations).filter(([, { count }]) => count > 0);

test.for([
  ['sqlite', 4],
  ['postgres', 8],
])('every guarantee holds on %s through each kind of fault', SLOW, async ([store, faults], { skip, signal }) => {
  skip(store === 'postgres' && !hasPostgres);
  const report = await campaign({ store, calls: 2000, faults }, signal);
  expect(failures(report)).toEqual([]);
  expect(report).toMatchObject({ shortfalls: [], passed: true, code: 0 });
  expect(report.figures.calls).toBeGreaterThanOrEqual(2000);
  expect(Object.values(report.faults)).toEqual(Array(faults).fill(1));
});

test('a campaign that does too little fails, though no check does', SLOW, async ({ signal }) => {
  const report = await campaign({ store: 'sqlite', calls: 1, faults: 0 }, signal);
  expect(failures(report)).toEqual([]);
  expect(report).toMatchObject({ passed: false, code: 1 });
  expect(report.shortfalls).toEqual(expect.arrayContaining(['refusals for a budget', 'faults of the kind kill']));
});

/** One for each check that a guard is caught by. */
const removable = [
  'ancestor-budgets',
  'business-key',
  'revocation-at-dispatch',
  'approval-once',
  'dispatch-evidence',
  'unknown-stays-held',
];

test.for(removable)('the checker catches the removal of the guard %s', SLOW, async (remove, { signal }) => {
  const { violations } = await campaign({ store: 'sqlite', calls: 1000, faults: 0, remove }, signal);
  expect(violations[GUARDS[remove].caughtBy].count).toBeGreaterThan(0);
  expect(violations.survival.count).toBe(0);
});

test('each guard is found in the build, and one that is not is an error', () => {
  for (const guard of Object.values(GUARDS)) expect(moduleWithout(guard).source).not.toContain(guard.text);
  expect(() => moduleWithout({ ...GUARDS.nonce, text: 'no such code' })).toThrow('has it 0 times');
});
