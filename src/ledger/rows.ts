import { hash } from 'node:crypto';
import type { Authentication } from '../core/grants/assurance.ts';
import type { Grant, GrantState } from '../core/grants/chain.ts';
import { exactId, looseId } from '../core/grants/party.ts';
import type { ApprovalTerms } from '../core/policy/terms.ts';
import type { Parties, ReservationState } from '../core/records/record.ts';
import { boundedCache, getOrInsert } from '../util/cache.ts';
import type { JsonObject } from '../util/json.ts';
import type { Amount, Money } from '../util/money.ts';
import type { Quantity } from '../util/quantity.ts';
import type { Detail, Meter } from './meter.ts';
import type { Alias, Payment, Refund, Share, Sighting, Tally } from './payment-rows.ts';

/** What a grant and its descendants have used. */
export interface Account extends Detail {
  readonly id: string;
  readonly calls: number;
  readonly meters: Readonly<Record<string, Meter>>;
  /** For a root grant, the weight of the holds under it. */
  readonly holds?: number | undefined;
}

export interface Nonce {
  readonly id: string;
  readonly decisionId: string;
  /** The request and its caller, under the deployment's secret, if a retry is to get its answer. */
  readonly request?: string | undefined;
  readonly dueAtMs: number;
}

/** What the call that used a nonce was told. */
export interface KeptAnswer extends Nonce {
  readonly principal: string;
  /** Its outcome, encrypted. One that was too large is not kept. */
  readonly sealed: string | undefined;
  /** The tool refused it, and would again. It answers a retry although the nonce was given back. */
  readonly isFinalRefusal: boolean;
  /** It ended without its reply, which this process may still get. A retry waits for that until then. */
  readonly awaited?: { readonly process: string; readonly untilMs: number } | undefined;
}

/** What a call, or one item of a batch, says that it does. */
export interface BusinessEvent {
  readonly tool: string;
  /** The scope that its tool stated then. */
  readonly scope?: string | undefined;
  /** The arguments of its key, in their declared order and as they were spelled. */
  readonly key: readonly (readonly [name: string, text: string])[];
  readonly money?: Amount | undefined;
  /** If it is one of several payments of a key: the id of their tally, and whether an argument tells them apart. */
  readonly instalment?: { readonly of: string; readonly isNamed: boolean } | undefined;
  readonly isRefund?: true | undefined;
}

/** A business key that is taken or once was, or a person's rejection of one. */
export interface Claim {
  readonly id: string;
  /** The call that has it, or that was rejected. A key that was given back has none. */
  readonly decisionId?: string | undefined;
  readonly atMs?: number | undefined;
  readonly event?: BusinessEvent | undefined;
  /** What it shares with every event that could be the same one. */
  readonly bucket?: string | undefined;
  /** Its part in the next idempotency key, if that is not the one that its id gives. */
  readonly token?: string | undefined;
  /** Whose call it was. The keys of formats 1 and 2 have none. */
  readonly principal?: string | undefined;
  /** After an erasure, in place of the event's texts: each one's spellings, under the deployment's secret. */
  readonly concealed?: readonly (readonly string[])[] | undefined;
  /** Likewise the token, encrypted. */
  readonly sealedToken?: string | undefined;
  readonly rejection?: { readonly approvalId: string; readonly by: string; readonly note?: string | undefined };
}

/** What a reservation was made for. Dispatch and settlement must present it. */
export interface Ticket extends Parties {
  /** The decision's id. */
  readonly id: string;
  readonly tool: string;
  readonly inputDigest: string;
  readonly policyDigest: string;
  readonly expiresAtMs: number;
  /** For each grant of the chain. */
  readonly actors: readonly string[];
  readonly revisions: readonly number[];
  readonly accounts: readonly string[];
  readonly money: readonly Money[];
  /** For a batch of several payments, the money of each. */
  readonly items?: readonly Money[] | undefined;
  readonly keys: readonly string[];
  readonly nonce?: string | undefined;
  /** The most that it can use, until it first ends. */
  readonly uses?: readonly Quantity[] | undefined;
  readonly shares?: readonly Share[] | undefined;
  /** A refund has this in place of `money`. */
  readonly refund?: Refund | undefined;
  /** The account at its provider that it names. */
  readonly account?: string | undefined;
  /** Who will settle it: a process that is registered with the store, or a remote one that has this long after dispatch. */
  readonly process: string;
  readonly remoteTimeoutMs?: number | undefined;
  /** For whoever has to reconcile it: the resources, and as JSON text the arguments of its key and of its lookups. */
  readonly subject?:
    | { readonly resources: readonly string[]; readonly args: string; readonly asked?: string | undefined }
    | undefined;
  /** The approval that it used. Only its reservation knows. */
  readonly approvalId?: string | undefined;
}

