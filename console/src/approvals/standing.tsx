/** The ways to approve more than one call. */
import { type ReactNode, useState } from 'react';
import type { ApprovalDetail, Standable } from '../../../src/server/views/contract.ts';
import { HOUR_MS, MINUTE_MS } from '../../../src/util/time.ts';
import { counted, linesOf, span } from '../lib/format.ts';
import { Choice, Confirm, type Entered, Input, Lines, Opens, Select } from '../parts/dialog.tsx';
import { Amounts } from '../parts/figures.tsx';
import { Notice } from '../parts/layout.tsx';
import { Resources } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';

const LENGTHS_MS = [15 * MINUTE_MS, HOUR_MS, 8 * HOUR_MS, 24 * HOUR_MS, 7 * 24 * HOUR_MS];

export interface Giving {
  request: ApprovalDetail;
  warning: ReactNode;
  give(standing?: object, note?: string): Promise<string>;
}

type Opened = Giving & { onClose(): void };

/** A dialog's focus starts here and not in a field, where the Enter that opened it could submit it too. */
const Lead = ({ children }: { children: ReactNode }) => (
  <div className="lead" tabIndex={-1} ref={(lead) => lead?.setAttribute('autofocus', '')}>
    {children}
  </div>
);

const WIDER = {
  folder: 'This folder, with all that is in it',
  host: 'This host, with all its pages',
  siblings: 'All others of its kind too',
};

/** The patterns that are chosen, which are undefined for the request's own, and the choice. */
function useScope({ standing, command }: ApprovalDetail): [string[] | undefined, ReactNode] {
  const [isWider, setWider] = useState(false);
  const wider = standing?.wider;
  const chosen = isWider ? wider?.resources : undefined;
  const option = (label: string, value: boolean) => (
    <Choice type="radio" name="scope" label={label} checked={isWider === value} onChange={() => setWider(value)} />
  );
  return [
    chosen,
    <fieldset key="scope" className="stack tight scope">
      <legend>It covers</legend>
      {option(command === undefined ? 'Only what this request names' : 'This command', false)}
      {wider && option(WIDER[wider.kind], true)}
      <Resources uris={chosen ?? standing?.scope ?? []} />
    </fieldset>,
  ];
}

const Limits = ({ request: { money, items, standing } }: { request: ApprovalDetail }) =>
  [
    money.length > 0 && ' A larger amount asks again.',
    items.some(({ facts }) => facts.length > 0) && ' A call with other facts than these asks again.',
    standing?.offer && ' Only what all its approvers agree to will stand.',
  ].filter(Boolean);

function GiveStanding({ request, warning, give, onClose }: Opened) {
  const { tool, actor, money, standing, offers } = request;
  const [chosen, scope] = useScope(request);
  const maxMs = offers.includes('always') ? undefined : standing?.maxMs;
  const lengths = maxMs ? [...LENGTHS_MS.filter((ms) => ms < maxMs), maxMs] : LENGTHS_MS;
  function change(entered: Entered) {
    const typed = linesOf(entered('resources'));
    return give({
      for: `${entered('for')}ms`,
      calls: entered('calls') && Number(entered('calls')),
      amount: entered('amount'),
      resources: typed ? [...(chosen ?? []), ...typed] : chosen,
    });
  }
  return (
    <Confirm title="Give a standing approval" action="Approve" change={change} onClose={onClose}>
      <Lead>
        <Notice tone="warn">
          <Text>{actor}</Text> may then call <Text>{tool}</Text> without asking, with any arguments that its grant and
          the policy allow.
          <Limits request={request} />
        </Notice>
      </Lead>
      {warning}
      {scope}
      <div className="pair">
        <Select name="for" label="For" defaultValue={Math.min(HOUR_MS, maxMs ?? HOUR_MS)}>
          {lengths.map((ms) => (
            <option key={ms} value={ms}>
              {span(ms)}
            </option>
          ))}
        </Select>
        <Input name="calls" label="Calls at most" type="number" min={1} placeholder="No limit" />
      </div>
      {money.length === 1 && (
        <Input name="amount" label={`Each call up to, in ${money[0]?.currency}`} placeholder={money[0]?.amount} />
      )}
      <Lines
        name="resources"
        label="Wider resources"
        hint="Optional. One pattern a line: * is one segment, and a closing ** is all below."
      />
    </Confirm>
  );
}

