import { useMutation } from '@tanstack/react-query';
import type { DecisionDetail, StepReport } from '../../../src/server/views/contract.ts';
import { Answers } from '../approvals/answers.tsx';
import { Arguments } from '../approvals/arguments.tsx';
import { get, route } from '../lib/api.ts';
import { inWords, secondOf } from '../lib/format.ts';
import { sentence } from '../lib/messages.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { KINDS } from '../parts/badges.tsx';
import { Amounts, Instant } from '../parts/figures.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';
import { Items } from '../parts/items.tsx';
import { Field, Fields, Notice, Section } from '../parts/layout.tsx';
import { GrantLink } from '../parts/links.tsx';
import { Loaded, Problem } from '../parts/loaded.tsx';
import { CommandLine } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';
import { Chips } from '../parts/value.tsx';
import { OfferOfRule } from '../runs/draft.tsx';
import { RunLink } from '../runs/links.tsx';
import { Outcome } from './outcome.tsx';
import { Why } from './why.tsx';

const ICONS: Record<StepReport['state'], IconName> = {
  passed: 'check',
  stopped: 'cross',
  waiting: 'clock',
  skipped: 'minus',
  not_reached: 'minus',
};

export function Decision({ id }: { id: string }) {
  const query = useRead<DecisionDetail>(route`/console/api/decisions/${id}`, { everyMs: 5000 });
  return <Loaded query={query}>{(decision) => <Detail decision={decision} />}</Loaded>;
}

function Detail({ decision }: { decision: DecisionDetail }) {
  const { tool, money, kind, time, observed, summary, reasons, matched, approvalId, request } = decision;
  const { oversees } = useSession();
  const isOpen = kind === 'allow' && decision.steps.some(({ state }) => state === 'waiting');
  const isReversed = decision.transitions.some(({ state }) => state === 'reversed');
  const isRepeat = decision.reasonCodes.includes('DUPLICATE_REQUEST');
  const paidKey = isRepeat && money.length > 0 && decision.itemCount === 1 && decision.key.at(-1);
  return (
    <>
      <div className="summary">
        <div className="spread">
          <h2>
            <Text>{tool}</Text> <Amounts amounts={money} />
          </h2>
          <Outcome row={decision} />
        </div>
        <p className="muted">
          <Instant time={time} />
        </p>
        <CommandLine command={decision.command} />
        <Notice
          tone={observed || isOpen || isReversed ? 'warn' : request?.status === 'rejected' ? 'bad' : KINDS[kind].tone}
          title={<Text>{summary}</Text>}
        >
          {[...new Set(reasons)].map((reason) => (
            <Reason key={reason} reason={reason} />
          ))}
          {paidKey && <Link to={pathTo('payments', undefined, { key: paidKey })}>See what was paid</Link>}
          {approvalId && <Link to={pathTo('approvals', approvalId)}>See the approval</Link>}
        </Notice>
        <Answers answers={request?.answers ?? []} />
        {oversees && decision.policyDigest && (
          <div className="buttons">
            <Link to={pathTo('policy', 'try', { decision: decision.decisionId })} className="button">
              What if?
            </Link>
          </div>
        )}
        {decision.run && <RunLink run={decision.run} seq={decision.seq} />}
        {kind === 'approval' && <OfferOfRule call={decision} />}
      </div>
      <Why why={decision.why} rules={matched} />
      <Steps steps={decision.steps} />
      {decision.arguments.length > 0 && <Arguments title="Arguments on record" fields={decision.arguments} />}
      <Items items={decision.items} />
      <Recorded decision={decision} />
    </>
  );
}

/** One that ends by naming another decision leads to it. */
function Reason({ reason }: { reason: string }) {
  const [, before = reason, id] = /^(.* used by )the decision ([\da-f-]{36})$/s.exec(reason) ?? [];
  return (
    <p>
      <Text>{sentence(before.trimEnd())}</Text> {id && <Link to={pathTo('activity', id)}>an earlier call</Link>}
    </p>
  );
}

function Steps({ steps }: { steps: StepReport[] }) {
  return (
    <Section title="Steps">
      <ol className="timeline steps">
        {steps.map(({ step, name, state, detail }) => (
          <li key={step} className={state}>
            <span className="node">
              <Icon name={ICONS[state]} />
            </span>
            <p>
              <strong>{name}</strong>
              <span className="unshown">: {inWords(state)}.</span>
              <small>{detail && <Text>{detail}</Text>}</small>
            </p>
          </li>
        ))}
      </ol>
    </Section>
  );
}

async function saveReceipt(id: string): Promise<void> {
  const receipt = await get(route`/v1/evidence/receipts/${id}`);
  const href = URL.createObjectURL(new Blob([JSON.stringify(receipt)], { type: 'application/json' }));
  Object.assign(document.createElement('a'), { href, download: `receipt-${id}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function Recorded({ decision }: { decision: DecisionDetail }) {
  const { decisionId, grant, purpose, riskClass, codes, policyDigest, shadow, transitions } = decision;
  const { oversees } = useSession();
  const receipt = useMutation({ mutationFn: saveReceipt });
  return (
    <Section title="Record">
      <Fields>
        <Field name="Grant">{grant && <GrantLink id={grant} />}</Field>
        <Field name="Purpose">{purpose && <Text>{purpose}</Text>}</Field>
        <Field name="Risk class">{riskClass}</Field>
        <Field name="Reason codes">{codes.length > 0 && <Chips items={codes.map(({ code }) => code)} />}</Field>
        <Field name="In shadow">{shadow && `${KINDS[shadow.kind].name} under version ${shadow.version}`}</Field>
        {transitions.map(({ time, state, cause, by, reason, reference }) => (
          <Field key={`${time} ${state}`} name={inWords(state)}>
            <Text>{[secondOf(time), cause && inWords(cause), by, reason, reference].filter(Boolean).join(' · ')}</Text>
          </Field>
        ))}
        <Field name="Decision">
          <Text mono>{decisionId}</Text>
        </Field>
        <Field name="Policy">{policyDigest && <Text mono>{policyDigest}</Text>}</Field>
      </Fields>
      {oversees && (
        <div className="spread">
          <small>
            <code>procura evidence verify</code> checks it offline.
          </small>
          <button
            type="button"
            className="button"
            disabled={receipt.isPending}
            onClick={() => receipt.mutate(decisionId)}
          >
            <Icon name="download" />
            Download receipt
          </button>
        </div>
      )}
      <Problem error={receipt.error} />
    </Section>
  );
}
