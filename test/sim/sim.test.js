import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { GUARDS } from '../../faults/guards.js';
import { ROOT } from '../support/project.js';

/** On a machine with other work to do, a run takes several times as long as it does alone. */
const SLOW_MS = 600_000;

/** Runs the command, and resolves to its reports, each with the exit status. */
function simulate(options) {
  const flags = Object.entries(options).flatMap(([name, value]) => [`--${name}`, ...[value].flat().map(String)]);
  return new Promise((resolve, reject) => {
    execFile(process.execPath, [join(ROOT, 'sim/run.js'), '--json', ...flags], (error, stdout, stderr) => {
      if (stderr || !stdout) return reject(error ?? new Error(stderr));
      const lines = stdout.trim().split('\n');
      resolve(lines.map((line) => ({ code: error?.code ?? 0, ...JSON.parse(line) })));
    });
  });
}

const failed = ({ violations }) => Object.fromEntries(Object.entries(violations).filter(([, { count }]) => count > 0));

test('every guarantee holds through each kind of fault', { timeout: SLOW_MS }, async () => {
  const [report] = await simulate({ calls: 16_000, faults: 240, jobs: 1 });
  expect(failed(report)).toEqual({});
  expect(report).toMatchObject({ shortfalls: [], passed: true, code: 0, figures: { faults: 240 } });
  expect(report.figures.calls).toBeGreaterThanOrEqual(16_000);
});

test('a seed gives one trace, however its worlds are spread, and a run that does too little fails', {
  timeout: SLOW_MS,
}, async () => {
  const size = { calls: 2002, faults: 10 };
  const [alone] = await simulate({ ...size, jobs: 1 });
  const [spread] = await simulate({ ...size, jobs: 2 });
  expect(spread.digest).toBe(alone.digest);
  expect(failed(alone)).toEqual({});
  expect(alone).toMatchObject({ passed: false, code: 1, figures: { worlds: 5 } });
  expect(alone.shortfalls).toEqual(expect.arrayContaining([expect.stringMatching(/^faults of the kind/)]));
});

describe('without a guard', () => {
  const names = Object.keys(GUARDS);
  let reports;

  beforeAll(async () => {
    reports = await simulate({ remove: names });
  }, SLOW_MS);

  test.for(names)('a check fails: %s', (name) => {
    const { caughtBy, foundBy = caughtBy } = GUARDS[name];
    const report = reports.find(({ removed }) => removed === name);
    expect([foundBy].flat().filter((check) => check in failed(report))).not.toEqual([]);
    expect(report).toMatchObject({ passed: false, code: 1 });
  });

  test('the seed of a failure replays it exactly, in a new process', { timeout: SLOW_MS }, async () => {
    const found = reports.find(({ removed }) => removed === 'state-not-revision');
    const { digest, ...world } = found.failures.at(-1);
    const [again] = await simulate({ ...world, remove: found.removed });
    expect(again.digest).toBe(digest);
    expect(again.violations.revocation).toEqual(found.violations.revocation);
    expect(new Set(reports.map((report) => report.digest)).size).toBeGreaterThan(names.length / 2);
  });
});
