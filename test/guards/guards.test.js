import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { ROOT } from '../support/project.js';
import { GUARDS } from './guards.js';

vi.setConfig({ maxConcurrency: 2 });

const VITEST = join(ROOT, 'node_modules/vitest/vitest.mjs');

/** The results of the named test alone, run without the guard at `index`. */
async function runWithout(index, name) {
  const args = [VITEST, 'run', '--config=test/guards/without-guard.config.js', '--reporter=json', '-t', `^${name}$`];
  const options = { cwd: ROOT, env: { ...process.env, PROCURA_GUARD: String(index) } };
  const { stdout, stderr } = await new Promise((resolve) =>
    execFile(process.execPath, args, options, (_, stdout, stderr) => resolve({ stdout, stderr })),
  );
  expect(stdout, stderr).toMatch(/^\{/);
  return JSON.parse(stdout).testResults.flatMap((file) => file.assertionResults.filter(({ title }) => title === name));
}

for (const [index, { test: name, file, text }] of GUARDS.entries()) {
  test.concurrent(`without its guard, this fails: ${name}`, async () => {
    const occurrences = readFileSync(join(ROOT, file), 'utf8').split(text).length - 1;
    expect(occurrences, `${file} must hold "${text}" once. If the guard has moved, update guards.js`).toBe(1);
    // Only a failed assertion counts: a crash or a timeout would prove nothing about the guard.
    expect(await runWithout(index, name)).toMatchObject([
      { status: 'failed', failureMessages: [expect.stringMatching(/^AssertionError/)] },
    ]);
  });
}
