import { exactId, groupIn, isAmong } from '../../core/grants/party.ts';
import type { Config } from '../../deployment/config/config.ts';
import { suggest } from '../../util/text.ts';
import { type Finding, warning } from './finding.ts';

interface Terms {
  readonly approvers?: readonly string[] | undefined;
  readonly quorum?: number | undefined;
}

/** Finds groups that are too small to answer. A provider of logins may have members that no file shows. */
export function checkApprovers({ approvers = [], quorum = 1 }: Terms, config: Config, place: string): Finding[] {
  const groups = approvers.flatMap((entry) => groupIn(entry) ?? []);
  if (groups.length === 0 || config.console.oidc) return [];
  const people = [...config.people.values()];
  const known = [...new Set(people.flatMap((person) => person.groups))];
  const empty = groups.filter((group) => !known.includes(group));
  if (empty.length > 0)
    return empty.map((group) =>
      warning(place, `approvers names the group ${group}, which nobody in people is in. ${suggest(group, known)}`),
    );
  const members = people.filter(({ id, groups }) => isAmong(approvers, id, groups)).map(({ id }) => id);
  const { size } = new Set([...members, ...approvers.filter((entry) => groupIn(entry) === undefined)].map(exactId));
  return size < quorum ? [warning(place, `needs ${quorum} approvers, and its list has only ${size}`)] : [];
}
