import type { GrantDetail, GrantRow } from '../../../src/server/views/contract.ts';
import { route } from '../lib/api.ts';
import { grouped } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { GrantBadge } from '../parts/badges.tsx';
import { periodOf, Refills } from '../parts/budget.tsx';
import { Instant, TimeLeft } from '../parts/figures.tsx';
import { Field, Fields, Section } from '../parts/layout.tsx';
import { GrantLink } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { spelled, Text } from '../parts/text.tsx';
import { Actions } from './actions.tsx';
import { FullBudgets, Spending } from './budgets.tsx';
import { GrantInspections } from './inspections.tsx';
import { Status } from './status.tsx';
import { Terms } from './terms.tsx';
import { hasEnded } from './tree.tsx';

export function Grant({ id }: { id: string }) {
  const query = useRead<GrantDetail>(route`/console/api/grants/${id}`);
  return <Loaded query={query}>{(detail) => <Detail {...detail} />}</Loaded>;
}

function Detail(detail: GrantDetail) {
  const { chain, statement, tools } = detail;
  const grant = chain.at(-1) as GrantRow;
  const { id, status, actor, principal, calls, origin } = grant;
  const isActive = status === 'active';
  return (
    <>
      <div className="summary">
        <div className="spread">
          <h2>
            <Text>{id}</Text>
          </h2>
          <p className="marks">
            {!hasEnded(grant) && status !== 'scheduled' && <TimeLeft until={grant.endsAt} />}
            <GrantBadge status={status} />
          </p>
        </div>
        <p className="muted">
          <Text>{actor.id}</Text> acts for <Text>{principal.id}</Text>
        </p>
        {origin && (
          <p className="muted">
            {origin.isConsent ? 'They consented to this' : 'Their company’s login gave this'}, from the template{' '}
            <Text>{origin.template}</Text>.{!hasEnded(grant) && ' To end that, revoke it.'}
          </p>
        )}
        <Status {...detail} />
        <Actions grant={grant} />
      </div>
      <Section
        title="Use"
        aside={
          <p className="marks">
            <Link to={pathTo('payments', undefined, { grant: id })}>See its payments</Link>
            <Link to={pathTo('activity', undefined, { grant: id })}>See its activity</Link>
          </p>
        }
      >
        <FullBudgets grant={grant} ancestors={chain.slice(0, -1)} />
        <Fields>
          <Spending grant={grant} />
          <Field name="Calls">
            {grouped(calls.used)} {calls.limit !== undefined && `of ${grouped(calls.limit)}`}
          </Field>
          {grant.quotas?.map((quota) => (
            <Field key={`${quota.amount} ${quota.unit} ${periodOf(quota)}`} name="Quota">
              {grouped(isActive ? quota.remaining : quota.spent)} of {grouped(quota.amount)} {quota.unit}{' '}
              {periodOf(quota)} {isActive ? 'left' : 'used'} {isActive && <Refills at={quota.refillsAt} />}
            </Field>
          ))}
          <Field name="Issued">
            <Instant time={grant.issuedAt} />
          </Field>
          <Field name="Starts">{grant.startsAt && <Instant time={grant.startsAt} />}</Field>
          <Field name="Delegated from">{grant.parent && <GrantLink id={grant.parent} />}</Field>
        </Fields>
      </Section>
      <Section title={hasEnded(grant) ? 'What it allowed' : 'What it allows'}>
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
