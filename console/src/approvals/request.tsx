import { isSameParty } from '../../../src/core/grants/party.ts';
import type { ApprovalDetail, Ask, ChainLink } from '../../../src/server/views/contract.ts';
import { route } from '../lib/api.ts';
import { counted, grouped, inWords } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { GrantBadge, REQUEST_TONES } from '../parts/badges.tsx';
import { budgetKey, FullBudget } from '../parts/budget.tsx';
import { Amounts, Instant, TimeLeft } from '../parts/figures.tsx';
import { Icon } from '../parts/icon.tsx';
import { Items } from '../parts/items.tsx';
import { Badge, Field, Fields, Notice, Section } from '../parts/layout.tsx';
import { GrantLink } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { RuleCard } from '../parts/rule.tsx';
import { CommandLine, Resources } from '../parts/subject.tsx';
import { LongText, Text } from '../parts/text.tsx';
import { Chips } from '../parts/value.tsx';
import { OfferOfRule } from '../runs/draft.tsx';
import { Answer, type Turn } from './answer.tsx';
import { Answers } from './answers.tsx';
import { Arguments } from './arguments.tsx';
import { AsksAgain, Changes, FactsWarning } from './changes.tsx';
import { Circumstances } from './circumstances.tsx';
import { Precedents } from './precedents.tsx';
import { End } from './standing-list.tsx';

export function Request({ id, turn }: { id: string; turn: Turn }) {
  const query = useRead<ApprovalDetail>(route`/console/api/approvals/${id}`);
  return (
    <article className="card request" aria-label="Request">
      <Loaded query={query}>
        {(request) => (
          <>
            <Summary request={request} />
            <div className="matter">
              <Items items={request.items} />
              <Arguments fields={request.arguments} />
              <Answer request={request} turn={turn} />
            </div>
            {request.answers.length > 0 && (
              <Section title="Answers">
                <Answers answers={request.answers} />
                <Revoked revoked={request.revoked} />
              </Section>
            )}
            <div className="columns">
              <div>
                <Stands request={request} />
                <Section title="Why it needs approval">
                  <ul className="stack">
                    {request.asks.map((ask) => (
                      <Asked key={`${ask.kind} ${ask.name}`} ask={ask} isBatch={request.itemCount > 1} />
                    ))}
                  </ul>
                  <OfferOfRule call={request} />
                </Section>
                <Changes earlier={request.earlier} />
              </div>
              <div>
                <Chain request={request} />
                <Circumstances request={request} />
              </div>
            </div>
            <Trail request={request} />
          </>
        )}
      </Loaded>
    </article>
  );
}

function Revoked({ revoked }: Pick<ApprovalDetail, 'revoked'>) {
  if (!revoked) return null;
  return (
    <p>
      <Badge tone="plain">Revoked</Badge> by <Text>{revoked.by}</Text> on <Instant time={revoked.at} />
      {revoked.reason && <Text>{`: ${revoked.reason}`}</Text>}
    </p>
  );
}

function Summary({ request }: { request: ApprovalDetail }) {
  const { tool, money, status, actor, principal, purpose, itemCount, expiresAt } = request;
  const change = request.asks.find((ask) => ask.change)?.change;
  return (
    <div className="summary" id="asked">
      <div className="spread">
        <h2>
          <Text>{tool}</Text> <Amounts amounts={money} />
        </h2>
        <p className="marks">
          {status === 'pending' && <TimeLeft until={expiresAt} />}
          <Badge tone={REQUEST_TONES[status]}>{request.supersededBy ? 'Superseded' : inWords(status)}</Badge>
        </p>
      </div>
      <p className="muted">
        <Text>{actor}</Text> asks on behalf of <Text>{principal}</Text>
        {itemCount > 1 && `, for a batch of ${counted(itemCount, 'item')}`}
        {purpose && (
          <>
            , with the purpose <Text>{purpose}</Text>
          </>
        )}
      </p>
      <CommandLine command={request.command} />
      {change && (
        <Notice tone="warn" title="This tool is new or has changed">
          <LongText>{change}</LongText>
        </Notice>
      )}
      <Precedents request={request} />
      <FactsWarning changes={request.factChanges} />
      <AsksAgain changed={request.changedFacts} />
    </div>
  );
}

