/** The people whom a tenant knows: where to reach them, and their groups and roles. */

import * as z from 'zod';
import { exactId, groupIn, isSameParty, looseId } from '../../core/grants/party.ts';
import { listOf, name, oneOf, strict } from '../../util/fields.ts';
import { CONSOLE_ROLES, type ConsoleSettings } from './console.ts';
import { nameOf } from './platform.ts';

const MAX_PEOPLE = 1000;

/** One mailbox, with nothing that a header or an envelope could read as more. */
export const mailAddress = z
  .string()
  .max(254)
  .regex(/^[\w.!#$%&'*+/=?^`{|}~-]+@[\p{L}\d.-]+$/u, 'must be one mail address, such as ada@example.com');

const person = strict({
  email: mailAddress.optional(),
  slack: z
    .string()
    .regex(/^[UW][A-Z\d]{1,31}$/, 'must be a member ID, such as U012AB3CD. A Slack profile has "Copy member ID".')
    .optional(),
  groups: listOf(name.refine((text) => groupIn(text) === undefined, 'is written without "group:" here')).default([]),
  roles: listOf(oneOf(CONSOLE_ROLES)).default([]),
});

export type KnownPerson = z.output<typeof person> & { readonly id: string };

/** By `exactId`. */
export type People = ReadonlyMap<string, KnownPerson>;

export const NOBODY: People = new Map();

export const people = z
  .record(name, person)
  .refine((entries) => Object.keys(entries).length <= MAX_PEOPLE, `has more than ${MAX_PEOPLE} people`)
  .superRefine((entries, context) => {
    const owners = new Map<string, string>();
    for (const [id, { slack }] of Object.entries(entries)) {
      const problem = (message: string) => context.addIssue({ code: 'custom', path: [id], message });
      if (/^(os|group):/.test(looseId(id))) problem('is not a person. Give an id such as human:ada.');
      // One person with two entries would count twice in a quorum.
      for (const mark of [`id ${looseId(id)}`, ...(slack ? [`slack ${slack}`] : [])]) {
        if (owners.has(mark)) problem(`is the same person as ${owners.get(mark)}. Give each person one entry.`);
        owners.set(mark, id);
      }
    }
  })
  .transform((entries): People => new Map(Object.entries(entries).map(([id, each]) => [exactId(id), { ...each, id }])));

export const personIn = (people: People, id: string): KnownPerson | undefined => people.get(exactId(id));

interface Directory {
  readonly tenant: string;
  readonly ownTenant: string;
  readonly people: People;
  readonly console: ConsoleSettings;
}

/** What a login says of a person, besides their id. */
interface Claims {
  readonly id?: string;
  readonly aliases?: readonly string[] | undefined;
  readonly groups?: readonly string[] | undefined;
}

/** A person has the groups and the other names that `people` gives them, and those that their login does. */
export function knownAs(people: People, id: string, { aliases = [], groups = [] }: Claims = {}) {
  const known = personIn(people, id);
  return {
    aliases: [...new Set([...aliases, ...(known?.email ? [known.email] : [])])],
    groups: [...new Set([...groups, ...(known?.groups ?? [])])],
  };
}

/** What `people` and `console.access` let a person do. Undefined if neither knows them in this tenant. */
export function rolesOf({ tenant: tenantId, ownTenant, people, console }: Directory, id: string, claims?: Claims) {
  const tenant = nameOf(tenantId);
  const theirs = knownAs(people, id, claims).groups;
  const entries = console.access.filter(
    ({ tenants = [ownTenant], people: ids, groups }) =>
      tenants.some((each) => each === '*' || each === tenant) &&
      (ids.some((each) => each === '*' || isSameParty(each, id)) ||
        groups.some((group) => theirs.includes(group.replaceAll('{tenant}', tenant)))),
  );
  const sources = [...entries, personIn(people, id) ?? []].flat();
  return sources.length > 0 ? [...new Set(sources.flatMap(({ roles }) => roles))] : undefined;
}

/** A known person, as the rules about who may answer take them. */
export const asApprover = (directory: Directory, { id }: KnownPerson) => ({
  id,
  ...knownAs(directory.people, id),
  roles: rolesOf(directory, id) ?? [],
  verified: true,
});
