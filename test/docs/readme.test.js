/** The README's code and commands, as they are written. CI itself runs `npm test`, and demo.test.js what `npm start` does. */
import { execFile } from 'node:child_process';
import { appendFileSync, mkdirSync, symlinkSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { confinedTest, machine } from '../agent/support.js';
import { project, ROOT } from '../support/project.js';
import { blocks } from './markdown.js';

test("the README's library example prints what its comments say", async () => {
  const [example] = blocks('README.md', 'js');
  const { folder, path } = project({ 'example.mjs': example });
  mkdirSync(path('node_modules'));
  symlinkSync(ROOT, path('node_modules/procura'), 'junction');

  const { stdout } = await promisify(execFile)(process.execPath, ['example.mjs'], { cwd: folder });
  const promised = Array.from(example.matchAll(/^console\.log.* \/\/ (\w+)$/gm), ([, status]) => status);
  expect(promised).toHaveLength(3);
  expect(stdout.trim().split('\n')).toEqual(promised);
});

confinedTest("the README's commands guard a coding agent, and undo that", { timeout: 180_000 }, async () => {
  const user = machine();
  // It stands in for the client, which test/clients runs. It calls the hook that was installed for it.
  const event = JSON.stringify(user.event('Bash', { command: 'git push origin main --force' }));
  user.write(
    '../bin/claude',
    `#!/bin/sh\ngrep -q 'procura hook claude' .claude/settings.json && echo '${event}' | procura hook claude --wait 0`,
  );
  user.sh('chmod +x ../bin/claude');
  const commands = blocks('README.md', 'sh').flatMap((text) => text.match(/^procura [^#\n]*/gm) ?? []);
  const run = (name, flags = '') => {
    expect(commands[0]).toMatch(`procura ${name} `);
    return user.sh(`${commands.shift()} ${flags}`);
  };

  expect(run('run')).toContain('approval');
  appendFileSync(user.path('policy.yaml'), blocks('README.md', 'yaml')[0].replace('rules:', ''));
  expect(user.sh('procura run claude')).toContain('no-force');
  expect(run('approvals list')).toContain('git push origin main --force');
  expect(run('log')).toMatch(/git push.*POLICY_DENIED/);
  expect(run('doctor')).toContain('passed');
  run('grants revoke');
  expect(() => user.sh('procura run claude')).toThrow('GRANT_REVOKED');
  run('unwrap', '--yes');
  expect(user.read('.claude/settings.json')).toBeUndefined();
  expect(commands).toEqual([]);
});