function Stands({ request: { stands, status, money, expiresAt } }: { request: ApprovalDetail }) {
  if (!stands) return null;
  const { resources, calls, amount, used } = stands;
  return (
    <Section title="Standing approval">
      <Fields>
        <Field name="Covers">
          <Resources uris={resources} />
        </Field>
        <Field name="Each call up to">{money.length > 0 && <Amounts amounts={amount ? [amount] : money} />}</Field>
        <Field name="Used for">
          {calls === undefined ? counted(used, 'call') : `${grouped(used)} of ${counted(calls, 'call')}`}
        </Field>
        <Field name="Ends">{status === 'approved' && <End standing={stands} expiresAt={expiresAt} />}</Field>
      </Fields>
    </Section>
  );
}

function Asked({ ask, isBatch }: { ask: Ask; isBatch: boolean }) {
  const { kind, name, rule, quorum, approvers, approvedBy, excludePrincipal, passkey } = ask;
  const readings = ask.readings.map(({ item, of, value }) => {
    const found = typeof value === 'boolean' ? (value ? 'yes' : 'no') : grouped(value);
    return `${isBatch ? `item ${item}, ` : ''}${of}: ${found}`;
  });
  const asks =
    kind === 'repeat' ? 'It resembles an earlier call, so a person must decide.' : `This ${kind} asks for approval.`;
  const description = kind === 'rule' ? undefined : asks;
  return (
    <RuleCard rule={rule ?? { name, description, effect: 'approval_required' }}>
      <Field name="Found">{readings.length > 0 && <Chips items={readings} />}</Field>
      <Field name="Needs">
        {counted(quorum, 'approval')}
        {passkey && ' with a passkey'}
        {excludePrincipal && ', not the principal’s'}
      </Field>
      <Field name="From">{approvers && <Chips items={approvers} />}</Field>
      <Field name="Given by">{approvedBy.length > 0 && <Chips items={approvedBy} />}</Field>
    </RuleCard>
  );
}

function Chain({ request: { chain, principal } }: { request: ApprovalDetail }) {
  const { id, oversees } = useSession();
  const link = ({ id: grant, actor, status, budgets, calls }: ChainLink) => (
    <li key={grant}>
      <span className="node">
        <Icon name="agent" />
      </span>
      <div className="stack tight">
        <p className="spread">
          <span>
            <strong>
              <Text>{actor.id}</Text>
            </strong>{' '}
            <span className="muted">
              under {oversees || isSameParty(id, principal) ? <GrantLink id={grant} /> : <Text>{grant}</Text>}
            </span>
          </span>
          {status !== 'active' && <GrantBadge status={status} />}
        </p>
        {status === 'active' && budgets.map((budget) => <FullBudget key={budgetKey(budget)} budget={budget} />)}
        {status === 'active' && budgets.length === 0 && calls.limit !== undefined && (
          <small>{counted(calls.limit - calls.used, 'call')} left</small>
        )}
      </div>
    </li>
  );
  return (
    <Section title="Who acts for whom">
      <ol className="timeline">
        <li>
          <span className="node">
            <Icon name="person" />
          </span>
          <p>
            <strong>
              <Text>{principal}</Text>
            </strong>{' '}
            <span className="muted">is the principal</span>
          </p>
        </li>
        {chain.map(link)}
      </ol>
    </Section>
  );
}

function Trail({ request: { createdAt, decisionId, digest, principal } }: { request: ApprovalDetail }) {
  const { id, oversees } = useSession();
  const decision = <Text mono>{decisionId}</Text>;
  return (
    <Section title="Record">
      <Fields>
        <Field name="Asked">
          <Instant time={createdAt} />
        </Field>
        <Field name="Decision">
          {oversees || isSameParty(id, principal) ? (
            <Link to={pathTo('activity', decisionId)}>{decision}</Link>
          ) : (
            decision
          )}
        </Field>
        <Field name="Digest">
          <Text mono>{digest}</Text>
        </Field>
      </Fields>
    </Section>
  );
}
