import { execFile } from 'node:child_process';
import { expect, test } from 'vitest';
import { ROOT } from '../support/project.js';

test('a short pass of the fuzzer finds nothing, and each target both accepts and refuses', async () => {
  const args = ['fuzz/run.js', '--inputs', '100', '--seed', '1', '--json'];
  const { stdout, stderr } = await new Promise((resolve) =>
    execFile(process.execPath, args, { cwd: ROOT }, (_, stdout, stderr) => resolve({ stdout, stderr })),
  );
  expect(stderr).toBe('');
  const results = stdout.trimEnd().split('\n').map(JSON.parse);
  expect(results.filter(({ finding }) => finding)).toEqual([]);
  expect(results).toHaveLength(41);
  for (const { name, inputs, accepted } of results) {
    expect(inputs, name).toBe(100);
    expect(accepted, name).toBeGreaterThan(0);
    expect(accepted, name).toBeLessThan(inputs);
  }
}, 300_000);
