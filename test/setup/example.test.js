import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ROOT } from '../support/project.js';

test('the coding agent does its work, and is stopped where it must be', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [join(ROOT, 'examples/coding-agent/agent.js')]);
  const statuses = stdout.match(/^(done|denied|approval_required)\b/gm);
  expect(statuses).toEqual(['done', 'done', 'done', 'denied', 'denied', 'done', 'approval_required', 'done', 'denied']);
  expect(stdout).toContain('GRANT_REVOKED');
});
