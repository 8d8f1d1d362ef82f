import { digest } from '../base/canonical.ts';
import { timestamp } from '../base/time.ts';
import type { RuntimeDecisionInput } from './contract.ts';
import type { Circumstances, Identity } from './decide.ts';

/** The contract's input, whose digests bind what travels beside it. */
export function inputOf({ principal, agent }: Identity, beside: Circumstances, nowMs: number): RuntimeDecisionInput {
  const { chain, request, facts, seen, hints } = beside;
  return {
    principal,
    agent,
    authority: { grantId: chain.leaf.id, grantDigest: chain.digest },
    request: {
      action: request.action,
      resource: request.resources.map(({ uri }) => uri).join(' '),
      canonicalDigest: request.digest,
    },
    context: { now: timestamp(nowMs), riskClass: request.tool.riskClass, stateVersion: digest({ facts, hints, seen }) },
  };
}
