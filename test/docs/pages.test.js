import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { check } from '../../src/analysis/check/check.ts';
import { childDraft } from '../../src/core/grants/statement.ts';
import { VERBS } from '../../src/core/grants/verbs.ts';
import { VARIABLES } from '../../src/core/policy/condition.ts';
import { policyDocument } from '../../src/core/policy/rules.ts';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { configDocument } from '../../src/deployment/config/schema.ts';
import { declaration } from '../../src/resolve/declaration.ts';
import { CATALOGUE } from '../../src/util/errors.ts';
import { project, ROOT, rootGrant } from '../support/project.js';
import { blocks, read } from './markdown.js';

const FILE_PAGES = ['configuration', 'policy', 'grants'].map((name) => `docs/reference/${name}.md`);

/** The YAML examples that are whole files, each under the name that its first line gives. */
const filesOf = (pages) =>
  Object.fromEntries(
    pages
      .flatMap((page) => blocks(page, 'yaml'))
      .flatMap((text) => Array.from(text.matchAll(/^# (\S+)\n/g), ([, name]) => [name, text])),
  );

test('the examples of the reference load, and pass the check', async () => {
  const files = filesOf(FILE_PAGES);
  expect(Object.keys(files)).toEqual(['procura.yaml', 'policy.yaml', 'grant.yaml', 'child.yaml']);
  const { path, open } = project(files);
  const { grants } = await open();
  const root = await grants.issue(path('grant.yaml'));
  const child = await grants.delegate(root.authority_id, path('child.yaml'));
  expect(child).toMatchObject({ actor: { type: 'subagent' }, limits: { calls: 500 } });
  expect(check({ config: loadConfig(path('procura.yaml')), live: new Map(), grants: [root, child] })).toEqual([]);
});

test("the library page's example waits for an approval, and pays once", async () => {
  const [example] = blocks('docs/reference/library.md', 'js');
  const { open } = project({
    'procura.yaml': {
      policy: { default: 'allow', rules: [{ name: 'ask', effect: 'approval_required' }] },
      services: { bank: { tools: { pay: { verbs: ['transact'], once: ['invoice'] } } } },
    },
  });
  const procura = await open();
  await procura.grants.issue(rootGrant({ authority_id: 'payables' }));
  const paid = [];
  const AsyncFunction = (async () => {}).constructor;
  const run = new AsyncFunction('procura', 'bank', 'payment', `${example}; return outcome;`);
  const outcome = run(procura, { pay: (body) => paid.push(body) }, { invoice: 'A-1' });

  await expect.poll(() => procura.approvals.list(), { timeout: 30_000 }).toHaveLength(1);
  expect(paid).toEqual([]);
  await procura.approvals.approve((await procura.approvals.list())[0].approvalId);
  expect(await outcome).toMatchObject({ status: 'done' });
  expect(paid).toEqual([{ invoice: 'A-1' }]);
});

test('the reference names every top-level key, verb and variable', () => {
  const page = FILE_PAGES.map(read).join();
  const keys = [configDocument, declaration, policyDocument, childDraft].flatMap(({ shape }) => Object.keys(shape));
  const names = [...keys, ...VERBS, ...Object.keys(VARIABLES)];
  expect(names.filter((name) => !new RegExp(`\`${name}[\`.]`).test(page))).toEqual([]);
});

test('the page of reason codes is the catalogue, in its order', () => {
  const documented = read('docs/reference/reason-codes.md')
    .split(/^## /m)
    .slice(1)
    .map((section) => [
      section.split('\n')[0].toLowerCase(),
      Array.from(section.matchAll(/^\| `(\w+)` +\| `(\w+)` +\| \S/gm), ([, code, status]) => [code, status]),
    ]);
  expect(documented).toEqual(Object.entries(CATALOGUE).map(([kind, codes]) => [kind, Object.entries(codes)]));
});

const anchorsOf = (page) =>
  Array.from(
    read(page)
      .replace(/^```.*?^```/gms, '')
      .matchAll(/^#+ (.*)/gm),
    ([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
  );

const filesUnder = (folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(folder, name));

test('every link finds its page and its heading', () => {
  const pages = [...readdirSync(ROOT), ...filesUnder('docs'), ...filesUnder('examples')];
  const links = pages
    .filter((page) => page.endsWith('.md'))
    .flatMap((page) =>
      Array.from(read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g), ([, file, anchor]) => ({
        page,
        target: file ? join(dirname(page), file) : page,
        anchor,
      })),
    );
  const isBroken = ({ target, anchor }) =>
    !existsSync(join(ROOT, target)) || (anchor !== '' && !anchorsOf(target).includes(anchor));
  expect(links.length).toBeGreaterThan(0);
  expect(links.filter(isBroken)).toEqual([]);
});

test('every page that the code names exists', () => {
  const sources = ['src', 'console/src', 'examples', 'faults', 'fuzz', 'scripts', 'sim'].flatMap(filesUnder);
  const named = sources
    .filter((file) => /\.(tsx?|js|yaml)$/.test(file))
    .flatMap((file) => read(file).match(/\bdocs\/[\w/-]+\.md/g) ?? []);
  expect(named.length).toBeGreaterThan(0);
  expect(named.filter((page) => !existsSync(join(ROOT, page)))).toEqual([]);
});

test('the index lists every page', () => {
  const index = read('docs/README.md');
  const pages = filesUnder('docs').filter((page) => page.endsWith('.md') && page !== 'docs/README.md');
  expect(pages.filter((page) => !index.includes(`(${page.slice('docs/'.length)})`))).toEqual([]);
});
