/** What the commands that draft a set-up tell of it. */

import { relative, resolve } from 'node:path';
import { visible, warn } from '../../util/text.ts';
import { table } from '../output.ts';
import type { Declared, Project } from '../setup/project.ts';

/** A path as it would be typed in the working folder. */
export function typed(path: string): string {
  const way = relative('.', path);
  const shortest = visible(way.startsWith('..') ? path : way);
  return /^[\w./\\:-]+$/.test(shortest) ? shortest : `'${shortest.replaceAll("'", `'\\''`)}'`;
}

export const commandFor = ({ file }: Project): string =>
  file === resolve('procura.yaml') ? 'procura' : `procura --config ${typed(file)}`;

export const toolsOf = ({ service, tools, awaitsLogin }: Declared): string =>
  table(
    ['TOOL', 'VERBS', 'GUESSED FROM', 'A CALL'],
    tools.map(({ name, verbs, guessedFrom, asks, dependsOnCall }) => [
      `${service}/${name}`,
      verbs.join(', '),
      guessedFrom,
      dependsOnCall ? 'asks if it is risky' : asks.length > 0 ? `asks (${asks.join(', ')})` : 'runs',
    ]),
    `${service} has no tools${awaitsLogin ? ' until somebody logs in' : ''}.`,
  );

export const filesOf = ({ written: { created, changed } }: Project): string =>
  [...created.map((file) => `Wrote ${typed(file)}`), ...changed.map((file) => `Added to ${typed(file)}`)].join('\n');

export async function warnAbout({ config }: Project, warnings: readonly string[]): Promise<void> {
  for (const warning of warnings) warn(`warning: ${visible(warning)}`);
  if (config?.observe) warn((await import('../../deployment/config/config.ts')).observing(config));
}
