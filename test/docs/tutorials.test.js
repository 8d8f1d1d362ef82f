/** Each tutorial, as it is typed: its files are saved, its commands run in one shell, and they print what it shows. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import { expect, inject, onTestFinished, test } from 'vitest';
import { hasBrowser } from '../console/browser-site.js';
import { createDatabase, freePort, hasPostgres } from '../support/postgres.js';
import { project, ROOT } from '../support/project.js';
import { commandsFolder, read } from './markdown.js';
import { personAtBrowser } from './person.js';

const END_OF_STEP = '--- end of step ---';

function stepsOf(page) {
  const steps = [];
  for (const [, language, text] of page.matchAll(/^```(\w+)\n(.*?)^```/gms)) {
    if (language === 'text') steps.at(-1).shown = text.trim().split('\n');
    else if (language === 'sh') steps.push({ script: text });
    else steps.push({ script: `cat > ${/^\S+ (\S+)/.exec(text)[1]} <<'FILE'\n${text}FILE\n` });
  }
  return steps;
}

/**
 * The environment after `npm link` in the clone, with a global folder of its own and no registry. To try a real
 * install instead, set PROCURA_PREFIX to its `npm prefix -g`.
 */
function linked() {
  const { folder, path } = project();
  mkdirSync(path('lib/node_modules'), { recursive: true });
  symlinkSync(ROOT, path('lib/node_modules/procura'), 'junction');
  const prefix = process.env.PROCURA_PREFIX;
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/i.test(name))),
    PATH: (prefix ? join(prefix, 'bin') : commandsFolder()) + delimiter + process.env.PATH,
    HOME: folder,
    npm_config_prefix: prefix ?? folder,
    npm_config_offline: 'true',
    npm_config_ignore_scripts: 'true',
  };
}

async function follow(name, env) {
  let page = read(`docs/tutorials/${name}.md`);
  const ports = {};
  for (const port of ['7411', '7412', '7413', '8080']) ports[port] = await freePort();
  page = page.replace(/\b(741[123]|8080)\b/g, (port) => ports[port]);
  const steps = stepsOf(page);
  // Only `explain` may fail: its status is 1 for a call that would not run.
  const script = steps
    .map(({ script }) => `${script.replace(/^procura explain .*/gm, '$& || [ $? = 1 ]')}echo '${END_OF_STEP}'\n`)
    .join('');

  const shell = spawn('sh', ['-ec', script], { cwd: project().folder, env: { ...linked(), ...env }, detached: true });
  const output = Promise.all([textOf(shell.stdout), textOf(shell.stderr)]);
  const endGroup = () => {
    try {
      process.kill(-shell.pid, 'SIGKILL');
    } catch {
      // It left nothing running.
    }
  };
  onTestFinished(endGroup);
  const [code] = await once(shell, 'exit');
  endGroup();
  const [stdout, stderr] = await output;

  expect(code, stdout + stderr).toBe(0);
  expect(stderr).not.toMatch(/^\(node:\d+\).*Warning/m);
  const printed = stdout.split(END_OF_STEP);
  expect(steps.some(({ shown }) => shown)).toBe(true);
  for (const [index, { shown = [] }] of steps.entries())
    for (const line of shown) expect(printed[index]).toContain(line);
}

const SLOW = { timeout: 300_000 };

test.for(['coding-agent', 'payments'])('the tutorial %s', SLOW, (name) => follow(name));

test.runIf(hasPostgres && hasBrowser)('the tutorial platform', SLOW, async () => {
  const { path } = project({ browser: await personAtBrowser() });
  chmodSync(path('browser'), 0o755);
  await follow('platform', { DATABASE_URL: createDatabase(inject('cluster')), BROWSER: path('browser') });
});
