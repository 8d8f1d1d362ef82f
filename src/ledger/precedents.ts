/**
 * Calls that may repeat an earlier business event without having its key: in another spelling, through another tool,
 * or after a person rejected it. They may as well be new events, so a person decides.
 */

import { digest } from '../util/json.ts';
import type { Amount } from '../util/money.ts';
import { formatInstant } from '../util/time.ts';
import type { Books, Read } from './books.ts';
import type { Events, KeySecrets } from './keys.ts';
import type { Approval } from './rows/approvals.ts';
import type { BusinessEvent, Claim } from './rows/calls.ts';
import { isAlike, meaningOfName, type Spelling, spellingOf, stemOf } from './spelling.ts';

/** Honest keys put a handful of events in one bucket. Past this many, all are taken as alike, so no search grows. */
const MAX_COMPARED = 64;
const MAX_SHOWN_EACH = 5;

/** Something earlier that a request may repeat. */
export interface Precedent {
  /** A call that ran or may have, a request that a person rejected, or another item of the same batch. */
  readonly kind: 'call' | 'rejection' | 'item';
  /** The item of the request that resembles it, counted from 1. */
  readonly item: number;
  readonly tool: string;
  readonly key: Readonly<Record<string, string>>;
  readonly money?: Amount | undefined;
  readonly decisionId?: string | undefined;
  readonly at?: string | undefined;
  readonly approvalId?: string;
  readonly by?: string;
  readonly note?: string | undefined;
}

const spellings = new WeakMap<BusinessEvent, Spelling[]>();

function spellingsOf(event: BusinessEvent): Spelling[] {
  const known = spellings.get(event) ?? event.key.map(([, text]) => spellingOf(text));
  spellings.set(event, known);
  return known;
}

export const bucketOf = (event: BusinessEvent): string => digest(spellingsOf(event).map(stemOf).sort()).slice(-32);

// Of a person who was erased, the store has these only under the deployment's secret.

export const concealedBucket = ({ conceal }: KeySecrets, bucket: string): string => conceal(`erased bucket ${bucket}`);

/** For each text of the key: itself, and then its readings. Those lose their breaks, which only makes more of them alike. */
export const concealedSpellings = ({ conceal }: KeySecrets, event: BusinessEvent, bucket: string): string[][] =>
  event.key.map(([, text], index) =>
    [text, ...(spellingsOf(event)[index] as Spelling).map(({ bare }) => bare)].map((each) =>
      conceal(`erased spelling ${bucket} ${each}`).slice(-24),
    ),
  );

const lookupsOf = (bucket: string, { secrets }: Events): string[] =>
  secrets ? [bucket, concealedBucket(secrets, bucket)] : [bucket];

export const precedentReads = (events: Events): Read[] =>
  events.buckets.flatMap((bucket) => lookupsOf(bucket, events)).map((key) => ({ table: 'keys', by: 'lookup', key }));

const namesOf = ({ key }: BusinessEvent): string[] => key.map(([name]) => meaningOfName(name));

function resembles(event: BusinessEvent, bucket: string, claim: Claim, { scopeOf, isExact, secrets }: Events): boolean {
  const other = claim.event as BusinessEvent;
  if (event.key.length !== other.key.length) return false;
  // Instalments of one invoice are bounded together. Only two that nothing tells apart may be one.
  if (event.instalment && event.instalment.of === other.instalment?.of && !claim.rejection)
    return !event.instalment.isNamed && event.money?.amount === other.money?.amount;
  const [own, others] = [scopeOf(event), scopeOf(other)];
  const otherNames = namesOf(other);
  const byName = namesOf(event).map((name) => otherNames.indexOf(name));
  const hasSameNames = new Set(byName).size === byName.length && !byName.includes(-1);
  if (own.name !== others.name && !(own.isOpen && others.isOpen && hasSameNames)) return false;
  const concealed = claim.concealed && secrets && concealedSpellings(secrets, event, bucket);
  return event.key.every(([, text], index) => {
    const place = hasSameNames ? (byName[index] as number) : index;
    if (concealed) {
      const [mine = [], theirs = []] = [concealed[index], claim.concealed?.[place]];
      return isExact ? mine[0] === theirs[0] : mine.slice(1).some((each) => theirs.includes(each, 1));
    }
    if (isExact) return text === other.key[place]?.[1];
    return isAlike(spellingsOf(event)[index] as Spelling, spellingsOf(other)[place] as Spelling);
  });
}

export function precedentsOf(books: Books, events: Events): Precedent[] {
  const earlier = new Map<string, Claim[]>();
  return events.all.flatMap((event, index) => {
    const bucket = events.buckets[index] as string;
    const claims =
      earlier.get(bucket) ??
      lookupsOf(bucket, events)
        .flatMap((key) => books.find('keys', key))
        .sort((a, b) => (a.atMs ?? 0) - (b.atMs ?? 0) || (a.id < b.id ? -1 : 1));
    const isCrowded = claims.length > MAX_COMPARED;
    const alike = isCrowded ? claims : claims.filter((claim) => resembles(event, bucket, claim, events));
    // However many rejections an agent collects, they do not push a payment out of the approver's sight.
    const latest = (isCall: boolean) => alike.filter((claim) => wasCall(claim) === isCall).slice(-MAX_SHOWN_EACH);
    const shown = [...latest(true), ...latest(false)].map((claim) => precedentOf(claim, index + 1));
    claims.push({ id: '', event });
    earlier.set(bucket, claims);
    return shown;
  });
}

const wasCall = ({ decisionId, rejection }: Claim): boolean => decisionId !== undefined && !rejection;

function precedentOf({ event, decisionId, atMs, rejection }: Claim, item: number): Precedent {
  const { tool, key, money } = event as BusinessEvent;
  const kind = rejection ? 'rejection' : decisionId ? 'call' : 'item';
  const at = atMs === undefined ? undefined : formatInstant(atMs);
  return { kind, item, tool, key: Object.fromEntries(key), money, decisionId, at, ...rejection };
}

/** For operators. The agent is told only that a person must approve. */
export function describePrecedents([first, ...more]: readonly Precedent[]): string {
  const { kind, decisionId, by } = first as Precedent;
  const what = {
    call: `the decision ${decisionId}`,
    rejection: `a request that ${by} rejected`,
    item: 'another item of its batch',
  }[kind];
  return `it may repeat ${what}${more.length > 0 ? `, and ${more.length} more` : ''}`;
}

/** From now on, each of its events needs a person, whatever its amount and whichever tool it comes through. */
export function rememberRejection(books: Books, approval: Approval): void {
  const { id: approvalId, decisionId, events = [], answers, note, principal } = approval;
  const { by, atMs } = answers.at(-1) as Approval['answers'][number];
  for (const claim of rejectionClaims(events, { decisionId, atMs, rejection: { approvalId, by, note } }))
    books.put('keys', { ...claim, principal });
}

export const rejectionClaims = (
  events: readonly BusinessEvent[],
  rejected: Required<Pick<Claim, 'decisionId' | 'atMs' | 'rejection'>>,
): Claim[] =>
  events.map((event, index) => ({
    id: `${rejected.rejection.approvalId} ${index}`,
    event,
    bucket: bucketOf(event),
    ...rejected,
  }));
