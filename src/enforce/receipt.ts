import { formatInstant } from '../base/time.ts';
import { RECEIPT_TYPE, type SignedReceipt } from '../inspection/disclosure.ts';
import type { Decided } from './proposal.ts';
import type { Runtime } from './runtime.ts';

/** The receipt that goes with a call in place of an inspection. It is handed over only once the call is reserved. */
export async function signReceipt(
  { tenant }: Runtime,
  { decisionId, input, beside, verdict }: Decided,
): Promise<string> {
  const receipt: SignedReceipt = {
    decisionId,
    tenant: input.principal.tenantId,
    service: beside.request.tool.service,
    tool: input.request.action,
    actor: input.agent.id,
    principal: input.principal.id,
    grant: input.authority.grantId,
    grantDigest: input.authority.grantDigest,
    requestDigest: input.request.canonicalDigest,
    policyDigest: verdict.decision.policyDigest,
    issuedAt: formatInstant(Date.parse(input.context.now)),
  };
  // Most processes never sign, and start sooner without the library.
  const { sign } = await import('../inspection/sign.ts');
  return sign(tenant.signers.evidence, RECEIPT_TYPE, receipt);
}