/** It is kept while it is open, and for a while after an operator reconciles it, in case a late reply disagrees. */
export interface Reservation extends Ticket {
  readonly state: ReservationState;
  readonly sinceMs: number;
  readonly cause?: string | undefined;
  /** What its tool was given to recognise a repeat. */
  readonly idempotencyKey: string;
  /** What its provider calls it. */
  readonly reference?: string | undefined;
  /** What it adds to its root's holds. */
  readonly weight?: number | undefined;
  readonly dueAtMs?: number;
}

export type ApprovalState = 'pending' | 'approved' | 'rejected' | 'used' | 'expired' | 'cancelled';

/** The terms of a rule, a grant or a service; or, with `repeat`, of the ledger, when nothing else asks. */
export type Ask = ApprovalTerms & { readonly repeat?: true };

/** What an approver is shown. */
export interface ApprovalRequest extends Parties {
  /** Covers the request, the chain, the facts and whatever asked. */
  readonly digest: string;
  readonly tool: string;
  /** Every actor of the chain. None of them can answer. */
  readonly actors: readonly string[];
  readonly purpose?: string | undefined;
  /** Each item's resources, money and facts. It is JSON text, like `args`, so that no number is rounded. */
  readonly items: string;
  /** With secrets redacted. */
  readonly args: string;
  /** The same with the secrets in it, encrypted. It is erased when the approval is no longer pending. */
  readonly sealedArgs?: string | undefined;
  readonly asks: readonly Ask[];
  /** The resources that it would stand for, if they are not all those of its items. */
  readonly scope?: readonly string[] | undefined;
  /** The session of the coding agent that asks. */
  readonly run?: string | undefined;
  /** The context that the host named, if it named one. */
  readonly context?: string | undefined;
  /** Who may answer without the approver's role: those whom a rule or an operator's grant names. */
  readonly invited?: readonly string[];
  /** A rejection is remembered for each of these. */
  readonly events?: readonly BusinessEvent[] | undefined;
  /** The earlier calls and rejections that it may repeat, as JSON text. */
  readonly precedents?: string | undefined;
}

/** What an approver offers beyond the one request. */
export interface StandingTerms {
  readonly forMs: number;
  /** In all, the request itself included. */
  readonly calls?: number | undefined;
  /** Patterns, as in a grant. */
  readonly resources: readonly string[];
  /** The most that one call may move, in place of the request's own amount. */
  readonly amount?: Amount | undefined;
  /** Only for this session of a coding agent. */
  readonly run?: string | undefined;
}

/** What else a provider calls a person. An alias may exclude them, and never admits them. */
export interface Aliased {
  readonly aliases?: readonly string[] | undefined;
}

export interface Answered extends Aliased {
  readonly by: string;
  readonly atMs: number;
  /** Those that the request names, and that they were in then. */
  readonly groups?: readonly string[] | undefined;
  readonly verified: boolean;
  readonly passkey?: true | undefined;
  readonly standing?: StandingTerms | undefined;
}

export interface Approval extends ApprovalRequest {
  readonly id: string;
  readonly state: ApprovalState;
  readonly decisionId: string;
  /** Where it was requested in the log. */
  readonly seq: number;
  readonly createdAtMs: number;
  readonly expiresAtMs: number;
  readonly answers: readonly Answered[];
  /** Once approved so, it covers other calls too, until it expires. */
  readonly standing?: Omit<StandingTerms, 'forMs'> & { readonly used: number };
  readonly note?: string | undefined;
  /** It no longer answers for its request: it was used, cancelled, or has expired. */
  readonly closed?: true | undefined;
  readonly dueAtMs: number;
}

const grantKeys = boundedCache<[key: string]>(10_000);

/** Eight characters for each grant, so that what lies under a grant has a key that starts with that grant's. */
export const pathKey = (path: readonly string[]): string =>
  path
    .map((id) => getOrInsert(grantKeys, id, (): [string] => [hash('sha256', id, 'base64url').slice(0, 8)])[0])
    .join('');

/** Finds the pending approvals of one request. */
export const requestKey = ({ chain, digest }: ApprovalRequest): string => `${pathKey(chain)} ${digest}`;

/** Finds its approval while that is unused. Without a digest, it starts the keys of all such under this very grant. */
export const approvedKey = ({ chain, digest = '' }: { chain: readonly string[]; digest?: string }): string =>
  `${pathKey(chain)} approved ${digest}`;

