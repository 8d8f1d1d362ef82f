import type { Statement } from '../authority/statement.ts';
import { HOUR_MS } from '../base/time.ts';
import type { Rule } from './compile.ts';

const DEFAULT_TTL_MS = 72 * HOUR_MS;

/** What one rule, grant or service demands of an approval. When several ask, each must be satisfied. */
export interface ApprovalTerms {
  readonly rule?: string;
  readonly grant?: string;
  readonly service?: string;
  /** The digest of whichever asked. An approval is bound to it. */
  readonly digest: string;
  readonly ttlMs: number;
  readonly quorum: number;
  readonly approvers?: readonly string[] | undefined;
  readonly excludePrincipal?: boolean | undefined;
  readonly passkey?: boolean | undefined;
}

export function termsOfRule({ stated: { name, approval = {} }, digest }: Rule): ApprovalTerms {
  const { ttl = DEFAULT_TTL_MS, quorum = 1, approvers, exclude_principal, passkey } = approval;
  return { rule: name, digest, ttlMs: ttl, quorum, approvers, excludePrincipal: exclude_principal, passkey };
}

/** A person's confirmation, which a service takes in place of an inspection. */
export const termsOfService = (service: string): ApprovalTerms => ({
  service,
  digest: `confirmation for ${service}`,
  ttlMs: DEFAULT_TTL_MS,
  quorum: 1,
});

export function termsOfGrant(
  { approval, authority_id, principal }: Statement,
  digest: string,
): ApprovalTerms | undefined {
  const { type = 'none', threshold, required = type !== 'none' || threshold !== undefined } = approval ?? {};
  if (!required) return undefined;
  return {
    grant: authority_id,
    digest,
    ttlMs: DEFAULT_TTL_MS,
    quorum: threshold ?? (type === 'multi_party' ? 2 : 1),
    approvers: type === 'principal' ? [principal.id] : undefined,
    excludePrincipal: type === 'reviewer' || undefined,
  };
}
