/**
 * The code in a project that a service runs. It runs outside the sandbox and with credentials, so the agent must not
 * change it. This follows what can be read from a command and from JavaScript's and Python's imports, and no more.
 */
import { hash } from 'node:crypto';
import { constants, existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { isFile, isWithin, realPath } from '../resolve/paths.ts';
import { readUntrusted } from '../util/files.ts';
import { foldersUpFrom } from '../util/project.ts';
import type { Config, Service } from './config/checked.ts';

const SCRIPT = /\.([cm]?[jt]s|py|sh|rb|php|pl|jar)$/;
const JS_IMPORT = /(?:\bfrom|\bimport|\brequire)\s*\(?\s*["']([^"'\n]{1,256})["']/g;
const PYTHON_IMPORT = /^[ \t]*(?:from|import) +\.*(\w+)/gm;
const PACKAGE = /^(@[\w.-]+\/)?[\w][\w.-]*/;

/** The files of its folder from which a runner learns what to start, or where to fetch it. */
const RUNNER_SETTINGS: readonly (readonly [RegExp, readonly string[]])[] = [
  [/^(npx|bunx|pnpx)$/, ['.npmrc', 'bunfig.toml']],
  [/^(npm|pnpm|yarn|bun)$/, ['.npmrc', '.yarnrc.yml', 'bunfig.toml', 'package.json']],
  [/^(uv|poetry|pdm|pipx)$/, ['pyproject.toml', 'uv.toml']],
  [/^uvx$/, ['uv.toml']],
];

/** A file may become a pipe between a look at it and its reading. */
const NO_WAIT = (constants.O_RDONLY | constants.O_NONBLOCK) as never;

/** Adds an installed package and all that it depends on. */
function addPackage(found: Set<string>, name: string, from: string): void {
  const folder = Array.from(foldersUpFrom(from), (each) => join(each, 'node_modules', name)).find(existsSync);
  if (!folder || found.has(folder)) return;
  found.add(folder);
  addDependencies(found, realPath(folder));
}

export function addDependencies(found: Set<string>, folder: string): void {
  const { dependencies, optionalDependencies, peerDependencies } = manifestIn(folder);
  for (const name of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies }))
    addPackage(found, name, folder);
}

function manifestIn(folder: string): Record<string, object | undefined> {
  try {
    return Object(JSON.parse(readUntrusted(join(folder, 'package.json')) ?? ''));
  } catch {
    return {};
  }
}

function addScript(found: Set<string>, path: string, root: string): void {
  const file = realPath(path);
  found.add(path);
  const inPackage = /^(.*)\/node_modules\/((?:@[^/]+\/)?[^/]+)\//.exec(file);
  if (inPackage) addPackage(found, inPackage[2] as string, inPackage[1] as string);
  else found.add(file);
  const text = !inPackage && isWithin(root, file) && SCRIPT.test(file) ? readUntrusted(file) : undefined;
  if (typeof text !== 'string') return;
  const isPython = file.endsWith('.py');
  for (const [, name = ''] of text.matchAll(isPython ? PYTHON_IMPORT : JS_IMPORT)) {
    const stem = resolve(dirname(file), name);
    if (isPython) addModule(found, stem, root);
    else if (!name.startsWith('.')) addPackage(found, PACKAGE.exec(name)?.[0] ?? name, dirname(file));
    else {
      const spellings = [
        stem,
        stem.replace(/js$/, 'ts'),
        ...['.js', '.ts', '.json', '/index.js', '/index.ts'].map((end) => stem + end),
      ];
      for (const each of spellings.filter((one) => isFile(one) && !found.has(one))) addScript(found, each, root);
    }
  }
}

function addModule(found: Set<string>, stem: string, root: string): void {
  if (existsSync(join(stem, '__init__.py')) || existsSync(join(stem, '__main__.py'))) found.add(stem);
  if (isFile(`${stem}.py`) && !found.has(`${stem}.py`)) addScript(found, `${stem}.py`, root);
}

/** The files and folders that exist now, wherever they lie. */
export function codeOf({ folder }: Config, { command, args, cwd = '.' }: Service): string[] {
  if (command === undefined) return [];
  const root = realPath(folder);
  const start = resolve(root, cwd);
  const found = new Set<string>();
  const settings = RUNNER_SETTINGS.find(([runner]) => runner.test(basename(command)))?.[1];
  for (const file of settings?.map((name) => join(start, name)).filter(isFile) ?? []) found.add(file);
  for (const [index, word] of [command, ...args].entries()) {
    if (word.includes('\0') || word.length > 1024) continue;
    const name = PACKAGE.exec(word)?.[0];
    const programs = name && (index === 0 || settings) ? [join(start, 'node_modules', '.bin', basename(name))] : [];
    const named = SCRIPT.test(word) || (index === 0 && word.includes('/')) ? [resolve(start, word)] : [];
    for (const file of [...named, ...programs].filter(isFile)) addScript(found, file, root);
    if (name && settings?.includes('.npmrc')) {
      addPackage(found, name, start);
      // The runner takes the project's own program, if it has one of that name.
      const { name: own, bin } = manifestIn(start);
      if (String(own) === name || Object.hasOwn(Object(bin), name)) found.add(join(start, 'package.json'));
    }
    if (args[index - 2] === '-m') addModule(found, resolve(start, word.split('.')[0] as string), root);
  }
  return [...found];
}

/** Of a file's bytes, a link's target, or all that a folder holds. */
export function digestAt(path: string): string {
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return readlinkSync(path);
  if (!stats.isDirectory()) return stats.isFile() ? hash('sha256', readFileSync(path, { flag: NO_WAIT })) : '';
  const names = readdirSync(path)
    .filter((name) => name !== '__pycache__')
    .sort();
  return hash('sha256', JSON.stringify(names.map((name) => [name, digestAt(join(path, name))])));
}

/** What a person accepts of a service's code: each part in the project, by its content. */
export function contentMarks(config: Config, service: Service): unknown[] {
  const root = realPath(config.folder);
  return codeOf(config, service).flatMap((path) =>
    isWithin(root, path) ? [['code', relative(root, path), digestAt(path)]] : [],
  );
}
