import * as z from 'zod';
import { subjectOf } from '../../core/records/passkey.ts';
import { Approvals } from '../../engine/admin/approvals.ts';
import { standingOptions, standingTerms } from '../../engine/admin/standing.ts';
import { notPending } from '../../ledger/answer.ts';
import { stateAt } from '../../ledger/approvals.ts';
import { isAsked } from '../../ledger/approvers.ts';
import { passkeyRefusal } from '../../ledger/identity/passkeys.ts';
import type { Approval, StandingTerms } from '../../ledger/rows/approvals.ts';
import { refusal } from '../../util/errors.ts';
import { strict } from '../../util/fields.ts';
import { askFor, ceremoniesOf } from '../console/passkeys.ts';
import type { OperatorCaller } from '../identity/authenticator.ts';
import { assertion, type Ceremonies } from '../identity/ceremonies.ts';
import type { PersonCaller } from '../identity/people.ts';
import { mayRevoke } from '../views/standing.ts';
import { seesAllApprovals, seesApproval } from '../views/viewer.ts';
import { by } from './grants.ts';
import { operatorOrPerson, person, route, viewerOf } from './route.ts';
import { approval } from './schemas.ts';

type Answerer = OperatorCaller | PersonCaller;

const approver = operatorOrPerson('approver');

/** An approver may answer any. To someone else, one that does not name them does not exist. */
async function answerable(who: Answerer, id: string, may: typeof mayRevoke = isAsked): Promise<Approval> {
  const row = await who.engine.tenant.approval(id);
  if (row && may(viewerOf(who), row)) return row;
  throw refusal('APPROVAL_NOT_FOUND', `there is no approval ${id}`);
}

const approvalsOf = ({ engine }: Answerer) => new Approvals(engine.tenant);

function proofOf(who: Answerer) {
  const { verified, aliases, groups } = viewerOf(who);
  return { isVerified: verified, aliases, groups };
}

const consentTo = ({ engine, operator }: Answerer, { id, digest }: Approval, offered: StandingTerms | undefined) =>
  subjectOf({ tenant: engine.config.tenant, by: operator.id, approvalId: id, digest, offered });

async function confirmation(ceremonies: Ceremonies, given: z.output<typeof assertion>, subject: string) {
  const use = await ceremonies.asserted(given, subject);
  const { userHandle, ...signed } = given.response;
  const { id, addedAtSeq: added } = use.passkey;
  return { use, recorded: { v: 1, id, added, origin: ceremonies.origin, ...signed } as const };
}

/** Gives what a passkey must sign to approve this request on these terms. It is not a part of `/v1`. */
export const CHALLENGE = route('POST /console/api/approvals/{id}/challenge', {
  gate: person,
  body: strict({ digest: z.string(), standing: standingOptions.optional() }),
  async handle({ id, body: { digest, standing }, ...asked }) {
    const row = await answerable(asked.who, id);
    const state = stateAt(row, asked.who.engine.tenant.store.nowMs());
    if (state !== 'pending') throw notPending(row, state);
    if (digest !== row.digest) throw refusal('DIGEST_MISMATCH', 'this approval holds another request');
    return askFor(asked, consentTo(asked.who, row, standing && standingTerms(standing, row)));
  },
});

export const ANSWERS = [
  route('GET /v1/approvals/{id}', {
    summary: 'Show all that a request holds, secret arguments included.',
    gate: approver,
    response: approval,
    async handle({ who, id }) {
      const { principal } = await answerable(who, id);
      return approvalsOf(who).showAmong(id, seesAllApprovals(viewerOf(who)) ? undefined : principal);
    },
  }),
  route('POST /v1/approvals/{id}/approve', {
    summary: 'Approve the request with this digest. The agent must then repeat the call.',
    gate: approver,
    body: strict({
      digest: z.string().describe('The one that the approver was shown.'),
      note: z.string().optional(),
      standing: standingOptions.optional(),
      passkey: assertion.optional().describe('A WebAuthn assertion, which only a session of the console can give.'),
    }),
    response: approval,
    async handle({ who, id, body: { passkey, ...body }, site, reply }) {
      const row = await answerable(who, id);
      const confirm = (offered: StandingTerms | undefined) => {
        if (!passkey || !('session' in who)) throw passkeyRefusal('only a login to the console can present one');
        return confirmation(ceremoniesOf({ who, site, reply }), passkey, consentTo(who, row, offered));
      };
      const proof = { ...proofOf(who), ...(passkey && { confirm }) };
      return approvalsOf(who).answerAs(id, 'approved', by(who, body), proof);
    },
  }),
  route('POST /v1/approvals/{id}/reject', {
    summary: 'Reject a request, with a note that the agent receives.',
    gate: approver,
    body: strict({ digest: z.string().optional(), note: z.string().optional() }),
    response: approval,
    async handle({ who, id, body }) {
      await answerable(who, id);
      return approvalsOf(who).answerAs(id, 'rejected', by(who, body), proofOf(who));
    },
  }),
  route('GET /v1/standing-approvals', {
    summary: 'List the standing approvals that are in force.',
    gate: operatorOrPerson('approver', 'operator', 'auditor'),
    response: z.array(approval),
    handle: ({ who }) => approvalsOf(who).standingWhere((row) => seesApproval(viewerOf(who), row)),
  }),
  route('POST /v1/standing-approvals/{id}/revoke', {
    summary: 'End a standing approval. The next such call asks again.',
    gate: operatorOrPerson('approver', 'operator'),
    body: strict({ reason: z.string().optional() }),
    response: approval,
    async handle({ who, id, body }) {
      await answerable(who, id, mayRevoke);
      return approvalsOf(who).revoke(id, by(who, body));
    },
  }),
];
