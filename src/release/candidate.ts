import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileSource, objectSource } from '../base/document.ts';
import type { Config } from '../config/config.ts';
import type { Policy } from '../policy/compile.ts';
import { loadPolicy } from '../policy/source.ts';
import { type Fixture, fixturesBeside, readFixtures } from './fixture.ts';

/** A policy file, or else the configuration's own policy. */
export function readPolicy(config: Config, file?: string): Policy {
  const given = file === undefined ? config.policy : resolve(file);
  return typeof given === 'string'
    ? loadPolicy(fileSource(given, 'POLICY_BUNDLE_INVALID'), dirname(given))
    : loadPolicy(objectSource(given, 'policy'), config.folder);
}

export const defaultFixtures = ({ policy, folder }: Config): string => fixturesBeside(policy, folder);

/** The fixtures at `paths`, or else those beside the configuration's policy, if it has any. */
export const fixturesFor = (config: Config, paths?: readonly string[]): Fixture[] =>
  readFixtures(paths ?? [defaultFixtures(config)].filter((file) => existsSync(file)));
