/** Whether an answer that was given in Slack counts. It needs all that one in the console does, and a message that showed the whole request. */

import { asApprover, type KnownPerson } from '../../deployment/config/people.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { wholeRequest } from '../../evidence/notices/request.ts';
import { refuseAnswer } from '../../ledger/answer.ts';
import { isAsked, needsPasskey } from '../../ledger/approvers.ts';
import { refusal } from '../../util/errors.ts';
import { Approvals } from './approvals.ts';
import { isAgent } from './credentials.ts';

interface SlackAnswer {
  readonly approvalId: string;
  readonly digest: string;
  readonly verdict: 'approved' | 'rejected';
  /** The member who clicked, and who that is in `people`. */
  readonly user: string;
  readonly person: KnownPerson | undefined;
}

/** Throws if it does not count, and records that. */
export async function answerFromSlack(tenant: Tenant, answer: SlackAnswer): Promise<void> {
  const { approvalId, digest, verdict, user } = answer;
  const approval = await tenant.approval(approvalId);
  if (!approval) throw refusal('APPROVAL_NOT_FOUND', 'there is no such approval');
  const person = answer.person && asApprover(tenant.config, answer.person);
  const refused = async (why: string) => {
    const error = refusal('APPROVER_NOT_ALLOWED', why);
    const details = { by: person?.id ?? `slack:${user}`, via: 'slack', reasonCodes: error.reasonCodes };
    await tenant.commit(refuseAnswer(approval, details));
    return error;
  };
  if (!person) throw await refused('your Slack account is not that of a known person');
  if (!isAsked(person, approval) || (await isAgent(tenant, person.id, ...person.aliases)))
    throw await refused('this request is not put to you');
  if (verdict === 'approved' && needsPasskey(person, approval))
    throw await refused('this request needs a passkey.\nApprove it in the console.');
  if (verdict === 'approved' && !wholeRequest(approval))
    throw await refused('a message cannot show all of this request.\nApprove it in the console.');
  await new Approvals(tenant).answerAs(
    approvalId,
    verdict,
    { by: person.id, digest },
    { isVerified: true, via: 'slack' },
  );
}
