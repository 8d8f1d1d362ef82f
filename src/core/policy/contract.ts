import type { Reason } from '../../util/errors.ts';
import { type Digest, digest, digestOfText, type JsonObject, quote } from '../../util/json.ts';
import { timestamp } from '../../util/time.ts';
import type { Authentication } from '../grants/assurance.ts';
import type { Chain } from '../grants/chain.ts';
import { type ToolRequest, traitsOf } from '../request/request.ts';
import type { Loaded } from './compile.ts';
import type { History } from './lookback.ts';

export const DECISION_TTL_MS = 30_000;

/** Rises whenever the same policy can decide the same call otherwise than it did. Each decision's record has it. */
export const SEMANTICS = 2;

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

/** The digest of an input. Its keys are fixed, so its RFC 8785 form is spelled out. */
export function inputDigestOf(
  { agent, authority, context, principal, request }: RuntimeDecisionInput,
  canonicalDigest = request.canonicalDigest,
): Digest {
  return digestOfText(
    `{"agent":{"id":${quote(agent.id)},"version":${quote(agent.version)}},` +
      `"authority":{"grantDigest":${quote(authority.grantDigest)},"grantId":${quote(authority.grantId)}},` +
      `"context":{"now":${quote(context.now)},"riskClass":${quote(context.riskClass)},"stateVersion":${quote(context.stateVersion)}},` +
      `"principal":{"id":${quote(principal.id)},"status":${quote(principal.status)},"tenantId":${quote(principal.tenantId)}},` +
      `"request":{"action":${quote(request.action)},"canonicalDigest":${quote(canonicalDigest)},"resource":${quote(request.resource)}}}`,
  );
}

/**
 * All that `decide` reads besides its input. The input's digests bind all of it but the policy, whose digest the decision
 * carries, and the history, which is known only in the transaction that records it.
 */
export interface Circumstances {
  readonly request: ToolRequest;
  readonly purpose: string | undefined;
  /** Covers the request and its purpose. */
  readonly requestDigest: string;
  readonly chain: Chain;
  /** Why its principal or its actors are blocked. */
  readonly blocks: readonly Reason[];
  readonly authentication: Authentication | undefined;
  /** For each item of the request. */
  readonly facts: readonly JsonObject[];
  /** Why the facts could not be had. */
  readonly missing: readonly Reason[];
  /** The facts whose system of record knows nothing of an item. */
  readonly notFound: readonly string[];
  readonly history: History;
  readonly seen: readonly string[];
  readonly hints: JsonObject;
  /** The call runs in Procura's sandbox. */
  readonly isConfined: boolean;
  readonly policy: Loaded;
}

export function inputOf(
  tenantId: string,
  agent: RuntimeDecisionInput['agent'],
  { request, requestDigest, chain, blocks, facts, seen, hints, isConfined }: Circumstances,
  nowMs: number,
): RuntimeDecisionInput {
  const isBlocked = blocks.some(({ code }) => code === 'PRINCIPAL_BLOCKED');
  const state = { confined: isConfined || undefined, facts, hints, seen, traits: traitsOf(request) };
  return {
    principal: { id: chain.leaf.statement.principal.id, tenantId, status: isBlocked ? 'blocked' : 'active' },
    agent,
    authority: { grantId: chain.leaf.id, grantDigest: chain.digest },
    request: {
      action: request.tool.action,
      resource: request.resources.map(({ uri }) => uri).join(' '),
      canonicalDigest: requestDigest,
    },
    context: { now: timestamp(nowMs), riskClass: request.tool.riskClass, stateVersion: digest(state) },
  };
}

export const expiredDecision: Reason = {
  code: 'DECISION_EXPIRED',
  detail: 'the decision expired before the call left',
};
