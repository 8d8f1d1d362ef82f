export const DECISION_TTL_MS = 30_000;

/** What a decision is made from. The request, chain and facts travel beside it, bound by its digests. */
export type RuntimeDecisionInput = {
  principal: { id: string; tenantId: string; status: 'active' | 'blocked' };
  agent: { id: string; version: string };
  authority: { grantId: string; grantDigest: string };
  request: { action: string; resource: string; canonicalDigest: string };
  context: { now: string; riskClass: string; stateVersion: string };
};

/** An allow holds only for the input with `inputDigest`, until `expiresAt`, and with every obligation met. */
export type RuntimeDecision = {
  effect: 'allow' | 'deny' | 'approval_required';
  reasonCodes: string[];
  inputDigest: string;
  policyDigest: string;
  obligations: string[];
  expiresAt: string;
};
