import { execFile } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { project, ROOT } from '../support/project.js';

test('no version of a framework stops an install, and an adapter refuses one that it cannot guard', async () => {
  const manifest = readFileSync(join(ROOT, 'package.json'), 'utf8');
  expect(new Set(Object.values(JSON.parse(manifest).peerDependencies))).toEqual(new Set(['*']));

  const site = project({
    'node_modules/procura/package.json': manifest,
    'node_modules/ai/package.json': '{ "version": "5.0.0" }',
    'node_modules/@openai/agents-core/package.json': '{ "version": "0.19.0", "exports": {} }',
    'program.mjs': `for (const name of ['ai', 'openai-agents'])
      await import('procura/' + name).then(({ guardTools }) => guardTools({}, [], {})).catch(({ message }) => console.log(message));`,
  });
  const isCode = (path) => !/\.(map|ts)$|dist.(console|bundle|server|cli)/.test(path);
  cpSync(join(ROOT, 'dist'), site.path('node_modules/procura/dist'), { recursive: true, filter: isCode });
  for (const name of Object.keys(JSON.parse(manifest).dependencies).filter((each) => !each.startsWith('@')))
    symlinkSync(join(ROOT, 'node_modules', name), site.path('node_modules', name));
  const { stdout } = await promisify(execFile)(process.execPath, ['program.mjs'], { cwd: site.folder });
  expect(stdout).toMatch(/cannot guard ai 5\.0\.0\.\sInstall ai \^6\.0\.347 or \^7/);
  expect(stdout).toMatch(/cannot guard @openai\/agents-core 0\.19\.0\.\sInstall @openai\/agents-core \^0\.20\.0/);
});
