/** Each tutorial, as it is typed: its files are saved, its commands run in one shell, and they print what it shows. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, symlinkSync } from 'node:fs';
import { delimiter } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../support/postgres.js';
import { project, ROOT } from '../support/project.js';
import { commandsFolder, read } from './markdown.js';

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

/** The environment after `npm link` in the clone, with a global folder of its own and no registry. */
function linked() {
  const { folder, path } = project();
  mkdirSync(path('lib/node_modules'), { recursive: true });
  symlinkSync(ROOT, path('lib/node_modules/procura'), 'junction');
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/i.test(name))),
    PATH: commandsFolder() + delimiter + process.env.PATH,
    HOME: folder,
    npm_config_prefix: folder,
    npm_config_offline: 'true',
    npm_config_ignore_scripts: 'true',
  };
}

test.each(['coding-agent', 'payments', 'platform'])('the tutorial %s', { timeout: 240_000 }, async (name) => {
  const page = read(`docs/tutorials/${name}.md`)
    .replaceAll('7411', await freePort())
    .replaceAll('8080', await freePort());
  const steps = stepsOf(page);
  // Only `explain` may fail: its status is 1 for a call that would not run.
  const script = steps
    .map(({ script }) => `${script.replace(/^procura explain .*/gm, '$& || [ $? = 1 ]')}echo '${END_OF_STEP}'\n`)
    .join('');

  const shell = spawn('sh', ['-ec', script], { cwd: project().folder, env: linked(), detached: true });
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
  const printed = stdout.split(END_OF_STEP);
  expect(steps.some(({ shown }) => shown)).toBe(true);
  for (const [index, { shown = [] }] of steps.entries())
    for (const line of shown) expect(printed[index]).toContain(line);
});
