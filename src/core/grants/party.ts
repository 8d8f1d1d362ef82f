/** When two ids name one party. An issuer calls a person `00u1`, and the console calls them `human:00u1`. */
import { fold } from '../../util/text.ts';

const PERSON = 'human:';

/** The form in which ids are compared to admit someone. Letter case counts, because some issuers' ids differ only in it. */
export const exactId = (id: string): string => (id.startsWith(PERSON) ? id.slice(PERSON.length) : id);

/** The form in which ids are compared to exclude or block someone, where a false match costs less than a miss. */
export const looseId = (id: string): string => fold(id).replace(/^(human:)+/, '');

export const isSameParty = (a: string, b: string): boolean => exactId(a) === exactId(b);

export const mayBeSameParty = (a: string, b: string): boolean => looseId(a) === looseId(b);

const GROUP = 'group:';

/** The group that an entry in a list of approvers names, if it names one. */
export const groupIn = (entry: string): string | undefined =>
  entry.startsWith(GROUP) ? entry.slice(GROUP.length) : undefined;

/** Whether a list of approvers has a person, by their id or by a group of theirs. No id passes for a group. */
export const isAmong = (approvers: readonly string[], id: string, groups: readonly string[] = []): boolean =>
  approvers.some((entry) => {
    const group = groupIn(entry);
    return group === undefined ? isSameParty(entry, id) : groups.includes(group);
  });
