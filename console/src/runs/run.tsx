import { keepPreviousData } from '@tanstack/react-query';
import { useEffect, useRef } from 'react';
import type { Deed, Timeline } from '../../../src/server/views/contract.ts';
import { route } from '../lib/api.ts';
import { dayOf, grouped } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo, queryOf, usePlace } from '../lib/router.tsx';
import { SessionContext, useSession } from '../lib/session.ts';
import { Instant } from '../parts/figures.tsx';
import { Back, Empty, Field, Fields, PageHead } from '../parts/layout.tsx';
import { Loaded, Loading } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';
import { Entry } from './entry.tsx';
import { DEED_ORDER, DEEDS, guardOf, titleOf } from './words.ts';

export function Run({ id }: { id: string }) {
  const { params } = usePlace();
  const kind = DEED_ORDER.find((deed) => deed === params.get('kind'));
  const [page, at] = ['page', 'at'].map((name) => params.get(name) ?? undefined);
  const query = useRead<Timeline>(route`/console/api/runs/${id}` + queryOf({ kind, page, at }), {
    everyMs: 3000,
    placeholderData: keepPreviousData,
  });
  const session = useSession();
  const start = query.data?.start;
  return (
    <div className="runs">
      <Back to={pathTo('runs')}>Runs</Back>
      <PageHead title={start ? `Run of ${titleOf(start)}` : 'Run'} />
      <Loaded query={query}>
        {(run) => (
          // Paths start at the run's own folder, which may be another worktree than the server's.
          <SessionContext value={{ ...session, project: start?.project ?? session.project }}>
            <div className="stack">
              <Summary id={id} run={run} kind={kind} />
              <section className="card" aria-label="Timeline">
                {query.isPlaceholderData ? <Loading /> : <Entries id={id} run={run} kind={kind} at={at} />}
              </section>
            </div>
          </SessionContext>
        )}
      </Loaded>
    </div>
  );
}

interface Shown {
  id: string;
  run: Timeline;
  kind: Deed | undefined;
}

function Summary({ id, run: { start, firstAt, lastAt, counts }, kind }: Shown) {
  const startedAt = start?.startedAt ?? firstAt;
  const filter = (deed: Deed | undefined) => (
    <Link key={deed ?? ''} to={pathTo('runs', id, { kind: deed })} aria-current={deed === kind ? 'true' : undefined}>
      <small>{deed ? DEEDS[deed].name : 'All'}</small> <strong>{grouped(counts[deed ?? 'entry'])}</strong>
    </Link>
  );
  return (
    <section className="card" aria-label="Summary">
      <div className="summary">
        <Fields>
          <Field name="Project">{start?.project && <Text>{start.project}</Text>}</Field>
          <Field name={start ? 'Started' : 'First call on record'}>{startedAt && <Instant time={startedAt} />}</Field>
          <Field name="Last call">{lastAt && <Instant time={lastAt} />}</Field>
          <Field name="Guarded">
            {start &&
              `${guardOf(start)}. ${start.isConfined ? 'The client’s own API and the files that a script uses are' : 'What a script does is'} not listed.`}
          </Field>
          <Field name="Run">
            <Text mono>{id}</Text>
          </Field>
        </Fields>
      </div>
      <div className="section">
        <nav className="deeds" aria-label="Show only">
          {[undefined, ...DEED_ORDER].map(filter)}
        </nav>
        <small>Each figure counts calls, whether or not they ran. One call can be of several kinds.</small>
      </div>
    </section>
  );
}

function Entries({ id, run, kind, at }: Shown & { at: string | undefined }) {
  const { entries, first, page, pages, counts } = run;
  const heading = useRef<HTMLHeadingElement>(null);
  const isPaged = usePlace().params.has('page');
  // biome-ignore lint/correctness/useExhaustiveDependencies: each page is read from its top
  useEffect(() => {
    if (isPaged) heading.current?.focus();
  }, [isPaged, page]);
  if (entries.length === 0)
    return <Empty icon="pulse" title={kind ? 'Nothing of this kind in this run' : 'No calls'} />;

  const marked = at === undefined ? undefined : entries.findLast(({ seq }) => seq <= Number(at));
  const turn = (name: string, to: number) =>
    to !== page && to >= 1 && to <= pages && <Link to={pathTo('runs', id, { kind, page: String(to) })}>{name}</Link>;
  const pager = (label: string) =>
    pages > 1 && (
      <nav className="card-note pager" aria-label={label}>
        <span>
          {grouped(first)} to {grouped(first + entries.length - 1)} of {grouped(counts[kind ?? 'entry'])}
        </span>
        {turn('First', 1)}
        {turn('Earlier', page - 1)}
        {turn('Later', page + 1)}
        {turn('Last', pages)}
      </nav>
    );
  return (
    <>
      <div className="card-head">
        <h2 ref={heading} tabIndex={-1}>
          {kind ? DEEDS[kind].name : 'Timeline'}
        </h2>
        <small>Oldest first</small>
      </div>
      {pager('Pages of the timeline')}
      <ol className="section timeline entries">
        {entries.map((entry, index) => (
          <Entry
            key={entry.seq}
            entry={entry}
            isMarked={entry === marked}
            isNewDay={dayOf(entry.time) !== dayOf(entries[index - 1]?.time ?? run.firstAt ?? entry.time)}
          />
        ))}
      </ol>
      {pager('More of the timeline')}
    </>
  );
}
