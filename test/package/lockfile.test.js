/** What npm would warn of as it installs. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { subset } from 'semver';
import { expect, test } from 'vitest';
import { ROOT } from '../support/project.js';

const read = (file) => JSON.parse(readFileSync(join(ROOT, file), 'utf8'));
const manifest = read('package.json');
const locked = Object.entries(read('package-lock.json').packages);
const namesOf = (matches) =>
  locked.filter(([, entry]) => matches(entry)).map(([path]) => path.split('node_modules/').at(-1));

test('every package runs on each Node that Procura does, and none is marked deprecated', () => {
  const supported = manifest.engines.node.replace('>=', '^');
  expect(namesOf(({ engines, optional }) => !optional && !subset(supported, engines?.node ?? '*'))).toEqual([]);
  expect(namesOf(({ deprecated }) => deprecated)).toEqual([]);
});

test('only the allowed packages have install scripts', () => {
  expect(namesOf(({ hasInstallScript }) => hasInstallScript)).toEqual(Object.keys(manifest.allowScripts));
  // npm counts `prepare` as one even in a packed file, where it never runs. So `postprepare` builds a clone.
  expect(Object.keys(manifest.scripts).filter((name) => /^(prepare|(pre|post)?install)$/.test(name))).toEqual([]);
});

test("what users get leans on no override, which npm ignores in a dependency's manifest", () => {
  const shipped = namesOf(({ dev }) => !dev);
  expect(Object.keys(manifest.overrides).filter((name) => shipped.includes(name))).toEqual([]);
  // Procura names this only to hold Fastify's copy back: later ones need Node 22.
  expect(shipped.filter((name) => name === 'light-my-request')).toHaveLength(1);
});
