/** Every program that is known. A new one is a line in one of these tables. */
import type { Program } from '../invocation.ts';
import { ARCHIVES } from './archives.ts';
import { BUILDS } from './builds.ts';
import { CLOUD } from './cloud.ts';
import { DATABASES } from './databases.ts';
import { EDITORS } from './editors.ts';
import { FILING } from './filing.ts';
import { FIND } from './find.ts';
import { GIT } from './git.ts';
import { FORGES } from './github.ts';
import { INTERPRETERS } from './interpreters.ts';
import { NETWORK } from './network.ts';
import { PACKAGES } from './packages.ts';
import { PROCURA } from './procura.ts';
import { SEARCH } from './search.ts';
import { SYSTEM } from './system.ts';
import { TEXT } from './text.ts';
import { WRAPPERS } from './wrappers.ts';

const TABLES = [
  ...[TEXT, FILING, SEARCH, FIND, EDITORS, ARCHIVES, WRAPPERS, SYSTEM],
  ...[GIT, FORGES, NETWORK, CLOUD, DATABASES, INTERPRETERS, PACKAGES, BUILDS, PROCURA],
];

const RUNNERS = new Set([INTERPRETERS, PACKAGES, BUILDS].flatMap(Object.values));

/** Whether a flag of it may be short for another. To one that runs code in any case, `--test` is not `--test-reporter`. */
export const takesAbbreviations = (program: Program): boolean => !RUNNERS.has(program);

let byName: Map<string, Program> | undefined;

/** `python3.12` is `python`, and `mkfs.ext4` is `mkfs`. */
export function programNamed(name: string): Program | undefined {
  byName ??= new Map(
    TABLES.flatMap(Object.entries).flatMap(([names, program]) =>
      names.split(' ').map((each: string) => [each, program]),
    ),
  );
  return byName.get(name) ?? byName.get(name.replace(/(?<=^mkfs)\.\w+$|(?<=^[a-z]+)[\d.]+$/, ''));
}
