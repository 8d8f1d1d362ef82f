import { type ReactNode, type RefObject, useEffect, useRef, useState } from 'react';
import type { ApprovalDetail, OutlookView } from '../../../src/server/views/contract.ts';
import { AddPasskey } from '../account/page.tsx';
import { post, route } from '../lib/api.ts';
import { assertion } from '../lib/passkeys.ts';
import { Link, navigate, pathTo } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Button, usePauseAfter } from '../parts/button.tsx';
import { Progress, useChange } from '../parts/change.tsx';
import { Confirm, type Entered, Lines, Opens } from '../parts/dialog.tsx';
import { Amounts } from '../parts/figures.tsx';
import { Icon } from '../parts/icon.tsx';
import { Text } from '../parts/text.tsx';
import { Keys, moveTo, submitOnControlEnter, useKeys } from './keys.tsx';
import { useOutlook, Warning } from './outlook.tsx';
import { Further, type Giving, Offer } from './standing.tsx';
import { Revoke } from './standing-list.tsx';

/** Where a request stands in the inbox. */
export interface Turn {
  /** The next that awaits the viewer. */
  nextId: string | undefined;
  /** The viewer came to it from another, or from the list. */
  takesFocus: boolean;
}

/** The digest is that of the request on the screen, so an answer can cover no other. */
async function approve({ approvalId, digest, viewer }: ApprovalDetail, standing?: object, note?: string) {
  const terms = { digest, standing };
  const passkey = viewer.needsPasskey
    ? await assertion(route`/console/api/approvals/${approvalId}/challenge`, terms)
    : undefined;
  const { status } = await post<{ status: string }>(route`/v1/approvals/${approvalId}/approve`, {
    ...terms,
    note,
    passkey,
  });
  return status === 'pending' ? 'Your approval is recorded' : 'Request approved';
}

const Note = ({ hint }: { hint: string }) => (
  <Lines name="note" label="Note" hint={hint} rows={3} onKeyDown={submitOnControlEnter} />
);

const nameOf = ({ tool, key }: ApprovalDetail): string => [tool, ...key].join(' · ');

/** On a phone a dialog hides the request that it answers. */
const Named = ({ request }: { request: ApprovalDetail }) => (
  <p className="spread">
    <Text>{nameOf(request) + (request.itemCount > 1 && request.key.length > 0 ? ', …' : '')}</Text>
    <Amounts amounts={request.money} />
  </p>
);

interface Rejecting {
  request: ApprovalDetail;
  change(entered: Entered): Promise<string>;
  onClose(): void;
}

function Reject({ request, change, onClose }: Rejecting) {
  return (
    <Confirm title="Reject this request" action="Reject" isDangerous change={change} onClose={onClose}>
      <Named request={request} />
      <p>The same call is refused until the request would have expired.</p>
      <Note hint="The agent receives this. Say what it should do instead." />
    </Confirm>
  );
}

function ApproveWithNote({ request, give, warning, onClose }: Giving & { onClose(): void }) {
  const change = (entered: Entered) => give(undefined, entered('note'));
  return (
    <Confirm title="Approve with a note" action="Approve" change={change} onClose={onClose}>
      <Named request={request} />
      {warning}
      <Note hint="It is kept as evidence, and the other approvers can read it." />
    </Confirm>
  );
}

function standsAt(request: ApprovalDetail, outlook: OutlookView | undefined): string {
  const { status, stands, viewer, progress, cancelled, revoked, answers } = request;
  if (revoked) return `This approval was revoked by ${revoked.by}.`;
  if (cancelled) return `It was cancelled and covers no call: ${cancelled}.`;
  if (stands) return status === 'approved' ? 'Approved, for similar calls too.' : 'This standing approval has ended.';
  const count = progress.need > 1 ? `${progress.have} of ${progress.need} approvals. ` : '';
  const yours = viewer.needsPasskey ? 'This takes a passkey.' : 'Approving covers this exact call, once.';
  return {
    pending: `${count}${viewer.canApprove ? yours : (viewer.why ?? '')}`.trim(),
    approved: outlook?.would === 'run' ? `Approved. ${outlook.text}` : 'Approved, and not yet used.',
    used: 'Approved, and the agent has made the call.',
    rejected: `Rejected by ${answers.at(-1)?.by}.`,
    expired: 'It expired, so the agent must ask again.',
    cancelled: 'It was cancelled, and covers no call.',
  }[status];
}

