/** Why Procura refuses: the closed catalogue of reason codes, and the error that carries them. */

/** What a caller learns about a call. */
export type Status =
  'done' | 'failed' | 'denied' | 'approval_required' | 'invalid' | 'duplicate' | 'unavailable' | 'outcome_unknown';

export type RefusalStatus = Exclude<Status, 'done' | 'failed' | 'outcome_unknown'>;

/**
 * Every reason code, by kind and in order of precedence. A refusal reports the first kind that
 * applies, so nobody is asked to approve an invoice that is already paid.
 */
export const CATALOGUE = {
  request: {
    TOOL_NOT_DECLARED: 'denied',
    TOOL_CHANGED: 'denied',
    ARGUMENTS_INVALID: 'invalid',
    REQUEST_TOO_LARGE: 'invalid',
    MASK_IN_ARGUMENTS: 'invalid',
  },
  authority: {
    GRANT_NOT_FOUND: 'denied',
    GRANT_REVOKED: 'denied',
    GRANT_SUSPENDED: 'denied',
    GRANT_EXPIRED: 'denied',
    GRANT_NOT_YET_VALID: 'denied',
    PRINCIPAL_BLOCKED: 'denied',
    ACTOR_BLOCKED: 'denied',
    ACTOR_MISMATCH: 'denied',
    STEP_UP_REQUIRED: 'denied',
    SCOPE_INSUFFICIENT: 'denied',
    ACTION_NOT_ALLOWED: 'denied',
    RESOURCE_NOT_ALLOWED: 'denied',
    PURPOSE_NOT_ALLOWED: 'denied',
    ARGUMENT_NOT_ALLOWED: 'denied',
  },
  delegation: {
    REDELEGATION_NOT_ALLOWED: 'denied',
    DELEGATION_DEPTH_EXCEEDED: 'denied',
    CHILD_WIDENS_ACTIONS: 'denied',
    CHILD_WIDENS_RESOURCES: 'denied',
    CHILD_WIDENS_PURPOSES: 'denied',
    CHILD_WIDENS_LIMITS: 'denied',
    CHILD_WIDENS_TIME: 'denied',
    CHILD_WIDENS_INSPECTION: 'denied',
  },
  aadp: {
    AUTHORITY_LAUNDERING: 'denied',
    CONFUSED_DEPUTY: 'denied',
    CROSS_PRINCIPAL_LEAKAGE: 'denied',
    INSPECTION_CEILING_EXCEEDED: 'denied',
    STATE_PROVIDER_MISSING: 'denied',
    UNSUPPORTED_PRINCIPAL: 'invalid',
  },
  repeat: {
    REPLAY_DETECTED: 'duplicate',
    DUPLICATE_REQUEST: 'duplicate',
  },
  failure: {
    STORE_ROLLED_BACK: 'unavailable',
    SETUP_NOT_ACCEPTED: 'unavailable',
    ACCOUNT_NOT_CONNECTED: 'unavailable',
    HINT_UNAVAILABLE: 'unavailable',
    POLICY_ERROR: 'unavailable',
    POLICY_BUNDLE_MISSING: 'unavailable',
    POLICY_BUNDLE_INVALID: 'unavailable',
    POLICY_BUNDLE_UNTRUSTED: 'unavailable',
    POLICY_BUNDLE_EXPIRED: 'unavailable',
    POLICY_BUNDLE_STALE: 'unavailable',
    FACTS_UNAVAILABLE: 'unavailable',
    STATE_UNAVAILABLE: 'unavailable',
    STORE_UNAVAILABLE: 'unavailable',
    DECISION_POINT_UNAVAILABLE: 'unavailable',
    SERVICE_UNAVAILABLE: 'unavailable',
    SERVER_OVERLOADED: 'unavailable',
    OBLIGATION_FAILED: 'unavailable',
    LEDGER_INCONSISTENT: 'unavailable',
    INTERNAL_ERROR: 'unavailable',
  },
  policy: {
    POLICY_DENIED: 'denied',
    DECISION_POINT_DENIED: 'denied',
    FACT_NOT_FOUND: 'denied',
  },
  limits: {
    BUDGET_EXCEEDED: 'denied',
    CALL_LIMIT_EXCEEDED: 'denied',
    AMOUNT_EXCEEDED: 'denied',
    PAYMENT_NOT_FOUND: 'denied',
    APPROVAL_LIMIT_EXCEEDED: 'denied',
    HOLD_LIMIT_EXCEEDED: 'denied',
  },
  approval: {
    APPROVAL_REJECTED: 'denied',
    APPROVAL_REQUIRED: 'approval_required',
  },
  enforcement: {
    DIGEST_MISMATCH: 'denied',
    DECISION_EXPIRED: 'denied',
    OBLIGATION_UNSUPPORTED: 'denied',
    CALL_CANCELLED: 'denied',
  },
  administration: {
    GRANT_INVALID: 'invalid',
    GRANT_ID_TAKEN: 'denied',
    RENEWAL_NOT_ALLOWED: 'denied',
    RENEWAL_SHORTENS: 'invalid',
    APPROVAL_NOT_FOUND: 'denied',
    APPROVAL_NOT_PENDING: 'denied',
    APPROVER_NOT_ALLOWED: 'denied',
    PASSKEY_REFUSED: 'denied',
    STANDING_NOT_ALLOWED: 'denied',
    HOLD_NOT_FOUND: 'denied',
    CREDENTIAL_NOT_FOUND: 'denied',
    TENANT_NOT_FOUND: 'denied',
    TENANT_EXISTS: 'denied',
    DECISION_NOT_FOUND: 'denied',
    EVIDENCE_ALTERED: 'denied',
    EVIDENCE_BUSY: 'unavailable',
    POSITION_ARCHIVED: 'denied',
    POSITION_LOST: 'denied',
    SECRET_IN_USE: 'unavailable',
    DECISION_NOT_REPRODUCIBLE: 'denied',
    FIXTURES_FAILED: 'denied',
    CHANGE_NOT_ACKNOWLEDGED: 'denied',
    RELEASE_NOT_ALLOWED: 'denied',
    LOGIN_FAILED: 'denied',
    SANDBOX_UNAVAILABLE: 'unavailable',
    CONFIGURATION_INVALID: 'invalid',
  },
} as const satisfies Record<string, Record<string, RefusalStatus>>;

