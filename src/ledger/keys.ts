/** Business keys, and the idempotency key that a tool gets for them. */
import { digest } from '../util/json.ts';
import type { Amount } from '../util/money.ts';
import { formatInstant } from '../util/time.ts';
import type { Books, Read } from './books.ts';
import type { Approval } from './rows/approvals.ts';
import type { BusinessEvent, Claim, Ticket } from './rows/calls.ts';
import { isAlike, meaningOfName, type Spelling, spellingOf, stemOf } from './spelling.ts';

/** What a business key adds to its first idempotency key. It differs by tenant and deployment. */
export type FirstToken = (key: string) => string;

export const idempotencyKeyFrom = (tokens: readonly string[]): string =>
  (tokens.length === 1 ? (tokens[0] as string) : digest(tokens)).slice(-64);

/** Takes a call's keys, and returns its idempotency key. */
export function claimKeys(
  books: Books,
  { id: decisionId, keys, principal }: Ticket,
  events: Events,
  firstToken: FirstToken,
): string {
  const tokens = keys.map((id, index) => {
    const token = books.get('keys', id)?.token ?? erasedToken(books, id, events.secrets);
    books.put('keys', {
      id,
      decisionId,
      atMs: books.nowMs,
      event: events.all[index],
      bucket: events.buckets[index],
      token,
      principal,
    });
    return token ?? firstToken(id);
  });
  return keys.length === 0 ? decisionId : idempotencyKeyFrom(tokens);
}

/**
 * Gives a call's keys back. After a definite refusal the next attempt gets another idempotency key, or the tool would
 * only repeat its refusal. After an operator's release it gets the same, in case the operator is wrong.
 */
export function freeKeys(
  books: Books,
  { id: decisionId, keys }: Pick<Ticket, 'id' | 'keys'>,
  cause: string | undefined,
): void {
  for (const id of keys) {
    const claim = books.get('keys', id);
    if (claim?.decisionId !== decisionId) continue;
    const token = cause === 'no_effect' ? digest([claim.token ?? id, decisionId]) : claim.token;
    if (cause === 'never_left' && token === undefined) books.remove('keys', id);
    else books.put('keys', { ...claim, decisionId: undefined, token });
  }
}

/** A call that was released did take effect. A repeat that has its keys now may yet be released, and must not free them. */
export function retakeKeys(books: Books, { id: decisionId, keys, principal }: Ticket): void {
  for (const id of keys) books.put('keys', { ...books.get('keys', id), id, decisionId, principal });
}

// The keys of a person who was erased. Their ids, buckets and spellings are kept under the deployment's secret, which is
// not in the store. A call looks for them only once its tenant has some.

export interface KeySecrets {
  conceal(text: string): string;
  encrypt(text: string, place: string): string;
  decrypt(encrypted: string, place: string): string;
}

export const concealedId = ({ conceal }: KeySecrets, id: string): string => conceal(`erased key ${id}`);

export const concealedBucket = ({ conceal }: KeySecrets, bucket: string): string => conceal(`erased bucket ${bucket}`);

/** For each text of the key: itself, and then its readings. Those lose their breaks, which only makes more of them alike. */
export const concealedSpellings = ({ conceal }: KeySecrets, event: BusinessEvent, bucket: string): string[][] =>
  event.key.map(([, text], index) =>
    [text, ...(spellingsOf(event)[index] as Spelling).map(({ bare }) => bare)].map((each) =>
      conceal(`erased spelling ${bucket} ${each}`).slice(-24),
    ),
  );

/** Every id under which the store may have these keys. */
export const keyIds = (keys: readonly string[], { secrets }: Events): readonly string[] =>
  secrets ? [...keys, ...keys.map((id) => concealedId(secrets, id))] : keys;

function erasedToken(books: Books, id: string, secrets: KeySecrets | undefined): string | undefined {
  const claim = secrets && books.get('keys', concealedId(secrets, id));
  return claim?.sealedToken && secrets?.decrypt(claim.sealedToken, claim.id);
}

// Calls that may repeat an earlier business event without having its key: in another spelling, through another tool,
// or after a person rejected it. They may as well be new events, so a person decides.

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

/** Which events can be each other's repeats. */
export interface EventScope {
  readonly name: string;
  /** It moves money, and nobody has stated its scope, so any other such tool may have paid the same invoice. */
  readonly isOpen: boolean;
}

/** The business events of one call. */
export interface Events {
  readonly all: readonly BusinessEvent[];
  /** For each. */
  readonly buckets: readonly string[];
  readonly isExact: boolean;
  /** Present if the tenant is known to have erased keys. */
  readonly secrets?: KeySecrets | undefined;
  /** By the configuration of today, which may have stated a scope since the event. */
  scopeOf(event: BusinessEvent): EventScope;
}

const spellings = new WeakMap<BusinessEvent, Spelling[]>();

function spellingsOf(event: BusinessEvent): Spelling[] {
  const known = spellings.get(event) ?? event.key.map(([, text]) => spellingOf(text));
  spellings.set(event, known);
  return known;
}

export const bucketOf = (event: BusinessEvent): string => digest(spellingsOf(event).map(stemOf).sort()).slice(-32);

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
