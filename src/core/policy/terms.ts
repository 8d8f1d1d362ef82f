import { HOUR_MS } from '../../util/time.ts';
import { issuedDigest, type Link } from '../grants/chain.ts';
import type { Tool } from '../request/tool.ts';
import type { Rule } from './compile.ts';
import { MAX_STANDING_MS } from './rules.ts';

const DEFAULT_TTL_MS = 72 * HOUR_MS;

/** What one rule, grant or service demands of an approval. When several ask, each must be satisfied. */
export interface ApprovalTerms {
  readonly rule?: string;
  readonly grant?: string;
  readonly service?: string;
  /** If it asks because the service's tool is new or has changed: how. */
  readonly change?: string;
  /** The digest of whichever asked. An approval is bound to it. */
  readonly digest: string;
  readonly ttlMs: number;
  readonly quorum: number;
  readonly approvers?: readonly string[] | undefined;
  /** Whoever answers must be on this list too. */
  readonly among?: readonly string[] | undefined;
  readonly excludePrincipal?: boolean | undefined;
  readonly passkey?: boolean | undefined;
  /** For how long it lets an approval stand for other calls too. */
  readonly standingMs?: number | undefined;
}

export function termsOfRule({ stated: { name, approval = {} }, digest }: Rule): ApprovalTerms {
  const { ttl = DEFAULT_TTL_MS, quorum = 1, approvers, exclude_principal, passkey, standing } = approval;
  const standingMs = standing === true ? MAX_STANDING_MS : standing || undefined;
  return {
    rule: name,
    digest,
    ttlMs: ttl,
    quorum,
    approvers,
    excludePrincipal: exclude_principal,
    passkey,
    standingMs,
  };
}

/** A person's confirmation, which a service takes in place of an inspection. */
export const termsOfService = (service: string): ApprovalTerms => ({
  service,
  digest: `confirmation for ${service}`,
  ttlMs: DEFAULT_TTL_MS,
  quorum: 1,
});

/** A tool that no person has accepted as it is now. A replay knows only that it was so. */
export const termsOfChange = ({ service, unaccepted }: Tool): ApprovalTerms => ({
  service,
  change: unaccepted?.how ?? '',
  digest: `unaccepted ${unaccepted?.digest}`,
  ttlMs: DEFAULT_TTL_MS,
  quorum: 1,
});

export function termsOfGrant(link: Link): ApprovalTerms | undefined {
  const { approval, authority_id, principal, limits } = link.statement;
  const { type = 'none', threshold, required = type !== 'none' || threshold !== undefined } = approval ?? {};
  if (!required) return undefined;
  const named = limits?.approvers;
  return {
    grant: authority_id,
    digest: issuedDigest(link),
    ttlMs: DEFAULT_TTL_MS,
    quorum: threshold ?? (type === 'multi_party' ? 2 : 1),
    approvers: type === 'principal' ? [principal.id] : named,
    among: type === 'principal' ? named : undefined,
    excludePrincipal: type === 'reviewer' || undefined,
  };
}

/**
 * A grant that names approvers and asks for nothing itself: when something else asks, one of them must agree. Their
 * approval can stand, but not for always.
 */
export const termsOfApprovers = (link: Link): ApprovalTerms | undefined =>
  link.statement.limits?.approvers && {
    grant: link.id,
    digest: issuedDigest(link),
    ttlMs: Number.MAX_SAFE_INTEGER,
    quorum: 1,
    approvers: link.statement.limits.approvers,
    standingMs: MAX_STANDING_MS,
  };
