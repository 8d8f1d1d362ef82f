import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inject, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { open } from '../../src/engine/procura.ts';
import { createDatabase } from './postgres.js';
import { SCRATCH } from './scratch.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BIN = join(ROOT, 'dist/cli/main.js');

/** A temporary folder with these files, removed after the test. An object is written as YAML. */
export function project(files = {}, parent = tmpdir()) {
  const folder = realpathSync(mkdtempSync(join(parent, 'procura-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const path = (...parts) => join(folder, ...parts);
  // Where the suite runs on PostgreSQL, each project's configurations share a database of their own.
  let store;
  const withStore = (name, content) => {
    if (!inject('onPostgres') || !/(^|\/)procura\.yaml$/.test(name) || content?.constructor !== Object) return content;
    store ??= createDatabase(inject('cluster'));
    return { store, ...content };
  };
  const write = (name, given) => {
    const content = withStore(name, given);
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), typeof content === 'string' || Buffer.isBuffer(content) ? content : stringify(content));
    return path(name);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);

  /** Runs the built CLI. `json` is its standard output, parsed. */
  const cli = (args, options = {}) =>
    new Promise((resolve) => {
      const env = { ...process.env, ...options.env };
      execFile(
        process.execPath,
        [BIN, ...args],
        { cwd: folder, maxBuffer: 2 ** 28, ...options, env },
        (error, stdout, stderr) =>
          resolve({
            code: error?.code ?? 0,
            stdout,
            stderr,
            get json() {
              return JSON.parse(stdout);
            },
          }),
      );
    });

  return {
    folder,
    path,
    write,
    cli,
    /** Opens the library on this folder's procura.yaml, and closes it after the test. */
    async open(options) {
      const procura = await open(path('procura.yaml'), options);
      onTestFinished(() => procura.close());
      return procura;
    },
  };
}

/** The same in memory, where there is room. */
export const quickProject = (files) => project(files, SCRATCH);

export const inHours = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString();

/** A root grant for `agent:worker` that covers the service `bank`. */
export const rootGrant = (fields = {}) => ({
  authority_id: 'root',
  principal: { type: 'human', id: 'human:owner' },
  actor: { type: 'agent', id: 'agent:worker' },
  resources: ['mcp://bank/**'],
  aars_actions: ['read', 'transact'],
  expires_at: inHours(8),
  ...fields,
});

export async function records(procura, filter) {
  const all = [];
  for await (const record of procura.evidence.log(filter)) all.push(record);
  return all;
}