type Category = keyof typeof CATALOGUE;
export type ReasonCode = { [K in Category]: keyof (typeof CATALOGUE)[K] }[Category];

/** One cause of a refusal. */
export interface Reason {
  readonly code: ReasonCode;
  /** For operators. It may name rules and allowed values, and never quotes a secret. */
  readonly detail: string;
  /** The link of the chain that refused. */
  readonly grant?: string;
  /** The rule that refused or asked. */
  readonly rule?: string;
}

/** A detail about one item of a batch, counted from 1, or with none about the call. */
export const inItem = (item: number | undefined, detail: string): string =>
  item === undefined ? detail : `in item ${item}, ${detail}`;

const ENTRIES = Object.fromEntries(
  Object.entries(CATALOGUE)
    .flatMap(([kind, codes]) => Object.entries(codes).map(([code, status]) => ({ kind, code, status })))
    .map((entry, rank) => [entry.code, { ...entry, rank }]),
) as Record<string, unknown> as Record<ReasonCode, { kind: Category; status: RefusalStatus; rank: number }>;

export const REASON_CODES = Object.keys(ENTRIES) as [ReasonCode, ...ReasonCode[]];

export const statusOf = (code: ReasonCode): RefusalStatus => ENTRIES[code].status;

export const outranks = (code: ReasonCode, other: ReasonCode): boolean => ENTRIES[code].rank < ENTRIES[other].rank;

/** The reasons of the kind that takes precedence, in order. */
export function prevailing(reasons: readonly Reason[]): readonly Reason[] {
  if (reasons.length < 2) return reasons;
  const sorted = reasons.toSorted((a, b) => ENTRIES[a.code].rank - ENTRIES[b.code].rank);
  const kind = ENTRIES[(sorted[0] as Reason).code].kind;
  return sorted.filter((reason) => ENTRIES[reason.code].kind === kind);
}

export function codesOf(reasons: readonly Reason[]): ReasonCode[] {
  const codes: ReasonCode[] = [];
  for (const { code } of reasons) if (!codes.includes(code)) codes.push(code);
  return codes;
}

/** Bad input, or a refused administrative change. A guarded call returns its refusal instead. */
export class ProcuraError extends Error {
  override readonly name = 'ProcuraError';
  readonly reasonCodes: ReasonCode[];
  /** @internal */
  readonly reasons: readonly Reason[];

  /** @internal */
  constructor(reasons: readonly Reason[]) {
    const first = prevailing(reasons);
    super(first.map((reason) => reason.detail).join('\n'));
    this.reasons = first;
    this.reasonCodes = codesOf(first);
  }
}

export const refusal = (code: ReasonCode, detail: string): ProcuraError => new ProcuraError([{ code, detail }]);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The `code` of a system or driver error, such as ENOENT. */
export function errorCode(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}