/** Finds its rejection, which is not under its grant, because no end of the grant cancels it. */
export const rejectionKey = ({ digest }: ApprovalRequest): string => ` rejected ${digest}`;

/** A coding agent's sub-agents last for minutes, so what stands for one of them stands for all under their root. */
export const standsUnder = ({ chain, run }: ApprovalRequest): readonly string[] =>
  run === undefined ? chain : chain.slice(0, 1);

/** Finds the approvals that stand for a grant and a tool. */
export const standingKey = (request: ApprovalRequest): string =>
  `${pathKey(standsUnder(request))} ${hash('sha256', request.tool)}`;

/** Starts the keys of the reservations in one state under a grant. */
export const reservationKey = (state: ReservationState, path: readonly string[] = []): string =>
  `${state} ${pathKey(path)}`;

/** A grant that was stopped or renewed, and may still have approvals under it that say they are open. */
export interface Sweep {
  readonly id: string;
  readonly path: readonly string[];
  readonly seq: number;
}

export const SWEEPS = 'sweeps';

/** Counts the pending approvals under a root grant, while it has any. */
export interface Backlog {
  readonly id: string;
  readonly waiting: number;
}

export interface Context {
  readonly id: string;
  /** The account of the root grant that first used it. */
  readonly root: string;
  readonly principal: string;
  /** When a tool with each label was last called. */
  readonly labels: readonly (readonly [label: string, atMs: number])[];
}

/** An agent that can log in. */
export interface Agent {
  readonly id: string;
  readonly version: string;
  /** Its public key, and that key's RFC 7638 thumbprint. */
  readonly jwk: JsonObject;
  readonly keyId: string;
  /** It is a host that keeps its runs' memories apart, so it may name a context when it logs in. */
  readonly namesContexts?: true | undefined;
}

export const ROLES = ['operator', 'approver', 'auditor', 'enforcer', 'verifier'] as const;

export type Role = (typeof ROLES)[number];

/** A person or a system that holds a credential for the operators' routes. */
export interface Operator {
  readonly id: string;
  readonly roles: readonly Role[];
  /** The service that a verifier speaks for. */
  readonly service?: string | undefined;
  readonly secretDigest: string;
  readonly expiresAtMs: number;
}

/** Someone who logs in to the console: as a provider described them, or as whoever made their link did. */
export type Person = Aliased & { readonly id: string } & (
    | {
        readonly issuer: string;
        readonly groups: readonly string[];
        readonly claims?: JsonObject | undefined;
        /** The id of the tenant whose own provider that is. Such a login counts nowhere else. */
        readonly home?: string | undefined;
      }
    | { readonly tenant: string; readonly roles: readonly Role[] }
  );

/** A login to the console, or the one-time link that leads to one. Its id is the digest of its secrets. */
export interface Session {
  readonly id: string;
  readonly person: Person;
  readonly isLink?: true;
  readonly startedAtMs?: number;
  /** The digest of the cookie that a link's user must have. */
  readonly browser?: string | undefined;
  readonly dueAtMs: number;
}

/** A person's yes to one client's request. It lasts as long as its code, and once that is used as long as its grant. */
export interface Consent {
  readonly id: string;
  readonly person: Person;
  readonly authentication: Authentication;
  readonly template: string;
  /** The digest of what they chose. */
  readonly answer: string;
  readonly grant: string;
  readonly client: string;
  readonly redirectUri: string;
  readonly resource: string;
  readonly scope: string | undefined;
  /** PKCE's, and the thumbprint of the key that the client must prove. */
  readonly challenge: string;
  readonly boundTo: string | undefined;
  /** How many of its code and refresh tokens have been used, and when the last was. */
  readonly step: number;
  readonly steppedAtMs: number;
  readonly dueAtMs: number;
}

/** A WebAuthn credential record. */
export interface Passkey {
  /** The digest of `credentialId`, which can be too long for a key. */
  readonly id: string;
  readonly person: string;
  readonly name: string;
  /** In base64url, as is the key, which is in COSE form. */
  readonly credentialId: string;
  readonly publicKey: string;
  readonly rpId: string;
  readonly transports: readonly string[];
  readonly counter: number;
  readonly isBackupEligible: boolean;
  /** The `seq` of its `passkey.added` record. */
  readonly addedAtSeq: number;
  readonly createdAtMs: number;
  readonly lastUsedAtMs?: number;
}

/** A principal's account at a service that needs OAuth. */
export interface Login {
  readonly id: string;
  readonly principal: string;
  readonly service: string;
  readonly connectedAtMs: number;
  /** Changes with the tokens. */
  readonly revision: string;
  /** The tokens and the client that they were given to, encrypted. It is erased when they lapse. */
  readonly sealed?: string | undefined;
  /** Set while a process refreshes them. */
  readonly lease?: string | undefined;
}

