/** A project may hold any version of a framework, since it may use no adapter. So each adapter checks its own. */
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { refusal } from '../../util/errors.ts';

/** For each line of releases that an adapter can guard, the first. */
const GUARDED = {
  ai: ['6.0.347', '7.1.5'],
  '@openai/agents-core': ['0.20.0'],
  '@langchain/core': ['1.5.1'],
  '@langchain/langgraph': ['1.7.5'],
} as const;

/** What a release keeps from breaking: its major number, or below 1 its minor. */
const lineOf = (version: string) => /^(0\.)?\d+/.exec(version)?.[0];

const follows = (version: string, first: string): boolean =>
  lineOf(version) === lineOf(first) && version.localeCompare(first, 'en', { numeric: true }) >= 0;

/** A package need not export its manifest. A program that is bundled has none to find. */
function installed(name: string): string | undefined {
  const folders = createRequire(import.meta.url).resolve.paths(name) ?? [];
  const manifest = folders.map((folder) => join(folder, name, 'package.json')).find(existsSync);
  return manifest && JSON.parse(readFileSync(manifest, 'utf8')).version;
}

export function requireGuardable(...names: (keyof typeof GUARDED)[]): void {
  for (const name of names) {
    const version = installed(name);
    if (version === undefined || GUARDED[name].some((first) => follows(version, first))) continue;
    const ranges = GUARDED[name].map((first) => `^${first}`).join(' or ');
    throw refusal(
      'CONFIGURATION_INVALID',
      `this adapter cannot guard ${name} ${version}.\nInstall ${name} ${ranges}, or put each tool behind guard() yourself.`,
    );
  }
}
