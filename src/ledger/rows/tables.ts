import type { Grant, GrantState } from '../../core/grants/chain.ts';
import { looseId } from '../../core/grants/party.ts';
import type { Approval, Backlog } from './approvals.ts';
import type { Account, Claim, Context, KeptAnswer, Nonce, Reservation } from './calls.ts';
import type {
  Agent,
  Consent,
  HolderEntry,
  Login,
  LoginAttempt,
  Operator,
  Passkey,
  Session,
  Vouched,
} from './identity.ts';
import {
  approvedKey,
  pathKey,
  REGISTERED,
  rejectionKey,
  requestKey,
  reservationKey,
  SWEEPS,
  standingKey,
} from './lookups.ts';
import type { InputRound, Mailbox, Outbox, Thread } from './messages.ts';
import type { Alias, Payment, Sighting, Tally } from './payments.ts';
import type { Pruning, Published, Registration, ReleaseRow, Round, Sweep, Turn, Upgrading } from './upkeep.ts';

/** Every table of the store. Each row is JSON, keyed by tenant and id. */
export interface Tables {
  grants: Grant;
  /** Nothing to do with a standing approval, nor `holdings` with a hold: the stored format fixes these two names. */
  standings: GrantState;
  accounts: Account;
  /** A row exists while its party is blocked. `seq` is that of its record. */
  blocks: { readonly id: string; readonly role: 'principal' | 'actor'; readonly seq?: number };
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
  /** Every small row without a table of its own, such as a revoked token or a used proof. Its id says which kind it is. */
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
  /** By digest, with a time at which it was in force. */
  policies: { readonly id: string; readonly text: string; readonly atMs?: number };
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
  bundles: {
    readonly id: string;
    readonly jws: string;
    readonly newest?: true;
    /** By a rule's name, where it was written. It is not signed, and decides nothing. */
    readonly places?: Readonly<Record<string, string>> | undefined;
  };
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