/** A person has left the console to connect an account, and has yet to come back. */
export interface LoginAttempt {
  readonly id: string;
  readonly tenant: string;
  readonly service: string;
  /** Its PKCE verifier and its client, encrypted. */
  readonly sealed: string;
  readonly dueAtMs: number;
}

/** Finds a grant from its holder. */
export interface HolderEntry {
  readonly id: string;
  readonly holder?: string | undefined;
  readonly path: readonly string[];
}

export const holderKey = (actor: string, principal?: string): string =>
  JSON.stringify([actor, principal && exactId(principal)]);

/** The last grant that a template made for an actor and a person, with the digest that the template had then. */
export interface Vouched {
  readonly id: string;
  readonly grant: string;
  readonly terms: string;
}

/** Which bundles serve a tenant's calls. */
export interface ReleaseRow {
  readonly id: string;
  readonly revision: number;
  /** The release, under the deployment's secret. */
  readonly sealed: string;
}

/** What a channel has yet to say: how an approval stands, that there is a hold, or all that waits for a person. */
export interface Notice {
  readonly kind: 'approval' | 'hold' | 'summary' | 'reminder';
  readonly id: string;
  /** A person's id. Their address is never stored. */
  readonly to?: string | undefined;
  readonly sinceMs: number;
  readonly failures: number;
  /** When it may next be sent. While a process is sending it, that is the end of its lease. */
  readonly nextAtMs: number;
  readonly sender?: string | undefined;
  /** There has been more news since its sender took it. */
  readonly isOvertaken?: true | undefined;
}

/** How much a person has been told in the present spell. */
export interface Pace {
  readonly to: string;
  readonly sinceMs: number;
  readonly count: number;
  readonly hasSummary?: true;
}

/** What a person was last told of an approval, and what finds their first message about it. */
export interface Told {
  readonly to: string;
  readonly state: string;
  readonly message: string;
}

/** Whom one channel has told of one approval. */
export interface Thread {
  readonly id: string;
  readonly told: readonly Told[];
  readonly dueAtMs: number;
}

export interface Outbox {
  readonly id: string;
  readonly v: 1;
  /** The first record of the log that has not been searched for news. */
  readonly seq: number;
  readonly notices: readonly Notice[];
  readonly paces?: readonly Pace[] | undefined;
  readonly pausedUntilMs?: number;
}

/** How far the upgrade of a tenant's rows has got: its step, and how many that has dealt with, up to which. */
export interface Upgrading {
  readonly id: 'upgrade';
  readonly step: number;
  readonly done: number;
  readonly after: string;
}

/** What archives and erasures have done to a tenant's log. */
export interface Pruning {
  readonly id: string;
  /** Rises with each commit of either, so that whoever read lines can tell that they have not changed since. */
  readonly revision: number;
  /** The records before this one are in archives. */
  readonly archived: number;
  /** Those before this one have been deleted too, unless they are still needed. */
  readonly deleted: number;
  /** The latest archive, and the time of its last record. */
  readonly last?: { readonly file: string; readonly from: number; readonly time: string } | undefined;
  /** Some business keys are kept under the deployment's secret. */
  readonly hasErasedKeys?: true | undefined;
}

/** The process that archives for the retention setting. */
export interface Turn {
  readonly id: string;
  readonly process: string;
  readonly dueAtMs: number;
}

/** The holds of one tool that fell due up to this time have been looked up, or some process is doing so. */
export interface Round {
  readonly id: string;
  readonly untilMs: number;
}

/** The sizes of the latest checkpoints that were handed out in one way. */
export interface Published {
  readonly id: string;
  readonly sizes: readonly number[];
}

/** Which tenant a name stands for. It is a row of the platform's books. */
export interface Registration {
  readonly id: string;
  readonly name: string;
  readonly generation: number;
  /** The first that the name has never had. */
  readonly nextGeneration: number;
  /** Otherwise the name has a tenant only while it has a file. */
  readonly isStored: boolean;
  /** The URLs of the issuers that it has brought. */
  readonly issuers: readonly string[];
  readonly sinceMs: number;
  /** That of the whole register, when this row last changed. */
  readonly revision: number;
}

export const REGISTERED = 'registered';

/** What one caller's MCP clients have told a replica that another is waiting to hear. */
export interface Mailbox {
  readonly id: string;
  readonly letters: readonly { readonly to: string; readonly atMs: number; readonly encrypted: string }[];
  readonly dueAtMs: number;
}

