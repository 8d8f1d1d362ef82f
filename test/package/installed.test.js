/** The package as a user gets it. npm packs a copy of the sources that was never built. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/project.js';

const run = promisify(execFile);
const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

const scratch = mkdtempSync(join(tmpdir(), 'procura-package-'));
const cwd = join(scratch, 'app');
const installed = join(cwd, 'node_modules/procura');
const bin = join(installed, manifest.bin.procura);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const CONFIGURATION = `
policy: { default: allow }
services:
  bank:
    tools:
      pay: { verbs: [transact], once: [invoice], schema: { type: object, required: [invoice] } }
`;

beforeAll(async () => {
  const clone = join(scratch, 'clone');
  const filter = (path) => !['.git', 'dist', 'node_modules'].includes(basename(path));
  for (const name of readdirSync(ROOT)) cpSync(join(ROOT, name), join(clone, name), { recursive: true, filter });
  symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'), 'junction');
  mkdirSync(join(clone, 'examples/mail/.procura'), { recursive: true });
  await writeFile(join(clone, 'examples/mail/.procura/secret'), '');
  await run('npm', ['pack', '--pack-destination', scratch], { cwd: clone });
  rmSync(clone, { recursive: true });

  mkdirSync(installed, { recursive: true });
  await run('tar', ['-xzf', join(scratch, `procura-${manifest.version}.tgz`), '--strip-components=1', '-C', installed]);
  // Links in place of downloads, and of compiling SQLite again. The package finds only what it declares.
  for (const name of [...Object.keys(manifest.dependencies), '@types/node']) {
    const link = join(cwd, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link, 'junction');
  }
  await writeFile(join(cwd, 'procura.yaml'), CONFIGURATION);
}, 300_000);

test('it holds what its manifest names, and no source or test', () => {
  const targets = Object.values(manifest.exports).flatMap((each) => (each.types ? Object.values(each) : []));
  const named = [...targets, 'dist/schemas/config.json', 'dist/bundle/LICENSES.txt', 'dist/console/licenses.md'];
  expect(named.filter((file) => !existsSync(join(installed, file)))).toEqual([]);
  expect(readdirSync(installed).sort()).toEqual(
    'CHANGELOG.md LICENSE README.md SECURITY.md dist docs examples package.json profiles'.split(' '),
  );
});

test('it holds the examples that its manual names, without the state that running one leaves', () => {
  const named = readdirSync(join(installed, 'docs'), { recursive: true })
    .filter((file) => file.endsWith('.md'))
    .flatMap((file) => readFileSync(join(installed, 'docs', file), 'utf8').match(/(?<=\/)examples\/[\w-]+/g) ?? []);
  expect(named).toContain('examples/mail');
  expect(named.filter((path) => !existsSync(join(installed, path)))).toEqual([]);
  expect(existsSync(join(installed, 'examples/mail/.procura'))).toBe(false);
});

test('it imports only what it declares', () => {
  const declared = new Set(['procura', ...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })]);
  const IMPORT = /(?:^(?:import|export)\b[^;'"]*\bfrom |^import |\bimport\()['"]((?:@[\w-]+\/)?[\w-]+)[/'"]/gm;
  const imported = readdirSync(join(installed, 'dist'), { recursive: true })
    .filter((file) => file.endsWith('.js') && !/^(console|bundle)/.test(file))
    .flatMap((file) =>
      Array.from(readFileSync(join(installed, 'dist', file), 'utf8').matchAll(IMPORT), ([, id]) => id),
    );
  expect(imported).toContain('zod');
  expect(imported.filter((name) => !declared.has(name))).toEqual([]);
});

const PROGRAM = `
import { type Outcome, open } from 'procura';
import { guardTools } from 'procura/mcp';
import * as upstream from 'procura/upstream';
import * as verifier from 'procura/verifier';

const procura = await open();
const pay = procura.guard('bank/pay', ({ invoice }: { invoice: string }) => invoice.length);
const first: Outcome<number> = await pay({ invoice: 'A-1' }, { grant: 'payables' });
const second = await pay({ invoice: 'A-1' }, { grant: 'payables' });
// @ts-expect-error The handler's types reach the guarded function.
const mistyped = () => pay({ invoice: 1 }, { grant: 'payables' });
console.log(first.status, second.status, typeof guardTools, typeof upstream, typeof verifier, typeof mistyped);
await procura.close();
`;

test('a strict program compiles with no optional peer, and runs under a grant from the command line', async () => {
  const compilerOptions = { strict: true, skipLibCheck: false, module: 'nodenext', target: 'es2023', types: ['node'] };
  await writeFile(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['program.mts'] }));
  await writeFile(join(cwd, 'program.mts'), PROGRAM);
  const compiled = await run(join(ROOT, 'node_modules/.bin/tsc'), { cwd }).catch((error) => error);
  expect([compiled.stdout, compiled.code]).toEqual(['', undefined]);

  const issue = 'grants issue --id payables --actor agent:payables --allow transact --on mcp://bank/** --for 1h';
  await run(process.execPath, [bin, ...issue.split(' ')], { cwd });
  const { stdout } = await run(process.execPath, ['program.mjs'], { cwd });
  expect(stdout).toBe('done duplicate function object object function\n');
  expect(readFileSync(bin, 'utf8')).toMatch(/^#!\/usr\/bin\/env node\n/);
});

test("it serves the console's page, and every file that the page names", async () => {
  const server = spawn(process.execPath, [bin, 'console', '--port', '0', '--json'], {
    cwd,
    stdio: ['ignore', 'pipe', 2],
  });
  const exited = once(server, 'exit');
  onTestFinished(() => server.kill() && exited);
  const [line] = await once(createInterface(server.stdout), 'line');
  const { url } = JSON.parse(line);

  const page = await (await fetch(url)).text();
  const files = Array.from(page.matchAll(/(?:src|href)="([^"]+)"/g), ([, path]) => path);
  expect(files).toContainEqual(expect.stringMatching(/^\/console\/assets\/.*\.js$/));
  for (const path of files) {
    const served = await (await fetch(new URL(path, url))).text();
    expect(served === readFileSync(join(installed, 'dist', path), 'utf8'), path).toBe(true);
  }
});
