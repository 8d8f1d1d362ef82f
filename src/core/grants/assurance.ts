import type { Reason } from '../../util/errors.ts';
import type { JsonObject } from '../../util/json.ts';
import { parseDuration } from '../../util/time.ts';
import type { Chain } from './chain.ts';
import type { Allowance } from './scope.ts';
import type { Statement } from './statement.ts';
import type { Verb } from './verbs.ts';

/** How a caller proved who it is. A local caller presents no credential, and has none. */
export interface Authentication {
  /** AADP's names for each step of it: the first login, then any exchange. */
  readonly profiles: readonly string[];
  readonly atMs: number;
  /** The issuer vouched for a class of authentication that the configuration counts as a step up. */
  readonly isSteppedUp: boolean;
  /** An issuer made the token for one person. Many people may share its client, and they share no memory through it. */
  readonly isPersonal?: true | undefined;
  readonly scope?: readonly Allowance[] | undefined;
  /** Those of the verified token, or of the login that it came from. A record keeps only those that rules read. */
  readonly claims?: JsonObject | undefined;
}

/** What a grant asks of the login behind a call with these verbs. */
export function assuranceFor({ assurance, limits }: Statement, verbs: readonly Verb[]): Statement['assurance'] {
  const { verbs: guarded = [], within } = limits?.step_up ?? {};
  if (!guarded.some((verb) => verbs.includes(verb))) return assurance;
  const seconds = [assurance?.freshness_seconds, within && Math.floor(parseDuration(within) / 1000)];
  const stated = seconds.filter((each) => typeof each === 'number');
  return {
    ...assurance,
    step_up_required: true,
    freshness_seconds: stated.length > 0 ? Math.min(...stated) : undefined,
  };
}

/** Why the grants' terms ask for another login: for any call, and for one with `verbs`. */
export function unmetAssurance(
  { links }: Chain,
  authentication: Authentication | undefined,
  nowMs: number,
  verbs: readonly Verb[] = [],
): Reason[] {
  const reasons: Reason[] = [];
  for (const { id: grant, statement } of links) {
    const terms = assuranceFor(statement, verbs);
    if (!terms) continue;
    const { authentication_profile: profile = 'public', step_up_required, freshness_seconds } = terms;
    const refuse = (needed: string) =>
      reasons.push({ code: 'STEP_UP_REQUIRED', grant, detail: `${grant} needs ${needed}` });
    if (profile !== 'public' && !authentication?.profiles.includes(profile))
      refuse(`a login of the profile ${profile}`);
    if (step_up_required && !authentication?.isSteppedUp) refuse('a stronger login');
    // A token gives its time in whole seconds.
    const ageSeconds = Math.floor((nowMs - (authentication?.atMs ?? -Infinity)) / 1000);
    if (freshness_seconds !== undefined && ageSeconds > freshness_seconds)
      refuse(`a login within ${freshness_seconds} seconds`);
  }
  return reasons;
}
