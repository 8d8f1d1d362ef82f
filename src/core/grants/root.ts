import { ProcuraError, type Reason } from '../../util/errors.ts';
import { formatInstant, parseDuration } from '../../util/time.ts';
import { type ChildDraft, ENTITY_TYPES, type Entity, type RootDraft, type Statement } from './statement.ts';

/** The parts of AADP that are off unless the configuration turns them on. */
export interface Permitted {
  readonly impersonation: boolean;
  readonly experimentalPrincipals: boolean;
}

export const acceptedPrincipalTypes = ({ experimentalPrincipals }: Permitted): Entity['type'][] =>
  ENTITY_TYPES.filter((type) => experimentalPrincipals || (type !== 'ai' && type !== 'collective'));

/** What the issuer supplies where a draft is silent. */
export interface Minting {
  readonly id: string;
  readonly nowMs: number;
  /** The context in which a child is delegated, which it then cannot leave. */
  readonly context?: string | undefined;
}

/** Completes a root grant, or throws why it cannot stand. */
export function completeRoot(draft: RootDraft, { id, nowMs }: Minting, permitted: Permitted): Statement {
  const { delegation_chain, delegation, inspection, ...stated } = draft;
  const redelegation = delegation?.redelegation ?? false;
  const statement: Statement = {
    ...stated,
    aadp_version: '0.1',
    authority_id: draft.authority_id ?? id,
    relationship: draft.relationship ?? (draft.principal.id === draft.actor.id ? 'direct' : 'delegated'),
    authority_source: draft.authority_source ?? { type: 'local_runtime_policy' },
    delegation: { ...delegation, redelegation, max_depth: delegation?.max_depth ?? (redelegation ? 1 : 0) },
    inspection: { required: 'I0', ceiling: 'I3', redisclosure: false, training_use: false, ...inspection },
    issued_at: draft.issued_at ?? formatInstant(nowMs),
  };
  const reasons = [...contradictions(statement, draft, nowMs), ...laundering(statement, draft, permitted)];
  if (!acceptedPrincipalTypes(permitted).includes(statement.principal.type)) {
    const detail = `the principal type "${statement.principal.type}" is off. Set aadp.experimental_principals.`;
    reasons.push({ code: 'UNSUPPORTED_PRINCIPAL', detail });
  }
  if (reasons.length > 0) throw new ProcuraError(reasons);
  return statement;
}

function* laundering(statement: Statement, draft: RootDraft, permitted: Permitted): Generator<Reason> {
  const code = 'AUTHORITY_LAUNDERING';
  if (draft.parent_authority_id !== undefined || draft.delegation_chain?.length || draft.delegation?.current_depth) {
    yield { code, detail: 'a root grant cannot claim a parent or a delegation chain. Delegate it from its parent.' };
  }
  if (statement.relationship === 'direct' && statement.principal.id !== statement.actor.id) {
    yield { code, detail: 'a direct grant has one principal and actor, and these differ. Write "delegated".' };
  }
  if (statement.relationship === 'impersonated' && !permitted.impersonation) {
    yield { code, detail: 'impersonation is off. Write "delegated", or set aadp.impersonation.' };
  }
}

const invalid = (detail: string): Reason => ({ code: 'GRANT_INVALID', detail });

/** Terms that contradict each other, and restrictions that Procura could only ignore. */
export function* contradictions(statement: Statement, draft: ChildDraft, nowMs: number): Generator<Reason> {
  const { inspection, approval, renewal, not_before, expires_at } = statement;
  if (inspection.required > inspection.ceiling) {
    yield invalid(`inspection.required ${inspection.required} is above the ceiling ${inspection.ceiling}`);
  }
  if (not_before && Date.parse(not_before) >= Date.parse(expires_at)) {
    yield invalid('not_before is not before expires_at, so the grant could never be used');
  }
  if ((draft.revocation?.status ?? 'active') !== 'active')
    yield invalid('revocation.status of a new grant must be "active"');
  if (approval?.type === 'organization' || approval?.type === 'external_authority') {
    yield invalid(`approval.type "${approval.type}" cannot be enforced. Name the approvers in a rule.`);
  }
  if (approval?.type === 'none' && (approval.required || approval.threshold)) {
    yield invalid('approval.type is "none", yet an approval is asked for');
  }
  if (approval?.type === 'principal' && (approval.threshold ?? 1) > 1) {
    yield invalid('approval.type is "principal", who is one approver, yet the threshold is higher');
  }
  if (renewal?.required && !renewal.interval) yield invalid('renewal.required needs renewal.interval');
  if (renewal?.max_continuous_duration && Date.parse(statement.issued_at) > nowMs + 60_000) {
    yield invalid('issued_at is in the future, which would stretch renewal.max_continuous_duration');
  }
}

/** When a grant stops working: its expiry, or sooner if its renewal terms say so. */
export function endOf({ expires_at, issued_at, renewal }: Statement, renewedAtMs: number): number {
  const { interval, max_continuous_duration, required } = renewal ?? {};
  return Math.min(
    Date.parse(expires_at),
    interval && required !== false ? renewedAtMs + parseDuration(interval) : Infinity,
    max_continuous_duration ? Date.parse(issued_at) + parseDuration(max_continuous_duration) : Infinity,
  );
}
