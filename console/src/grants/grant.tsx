import type { GrantDetail, GrantNode } from '../../../src/server/views/contract.ts';
import { route } from '../lib/api.ts';
import { grouped } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { GrantBadge } from '../parts/badges.tsx';
import { periodOf, Refills } from '../parts/budget.tsx';
import { Instant, TimeLeft } from '../parts/figures.tsx';
import { Field, Fields, Notice, Section } from '../parts/layout.tsx';
import { GrantLink } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { spelled, Text } from '../parts/text.tsx';
import { Actions } from './actions.tsx';
import { FullBudgets } from './budgets.tsx';
import { GrantInspections } from './inspections.tsx';
import { Terms } from './terms.tsx';
import { isInForce } from './tree.tsx';

export function Grant({ id }: { id: string }) {
  const query = useRead<GrantDetail>(route`/console/api/grants/${id}`);
  return <Loaded query={query}>{(detail) => <Detail {...detail} />}</Loaded>;
}

function Detail({ chain, statement, tools }: GrantDetail) {
  const grant = chain.at(-1) as GrantNode;
  const { id, status, statusFrom, actor, principal, calls } = grant;
  return (
    <>
      <div className="summary">
        <div className="spread">
          <h2>
            <Text>{id}</Text>
          </h2>
          <p className="marks">
            {isInForce(grant) && <TimeLeft until={grant.endsAt} />}
            <GrantBadge status={status} />
          </p>
        </div>
        <p className="muted">
          <Text>{actor.id}</Text> acts for <Text>{principal.id}</Text>
        </p>
        {statusFrom && (
          <Notice tone="plain">
            It is {status} because <GrantLink id={statusFrom} /> is.
          </Notice>
        )}
        {grant.principalBlocked && <Notice tone="warn">Its principal is blocked, so every call is refused.</Notice>}
        <Actions grant={grant} />
      </div>
      <Section title="Use" aside={<Link to={pathTo('activity', undefined, { grant: id })}>See its activity</Link>}>
        <FullBudgets grant={grant} ancestors={chain.slice(0, -1)} />
        <Fields>
          <Field name="Calls">
            {grouped(calls.used)} {calls.limit !== undefined && `of ${grouped(calls.limit)}`}
          </Field>
          {grant.quotas?.map((quota) => (
            <Field key={`${quota.amount} ${quota.unit} ${periodOf(quota)}`} name="Quota">
              {grouped(quota.remaining)} of {grouped(quota.amount)} {quota.unit} {periodOf(quota)} left{' '}
              <Refills at={quota.refillsAt} />
            </Field>
          ))}
          <Field name="Issued">
            <Instant time={grant.issuedAt} />
          </Field>
          <Field name="Starts">{grant.startsAt && <Instant time={grant.startsAt} />}</Field>
          <Field name="Delegated from">{grant.parent && <GrantLink id={grant.parent} />}</Field>
        </Fields>
      </Section>
      <Section title="What it allows">
        <Terms statement={statement} tools={tools} />
        <details>
          <summary>The whole statement</summary>
          <pre className="code">{JSON.stringify(statement, null, 2).replace(/\S.*/g, spelled)}</pre>
        </details>
      </Section>
      <GrantInspections grant={id} />
    </>
  );
}