const focusOn = (group: RefObject<HTMLElement | null>) => group.current?.focus({ preventScroll: true });

const Onward = ({ id, children }: { id: string | undefined; children: ReactNode }) =>
  id && (
    <Link to={pathTo('approvals', id)} className="button quiet onward">
      {children} <Icon name="arrow" />
    </Link>
  );

/**
 * It follows the arguments and does not float, so nobody comes to it without passing them. The focus rests on the group
 * and never on a button, so a key that is held or doubled finds nothing to press in the next request.
 */
export function Answer({ request, turn: { nextId, takesFocus } }: { request: ApprovalDetail; turn: Turn }) {
  const { approvalId, digest, supersededBy } = request;
  const { canApprove, canReject, needsPasskey } = request.viewer;
  const lacksPasskey = useSession().passkeys.length === 0 && needsPasskey;
  const mayApprove = canApprove && !lacksPasskey;
  const group = useRef<HTMLFieldSetElement>(null);
  const [isRejecting, setRejecting] = useState(false);
  const { outlook, confirm } = useOutlook(request);

  function answered(words: string): string {
    // The viewer may have gone elsewhere meanwhile.
    if (group.current && nextId) navigate(pathTo('approvals', nextId));
    return `${words}: ${nameOf(request)}`;
  }
  async function give(standing?: object, note?: string) {
    await confirm();
    return answered(await approve(request, standing, note));
  }
  async function reject(entered: Entered) {
    await post(route`/v1/approvals/${approvalId}/reject`, { digest, note: entered('note') });
    return answered('Request rejected');
  }
  const { send, error, isPending, isSuccess } = useChange(() => give());
  const giving = { request, give, warning: <Warning outlook={outlook} /> };

  usePauseAfter(`${canApprove} ${canReject} ${lacksPasskey}`);
  const [countAtFirst] = useState(request.answers.length);
  const isAnsweredSince = request.answers.length > countAtFirst;
  useEffect(() => {
    if (takesFocus) focusOn(group);
  }, [takesFocus]);
  // An answer takes away the button that had the focus.
  useEffect(() => {
    if (isAnsweredSince && document.activeElement === document.body) focusOn(group);
  }, [isAnsweredSince]);
  function approveOnce() {
    focusOn(group);
    send();
  }
  useKeys({
    a: canApprove && (() => moveTo(group.current?.querySelector('button.primary'))),
    r: canReject && (() => group.current?.offsetParent && setRejecting(true)),
  });

  return (
    <fieldset ref={group} className="answer" tabIndex={-1} aria-label="Answer" aria-describedby="asked arguments">
      {giving.warning}
      <Offer request={request} />
      <Progress error={error} isPending={isPending} />
      <p role="status">
        <Text>{standsAt(request, outlook)}</Text>
      </p>
      <div className="buttons">
        {canApprove && lacksPasskey && <AddPasskey />}
        {mayApprove && (
          <Button look="primary" disabled={isPending || isSuccess} onClick={approveOnce}>
            <Icon name={needsPasskey ? 'key' : 'check'} />
            Approve
          </Button>
        )}
        {canReject && (
          <Button look="wary" onClick={() => setRejecting(true)}>
            Reject
          </Button>
        )}
        {isRejecting && <Reject request={request} change={reject} onClose={() => setRejecting(false)} />}
        <Further {...giving} when={mayApprove} />
        <Opens name="With a note…" look="quiet" when={mayApprove}>
          {(close) => <ApproveWithNote {...giving} onClose={close} />}
        </Opens>
        <Revoke approval={request} />
        <Onward id={supersededBy}>Open the newer request</Onward>
        {!supersededBy && <Onward id={nextId}>{canApprove ? 'Skip' : 'Next'}</Onward>}
      </div>
      {canApprove && <Keys />}
    </fieldset>
  );
}