const REACH = {
  always: { name: 'Always…', title: 'Always approve', until: 'in every session, for as long as its grant lasts' },
  run: {
    name: 'This run…',
    title: 'Approve for this run',
    until: 'for the rest of this session, and for a day at most',
  },
};

function GiveLasting({ reach, request, warning, give, onClose }: Opened & { reach: keyof typeof REACH }) {
  const [resources, scope] = useScope(request);
  const change = () => give({ [reach]: true, resources });
  return (
    <Confirm title={REACH[reach].title} action="Approve" change={change} onClose={onClose}>
      <Lead>
        Calls of <Text>{request.tool}</Text> then pass without this question {REACH[reach].until}.
      </Lead>
      {warning}
      {scope}
      <p className="muted">
        {request.command === undefined
          ? 'Their other arguments may differ.'
          : 'They may be part of a longer command, whose other parts are judged as usual.'}
        <Limits request={request} /> You can revoke it under Standing.
      </p>
    </Confirm>
  );
}

type Offered = NonNullable<Standable['offer']>;

function OfferTerms({ request: { money }, offer }: { request: ApprovalDetail; offer: Offered }) {
  const { by, always, forMs, run, calls, amount, resources } = offer;
  return (
    <>
      <Text>{by.join(' and ')}</Text> offered a standing approval{' '}
      {always ? 'for as long as the grant lasts' : `for ${span(forMs)}`}
      {run && ' in this run'}, for {calls === undefined ? 'any number of calls' : counted(calls, 'call')}
      {money.length > 0 && (
        <>
          {' '}
          of up to <Amounts amounts={amount ? [amount] : money} />
        </>
      )}{' '}
      on <Resources uris={resources} />
    </>
  );
}

/** What the approvers so far would let stand, if the rest agree. */
export function Offer({ request }: { request: ApprovalDetail }) {
  const offer = request.status === 'pending' && request.standing?.offer;
  if (!offer) return null;
  return (
    <Notice tone="info">
      <OfferTerms request={request} offer={offer} />
      {request.viewer.canApprove && <p>If you approve only this call, nothing stands.</p>}
    </Notice>
  );
}

function AcceptOffer({ request, warning, give, onClose }: Opened) {
  // What is accepted is what was read, whoever answers meanwhile.
  const [{ offer, scope }] = useState(request.standing as Standable & { offer: Offered });
  const { always, forMs, run, calls, amount, resources } = offer;
  const terms = {
    ...(always ? { always } : { for: `${forMs}ms`, run: run !== undefined }),
    calls,
    amount: amount?.amount,
    resources: resources.join() === scope.join() ? undefined : resources,
  };
  return (
    <Confirm title="Accept the standing approval" action="Approve" change={() => give(terms)} onClose={onClose}>
      <Lead>
        <OfferTerms request={request} offer={offer} />
      </Lead>
      {warning}
      <p>
        Once all have agreed, <Text>{request.actor}</Text> may make such calls of <Text>{request.tool}</Text> without
        asking.
        <Limits request={request} />
      </p>
    </Confirm>
  );
}

/** For a coding agent, its run takes the place of a time or a count. */
export function Further({ when, ...giving }: Giving & { when: boolean }) {
  const { standing, offers } = giving.request;
  const mayStand = when && standing !== undefined;
  return (
    <>
      <Opens name="Accept the offer…" when={mayStand && standing.offer !== undefined}>
        {(close) => <AcceptOffer {...giving} onClose={close} />}
      </Opens>
      {(['run', 'always'] as const).map((reach) => (
        <Opens key={reach} name={REACH[reach].name} look="quiet" when={mayStand && offers.includes(reach)}>
          {(close) => <GiveLasting {...giving} reach={reach} onClose={close} />}
        </Opens>
      ))}
      <Opens name="Standing approval…" look="quiet" when={mayStand && !offers.includes('run')}>
        {(close) => <GiveStanding {...giving} onClose={close} />}
      </Opens>
    </>
  );
}