/** Input for an MCP call that waits at another replica, and then that one's answer. */
export interface InputRound {
  readonly id: string;
  readonly stamp: string;
  readonly state: 'offered' | 'taken' | 'answered';
  readonly encrypted: string;
  readonly dueAtMs: number;
}

/** Every table of the store. Each row is JSON, keyed by tenant and id. */
export interface Tables {
  grants: Grant;
  /** Nothing to do with a standing approval, nor `holdings` with a hold: the stored format fixes these two names. */
  standings: GrantState;
  accounts: Account;
  /** A row exists while its party is blocked. */
  blocks: { readonly id: string; readonly role: 'principal' | 'actor' };
  contexts: Context;
  nonces: Nonce;
  keys: Claim;
  reservations: Reservation;
  approvals: Approval;
  holdings: HolderEntry;
  agents: Agent;
  operators: Operator;
  sessions: Session;
  passkeys: Passkey;
  /** Tokens that were revoked and proofs that were used, until they would have expired. Also what upkeep needs. */
  marks:
    | { readonly id: string; readonly dueAtMs: number }
    | Outbox
    | Thread
    | Backlog
    | Sweep
    | LoginAttempt
    | KeptAnswer
    | Vouched
    | Consent
    | Upgrading
    | Pruning
    | Turn
    | Round
    | Registration
    | Pick<Registration, 'id' | 'revision'>
    | { readonly id: string; readonly sealed: string }
    | Published
    | InputRound
    | Mailbox;
  /** By digest. */
  policies: { readonly id: string; readonly text: string };
  /** One row: the last signed checkpoint, and the compact range that extends its tree. */
  checkpoints: {
    readonly id: string;
    readonly size: number;
    readonly hashes: readonly string[];
    readonly note: string;
  };
  /** By span: the hash of each complete subtree of a block or more, from which proofs are made. */
  subtrees: { readonly id: string; readonly hash: string };
  /** Signed policies, by version. */
  bundles: { readonly id: string; readonly jws: string; readonly newest?: true };
  releases: ReleaseRow;
  /** By `service/tool`: the definition that its server gave when it was first seen, as JSON text. One principal's is `of` that tool. */
  pins: { readonly id: string; readonly definition: string; readonly of?: string | undefined };
  logins: Login;
  payments: Payment;
  tallies: Tally | Sighting;
  aliases: Alias;
}

export type Table = keyof Tables;

/** The second key, for the tables that have one. */
const LOOKUPS: { [T in Table]: ((row: Tables[T]) => string | undefined) | undefined } = {
  grants: ({ path }) => pathKey(path),
  standings: ({ root }) => root,
  accounts: undefined,
  blocks: undefined,
  contexts: undefined,
  nonces: undefined,
  keys: ({ decisionId, bucket }) => decisionId && bucket,
  reservations: ({ state, chain, dueAtMs }) => (dueAtMs === undefined ? reservationKey(state, chain) : undefined),
  approvals: (row) => {
    if (row.closed) return undefined;
    if (row.state === 'rejected') return rejectionKey(row);
    return (row.standing ? standingKey : row.state === 'approved' ? approvedKey : requestKey)(row);
  },
  holdings: ({ holder }) => holder,
  agents: ({ id }) => looseId(id),
  operators: ({ secretDigest }) => secretDigest,
  sessions: ({ person }) => person.id,
  passkeys: ({ person }) => person,
  marks: (row) => ('path' in row ? SWEEPS : 'nextGeneration' in row ? REGISTERED : undefined),
  policies: undefined,
  bundles: ({ newest }) => newest && 'newest',
  releases: undefined,
  checkpoints: undefined,
  subtrees: undefined,
  pins: ({ of }) => of,
  logins: undefined,
  payments: undefined,
  tallies: undefined,
  aliases: undefined,
};

export const TABLES = Object.keys(LOOKUPS) as Table[];

export const lookupOf = <T extends Table>(table: T, row: Tables[T]): string | undefined => LOOKUPS[table]?.(row);

export const hasSecret = (row: Tables[Table] | undefined): boolean => {
  const { sealedArgs, sealed }: { id?: string; sealedArgs?: unknown; sealed?: unknown } = row ?? {};
  return (sealedArgs ?? sealed) !== undefined;
};

/** When upkeep should next look at a row. */
export const dueOf = (row: Tables[Table]): number | undefined => ('dueAtMs' in row ? row.dueAtMs : undefined);

/** A large row counts against a limit once for each stretch of this length. */
const UNIT_LENGTH = 4096;

export const weightOf = (...texts: readonly (string | undefined)[]): number =>
  Math.ceil(texts.reduce((length, text = '') => length + text.length, 0) / UNIT_LENGTH);
