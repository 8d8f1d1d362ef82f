import type { Reason } from '../../util/errors.ts';
import { type Digest, digest, type Json } from '../../util/json.ts';
import { shellWord } from '../../util/text.ts';
import { DAY_MS, formatInstant, HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import { type Caps, capsOf } from './caps.ts';
import { argumentTest } from './limits.ts';
import { type Pattern, parsePattern } from './resource.ts';
import { endOf } from './root.ts';
import type { GrantStatus, Statement } from './statement.ts';

/** The part of a stored grant that can change, which every reservation reads again. */
export interface GrantState {
  readonly id: string;
  readonly root: string;
  /** Rises with each suspension, resumption, renewal and revocation. */
  readonly revision: number;
  /**
   * Its own state. Descendants follow from it, so one write reaches them all. It is `expired` from the first refusal
   * for that until a renewal, whatever the clock says afterwards.
   */
  readonly state: GrantStatus;
  /** The state that the end of its suspension gives back, if that is not `active`. */
  readonly resumesAs?: 'expired' | undefined;
  /** The digest of its statement. A store that went back in time can give an id and a revision out again. */
  readonly statementDigest?: string | undefined;
  /** Unused approvals under it count only if they were requested at this place in the log, or later. */
  readonly approvalsFromSeq?: number | undefined;
  /** How many grants were delegated from it. */
  readonly children?: number | undefined;
  readonly startsAtMs?: number | undefined;
  readonly endsAtMs: number;
}

/** A stored grant. */
export interface Grant {
  readonly id: string;
  /** The ids from the root down to this grant. */
  readonly path: readonly string[];
  /** Whose spending it counts in: its own, or that of the grant which it replaced. */
  readonly account: string;
  readonly statement: Statement;
  /** An agent wrote it or an ancestor of it, so nothing in it can give anyone a power. */
  readonly isAgentMade?: boolean | undefined;
  /** It stated no expiry, so it follows its parent's renewals. */
  readonly inheritsExpiry: boolean;
  /** How long it was first issued for, which is how long a renewal lasts unless it says otherwise. */
  readonly termMs: number;
  /** Once it has been renewed, the digest that its statement had when it was issued. */
  readonly firstDigest?: Digest | undefined;
  /** Where its part of the log begins. */
  readonly issuedAtSeq: number;
}

export interface ArgumentCheck {
  readonly path: readonly string[];
  readonly passes: (value: Json | undefined) => boolean;
}

/** A grant, compiled for checking calls. */
export interface Link extends Grant, GrantState, Caps {
  readonly digest: Digest;
  readonly patterns: readonly Pattern[];
  readonly argumentChecks: ReadonlyMap<string, readonly ArgumentCheck[]>;
}

/** A grant and its ancestors. */
export interface Chain {
  /** Root first. */
  readonly links: readonly Link[];
  readonly root: Link;
  readonly leaf: Link;
  /** Covers every statement of the chain. */
  readonly digest: Digest;
}

export function linkOf(grant: Grant, state: GrantState): Link {
  const { resources, limits } = grant.statement;
  const checks = Object.entries(limits?.args ?? {}).map(([tool, each]): [string, ArgumentCheck[]] => [
    tool,
    Object.entries(each).map(([path, limit]) => ({ path: path.split('.'), passes: argumentTest(limit) })),
  ]);
  // V8 is slow to extend an object that begins with a spread, which would cost a quarter of reading a chain.
  return Object.assign({}, grant, state, capsOf(limits), {
    digest: digest(grant.statement),
    patterns: resources.map(parsePattern),
    argumentChecks: new Map(checks),
  });
}

/** A grant's state when it is issued. */
export const firstState = (statement: Statement, path: readonly string[], issuedAtMs: number): GrantState => ({
  id: statement.authority_id,
  root: path[0] ?? statement.authority_id,
  revision: 0,
  state: 'active',
  startsAtMs: statement.not_before ? Date.parse(statement.not_before) : undefined,
  endsAtMs: endOf(statement, issuedAtMs),
});

/** A link from its statement alone, for a replay or a fixture. The account and the term matter only to the ledger. */
export function unstoredLink(statement: Statement, path: readonly string[], issuedAtMs: number): Link {
  const id = statement.authority_id;
  const grant = { id, path, statement, account: id, inheritsExpiry: false, termMs: 0, issuedAtSeq: 0 };
  return linkOf(grant, firstState(statement, path, issuedAtMs));
}

export function chainOf(links: readonly Link[]): Chain {
  const [root, leaf] = [links[0], links.at(-1)];
  if (!root || !leaf) throw new Error('a chain has at least one link');
  return { links, root, leaf, digest: digest(links.map((link) => link.digest)) };
}

/** What binds an approval to a grant: its statement as it was issued. A renewal changes only the expiry, and so keeps approvals. */
export const issuedDigest = ({ firstDigest, digest }: Link): Digest => firstDigest ?? digest;

/** Why a chain cannot be used at this moment, whatever the call: a grant of it has lapsed, or someone in it is blocked. */
export function outOfForce(links: readonly GrantState[], blocks: readonly Reason[], nowMs: number): Reason[] {
  const reasons: Reason[] = [];
  for (const { id: grant, state, startsAtMs, endsAtMs } of links) {
    if (state === 'revoked' || state === 'superseded') {
      reasons.push({ code: 'GRANT_REVOKED', grant, detail: `${grant} was ${state}` });
    } else if (state === 'suspended') {
      reasons.push({ code: 'GRANT_SUSPENDED', grant, detail: `${grant} is suspended` });
    } else if (state === 'expired' || nowMs >= endsAtMs) {
      reasons.push({ code: 'GRANT_EXPIRED', grant, detail: `${grant} expired at ${formatInstant(endsAtMs)}` });
    } else if (startsAtMs !== undefined && nowMs < startsAtMs) {
      reasons.push({ code: 'GRANT_NOT_YET_VALID', grant, detail: `${grant} starts at ${formatInstant(startsAtMs)}` });
    }
  }
  return [...reasons, ...blocks];
}

/** Whether a link was compiled from its grant's state as it is now. */
export const isCurrent = (link: Link, state: GrantState | undefined): boolean =>
  link.state === state?.state &&
  link.endsAtMs === state.endsAtMs &&
  link.revision === state.revision &&
  link.statementDigest === state.statementDigest;

export const actorsOf = ({ links }: Chain): string[] => links.map(({ statement }) => statement.actor.id);

/** The status of the last link, given its ancestors. */
export function statusOfChain(links: readonly GrantState[], nowMs: number): GrantStatus {
  if (links.at(-1)?.state === 'superseded') return 'superseded';
  if (links.some(({ state }) => state === 'revoked' || state === 'superseded')) return 'revoked';
  if (links.some(({ state }) => state === 'suspended')) return 'suspended';
  return links.some(({ state, endsAtMs }) => state === 'expired' || nowMs >= endsAtMs) ? 'expired' : 'active';
}

/** An expired or suspended grant may come back. This one cannot. */
export const isRevoked = ({ links }: Chain): boolean =>
  links.some(({ state }) => state === 'revoked' || state === 'superseded');

/** The purpose of a call: the one that it names, or else its grant's only one. */
export function purposeOf(named: string | undefined, { leaf }: Chain): string | undefined {
  const { purposes } = leaf.statement;
  return named ?? (purposes?.length === 1 ? purposes[0] : undefined);
}

export const blockedPrincipal = (id: string): Reason => ({ code: 'PRINCIPAL_BLOCKED', detail: `${id} is blocked` });

/** Notice is given for the last fifth of a grant's term, within these bounds. */
const LEAST_NOTICE_MS = HOUR_MS;
const MOST_NOTICE_MS = 7 * DAY_MS;

/** A span as a person would say it, such as "3 hours". */
export function roughly(ms: number): string {
  const [unit, unitMs] =
    ms >= 2 * DAY_MS ? ['day', DAY_MS] : ms >= 2 * HOUR_MS ? ['hour', HOUR_MS] : ['minute', MINUTE_MS];
  const count = Math.max(1, Math.round(ms / unitMs));
  return `${count} ${unit}${count === 1 ? '' : 's'}`;
}

/** For a grant in force that will soon lapse: when, and what to do. One that follows its parent leaves that to the parent. */
export function expiryNotice(grant: Grant & GrantState, nowMs: number): string | undefined {
  const { id, state, endsAtMs, termMs, inheritsExpiry, statement } = grant;
  const leftMs = endsAtMs - nowMs;
  const noticeMs = Math.min(MOST_NOTICE_MS, Math.max(LEAST_NOTICE_MS, termMs / 5));
  const followsParent = inheritsExpiry && endsAtMs === Date.parse(statement.expires_at);
  if (state !== 'active' || followsParent || leftMs <= 0 || leftMs > noticeMs) return undefined;
  return `the grant ${id} expires in ${roughly(leftMs)}, at ${formatInstant(endsAtMs)}. Renew it with "procura grants renew ${shellWord(id)}".`;
}
