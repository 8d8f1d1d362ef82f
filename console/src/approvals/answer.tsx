import type { ApprovalDetail } from '../../../src/server/views/contract.ts';
import { AddPasskey } from '../account/page.tsx';
import { post, route } from '../lib/api.ts';
import { assertion } from '../lib/passkeys.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Button, usePauseAfter } from '../parts/button.tsx';
import { Progress, useChange } from '../parts/change.tsx';
import { Confirm, type Entered, Lines, Opens } from '../parts/dialog.tsx';
import { Icon } from '../parts/icon.tsx';
import { Text } from '../parts/text.tsx';
import { GiveLasting, GiveStanding } from './standing.tsx';

const CLOSED = {
  approved: 'Approved. It runs when the agent repeats the call.',
  used: 'Approved, and the agent has made the call.',
  rejected: 'Rejected. The agent is told so if it asks again.',
  expired: 'It expired, so the agent must ask again.',
  cancelled: 'It was cancelled, and covers no call.',
};

const STANDING = (
  <span>
    Standing<span className="roomy"> approval</span>…
  </span>
);

/** The digest is that of the request on the screen, so an answer can cover no other. */
async function approve({ approvalId, digest, viewer }: ApprovalDetail, standing?: object): Promise<string> {
  const terms = { digest, standing };
  const passkey = viewer.needsPasskey
    ? await assertion(route`/console/api/approvals/${approvalId}/challenge`, terms)
    : undefined;
  const { status } = await post<{ status: string }>(route`/v1/approvals/${approvalId}/approve`, { ...terms, passkey });
  return status === 'pending' ? 'Your approval is recorded' : 'Request approved';
}

function Reject({ request: { approvalId, digest }, onClose }: { request: ApprovalDetail; onClose(): void }) {
  async function reject(entered: Entered) {
    await post(route`/v1/approvals/${approvalId}/reject`, { digest, note: entered('note') });
    return 'Request rejected';
  }
  return (
    <Confirm title="Reject this request" action="Reject" isDangerous change={reject} onClose={onClose}>
      <p>The same call is refused until the request would have expired.</p>
      <Lines name="note" label="Note" hint="The agent receives this. Say what it should do instead." rows={3} />
    </Confirm>
  );
}

function standsAt({ status, stands, viewer, progress: { have, need } }: ApprovalDetail): string {
  if (stands) return status === 'approved' ? 'Approved, for similar calls too.' : 'This standing approval has ended.';
  if (status !== 'pending') return CLOSED[status];
  const count = need > 1 ? `${have} of ${need} approvals. ` : '';
  const yours = viewer.needsPasskey ? 'This takes a passkey.' : 'Approving covers this exact call, once.';
  return `${count}${viewer.canApprove ? yours : (viewer.why ?? '')}`.trim();
}

const OFFERS = { always: 'Always…', run: 'This run…' };

/** The ways to approve more than this one call. For a coding agent, its run takes the place of a time or a count. */
function Further({ request, when }: { request: ApprovalDetail; when: boolean }) {
  const giving = { request, give: (terms: object) => approve(request, terms) };
  return (
    <>
      {(['always', 'run'] as const).map((reach) => (
        <Opens key={reach} name={OFFERS[reach]} look="quiet" when={when && request.offers.includes(reach)}>
          {(close) => <GiveLasting {...giving} reach={reach} onClose={close} />}
        </Opens>
      ))}
      <Opens name={STANDING} look="quiet" when={when && !request.offers.includes('run')}>
        {(close) => <GiveStanding {...giving} onClose={close} />}
      </Opens>
    </>
  );
}

export function Answer({ request, nextId }: { request: ApprovalDetail; nextId: string | undefined }) {
  const { canApprove, canReject, needsPasskey } = request.viewer;
  const lacksPasskey = useSession().passkeys.length === 0 && needsPasskey;
  const { send, error, isPending, isSuccess } = useChange(() => approve(request));
  usePauseAfter(`${canApprove} ${canReject} ${lacksPasskey}`);
  return (
    <div className="answer">
      <Progress error={error} isPending={isPending} />
      <div className="spread">
        {/* The link keeps away from where Approve will be, so that a double click cannot answer the next request. */}
        <p role="status">
          {!canApprove && nextId && (
            <Link to={pathTo('approvals', nextId)} className="button">
              Next <Icon name="arrow" />
            </Link>
          )}
          <Text>{standsAt(request)}</Text>
        </p>
        <div className="buttons">
          <Further request={request} when={canApprove && !lacksPasskey && Boolean(request.standing)} />
          <Opens name="Reject" look="wary" when={canReject}>
            {(close) => <Reject request={request} onClose={close} />}
          </Opens>
          {canApprove && lacksPasskey && <AddPasskey />}
          {canApprove && !lacksPasskey && (
            <Button look="primary" disabled={isPending || isSuccess} onClick={() => send()}>
              <Icon name={needsPasskey ? 'key' : 'check'} />
              Approve
            </Button>
          )}
        </div>
      </div>
    </div>
  );
}
