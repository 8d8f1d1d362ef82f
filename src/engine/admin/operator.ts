import { userInfo } from 'node:os';
import type { Change } from '../../ledger/lifecycle.ts';
import { refusal } from '../../util/errors.ts';
import { isName } from '../../util/text.ts';

const MAX_NOTE_LENGTH = 4000;

/** Who makes a change, and why. Both go into the evidence. */
export interface ChangeOptions {
  /** The operator. The default is the account that runs this process. */
  by?: string | undefined;
  reason?: string | undefined;
}

export function accountName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a number that has no name.
    return String(process.getuid?.());
  }
}

export function checkedName(what: string, value: unknown): string {
  if (isName(value)) return value;
  throw refusal('ARGUMENTS_INVALID', `${what} must be text of 1 to 256 characters, none of them a control character`);
}

export function checkedNote(what: string, value: unknown): string | undefined {
  if (value === undefined) return undefined;
  if (typeof value === 'string' && value.trim() !== '' && value.length <= MAX_NOTE_LENGTH) return value.toWellFormed();
  throw refusal('ARGUMENTS_INVALID', `${what} must be text of 1 to ${MAX_NOTE_LENGTH} characters`);
}

/** The items of a batch that a person has numbered from 1, counted from 0. Undefined if one is no item. */
export const itemIndexes = (given: unknown, count: number): number[] | undefined =>
  Array.isArray(given) && given.every((item) => Number.isInteger(item) && item >= 1 && item <= count)
    ? [...new Set<number>(given)].map((item) => item - 1)
    : undefined;

/** With `actor`, the change is that agent's own, and the ledger holds it to what an actor may do. */
export function changeOf({ by, reason, actor }: ChangeOptions & { actor?: string | undefined } = {}): Change {
  const why = checkedNote('the reason', reason);
  if (actor !== undefined) return { by: checkedName('the actor', actor), as: 'actor', reason: why };
  return { by: by === undefined ? `os:${accountName()}` : checkedName('by', by), as: 'operator', reason: why };
}

/** Refuses a rotation that names a tenant, since it would reach all the others too. */
export const sharedKeys = (fix: string) =>
  refusal(
    'ARGUMENTS_INVALID',
    `all tenants share the signing keys, so a rotation cannot be for one of them. Nothing was changed.\n${fix} to rotate for all. To end one tenant's access, revoke its grants or remove its agents.`,
  );
