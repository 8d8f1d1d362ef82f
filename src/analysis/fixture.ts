/** Reads what `procura policy` works on: a policy, and its fixtures. */

import { existsSync, readdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import * as z from 'zod';
import { childDraft, toolName } from '../core/grants/statement.ts';
import { OUTCOMES } from '../core/policy/change.ts';
import type { Policy } from '../core/policy/compile.ts';
import { verbList } from '../core/request/declaration.ts';
import { TRAITS } from '../core/request/resolver.ts';
import type { Config } from '../deployment/config/config.ts';
import { loadPolicy, withTenantPolicy } from '../deployment/policy.ts';
import { isFolder } from '../resolve/paths.ts';
import { conform, objectSource } from '../util/document.ts';
import { REASON_CODES, refusal } from '../util/errors.ts';
import { instant, listOf, name, oneOf, strict } from '../util/fields.ts';
import { fileSource } from '../util/files.ts';

const INVALID = 'CONFIGURATION_INVALID';

const object = z.record(z.string(), z.json());
const uris = z.array(z.string().min(1));

const fixture = strict({
  name,
  tool: toolName,
  args: object.default({}),
  /** One mapping for every item of the call, or a list with one for each. */
  facts: listOf(object).optional(),
  facts_not_found: listOf(name).default([]),
  /** What `sum`, `count` and `changed` give, this call included: for every item, or in a list for each. */
  history: listOf(z.record(z.string(), z.union([z.number(), z.boolean()]))).default([]),
  hints: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).default({}),
  claims: object.optional(),
  seen: listOf(name).default([]),
  confined: z.boolean().default(false),
  time: instant.optional(),
  actor: name.optional(),
  actor_version: name.default('unversioned'),
  purpose: name.optional(),
  /** A statement, or a chain of them with the root first. */
  grant: listOf(childDraft.partial()).default([]),
  /** What step 1 derived from a recorded call. The log keeps too few arguments to derive it again. */
  derived: z
    .array(
      strict({
        summary: z.string().optional(),
        resources: uris,
        effects: z
          .array(
            strict({
              verbs: verbList,
              resources: uris,
              traits: z.array(oneOf(TRAITS)).optional(),
              command: z.array(z.string()).optional(),
            }),
          )
          .optional(),
        aliases: uris.optional(),
        folders: uris.optional(),
        forbidden: uris.optional(),
        money: strict({ amount: z.string(), currency: z.string() }).optional(),
      }),
    )
    .min(1)
    .optional(),
  expect: oneOf(OUTCOMES),
  code: oneOf(REASON_CODES).optional(),
  rule: name.optional(),
});

export const fixturesDocument = strict({ fixtures: z.array(fixture) });

/** A call, and what a policy should say of it. */
export type Fixture = z.output<typeof fixture> & {
  /** Its file and line. */
  readonly place: string;
  /** Where its grant's paths start. */
  readonly folder: string;
};

/** A policy file, or else the configuration's own policy. */
export function readPolicy(config: Config, file?: string): Policy {
  const given = file === undefined ? config.policy : resolve(file);
  const policy =
    typeof given === 'string'
      ? loadPolicy(fileSource(given, 'POLICY_BUNDLE_INVALID'), dirname(given))
      : loadPolicy(objectSource(given, 'policy'), config.folder);
  return withTenantPolicy(policy, config);
}

/** The fixtures of `policy.yaml` are in `policy.test.yaml`. */
export const fixturesBeside = (policy: string | object, folder: string): string =>
  typeof policy === 'string' ? `${policy.replace(/\.(ya?ml|json)$/, '')}.test.yaml` : join(folder, 'policy.test.yaml');

export const defaultFixtures = ({ policy, folder }: Config): string => fixturesBeside(policy, folder);

/** The fixtures at `paths`, or else those beside the configuration's policy, if it has any. */
export const fixturesFor = (config: Config, paths?: readonly string[]): Fixture[] =>
  readFixtures(paths ?? [defaultFixtures(config)].filter((file) => existsSync(file)));

/** Reads files, and the YAML files in folders. Throws each problem with its file and line. */
export const readFixtures = (paths: readonly string[]): Fixture[] => paths.flatMap(filesAt).flatMap(fixturesIn);

const filesAt = (path: string): string[] =>
  isFolder(path)
    ? readdirSync(path)
        .filter((each) => /\.ya?ml$/.test(each))
        .sort()
        .map((each) => join(path, each))
    : [path];

function fixturesIn(file: string): Fixture[] {
  const source = fileSource(file, INVALID);
  const names = new Set<string>();
  return conform(source, fixturesDocument, INVALID).fixtures.map((each, index) => {
    const place = source.locate(['fixtures', index]);
    if (names.has(each.name)) throw refusal(INVALID, `${place}: the name "${each.name}" is used by an earlier fixture`);
    names.add(each.name);
    return { ...each, place, folder: dirname(resolve(file)) };
  });
}
