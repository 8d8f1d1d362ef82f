import { useInfiniteQuery, useQueryClient } from '@tanstack/react-query';
import { useEffect, useRef } from 'react';
import type { ActivityPage, DecisionRow, Said } from '../../../src/server/views/contract.ts';
import { get } from '../lib/api.ts';
import { dayOf, fullTime, grouped, inWords, secondOf } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo, queryOf } from '../lib/router.tsx';
import { useAim } from '../lib/steady.ts';
import { KINDS } from '../parts/badges.tsx';
import { Amounts, Instant } from '../parts/figures.tsx';
import { Badge, Empty, Table } from '../parts/layout.tsx';
import { Loaded, NextPage } from '../parts/loaded.tsx';
import { Subject } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';
import { applied, type Filter } from './filter.ts';
import { isOpen, Outcome } from './outcome.tsx';

const PATH = '/console/api/activity';
const MAX_PAGES = 20;
const REFRESH_MS = 3000;

export function Decisions({ filter, openId }: { filter: Filter; openId: string | undefined }) {
  const asked = applied(filter);
  // The list ends here until it is moved on, so that reading it again brings its rows up to date and adds none.
  const end = useRef<string>(undefined);
  const client = useQueryClient();
  const queryKey = [PATH, asked];
  const list = useInfiniteQuery({
    queryKey,
    async queryFn({ pageParam }) {
      const page = await get<ActivityPage>(PATH + queryOf({ ...asked, before: pageParam ?? end.current }));
      end.current ??= page.newer.toString();
      return page;
    },
    refetchInterval: ({ state: { data } }) =>
      data?.pages.some(({ decisions }) => decisions.some(isOpen)) && data.pages.length * REFRESH_MS,
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ older }) => older?.toString(),
    maxPages: MAX_PAGES,
    gcTime: 0,
  });
  const pages = list.data?.pages ?? [];
  const news = useRead<ActivityPage>(PATH + queryOf({ ...asked, from: end.current }), {
    enabled: pages.length > 0,
  });
  const waiting = news.data?.decisions.length ?? 0;

  // New rows come in at the top, so they wait for as long as anyone may be reading or pointing.
  const { isAimedAt, watch } = useAim();
  const isPaused = isAimedAt || openId !== undefined || pages.length > 1;
  const { refetch } = list;
  useEffect(() => {
    if (waiting === 0 || isPaused || document.activeElement?.closest('table')) return;
    end.current = undefined;
    void refetch();
  }, [waiting, isPaused, refetch]);
  function showNew() {
    end.current = undefined;
    void client.resetQueries({ queryKey });
  }

  const rows = pages.flatMap(({ decisions }) => decisions);
  const [isFiltered, archivedUpTo] = [Object.values(asked).some(Boolean), pages.at(-1)?.archivedUpTo];
  return (
    <div className="decisions" {...watch}>
      <div className="card-head">
        <h2>Decisions</h2>
        {waiting > 0 && isPaused ? (
          <button type="button" className="more" onClick={showNew}>
            Show {waiting}
            {news.data?.older === null ? '' : '+'} new
          </button>
        ) : (
          <span className="live">Live</span>
        )}
      </div>
      <Loaded query={list}>
        {() =>
          rows.length === 0 ? (
            <Empty
              icon="pulse"
              title={
                isFiltered ? 'No decision matches' : archivedUpTo ? 'No decisions in the store' : 'No decisions yet'
              }
            >
              <p>
                {isFiltered
                  ? 'A search needs every word. The other fields need a whole name.'
                  : 'Calls appear here as they are decided.'}
              </p>
            </Empty>
          ) : (
            <Table label="Decisions" columns={['Time', 'Outcome', 'Call', 'Agent', 'Why', 'Amount']}>
              {rows.map((row) => (
                <Row
                  key={row.seq}
                  row={row}
                  to={pathTo('activity', row.decisionId, filter)}
                  isShown={row.decisionId === openId}
                />
              ))}
            </Table>
          )
        }
      </Loaded>
      {archivedUpTo && (
        <p className="card-note">
          The records up to <Instant time={archivedUpTo} /> were archived, and are not listed or counted here.
        </p>
      )}
      <NextPage of={list}>Show older</NextPage>
    </div>
  );
}

const said = ({ said, by, note }: Said) => `${inWords(said)} by ${by}${note ? `: ${note}` : ''}`;

function Row({ row, to, isShown }: { row: DecisionRow; to: string; isShown: boolean }) {
  const { time, request, observed, evaluation, tool, actor, principal, reasonCodes, rules, money } = row;
  const answer = request?.answers.at(-1);
  // The badge says what became of a request, which may no longer be required.
  const codes = request ? [] : (observed?.reasonCodes ?? reasonCodes);
  const [first = '', second = ''] = [answer ? said(answer) : codes.map(inWords).join(', '), rules.join(', ')].filter(
    Boolean,
  );
  return (
    <tr className={isShown ? 'open' : undefined}>
      <td className="when">
        <time dateTime={time} title={fullTime(time)}>
          {secondOf(time)}
          <small>{dayOf(time)}</small>
        </time>
      </td>
      <td className="outcome">
        <Outcome row={row} />
        {evaluation && <small>Only a question</small>}
      </td>
      <td className="call">
        <Link to={to} className="covering clipped">
          <Text>{tool}</Text>
        </Link>
        <small className="clipped">
          {row.key.length > 0 ? (
            <Text>{row.key.join(' · ') + (row.itemCount > 1 ? ` and ${grouped(row.itemCount - 1)} more` : '')}</Text>
          ) : (
            <Subject command={row.command} resources={row.resources} />
          )}
        </small>
      </td>
      <td className="agent">
        <span className="clipped">{actor && <Text>{actor}</Text>}</span>
        <small className="clipped">{principal && <Text>{`for ${principal}`}</Text>}</small>
      </td>
      <td className="why">
        {observed && <Badge tone="warn">If enforced: {KINDS[observed.kind].name.toLowerCase()}</Badge>}
        <span className={answer ? 'answered' : 'clipped'}>
          <Text>{first}</Text>
        </span>
        <small className="clipped">
          <Text>{second}</Text>
        </small>
      </td>
      <td className="figure">
        <Amounts amounts={money} />
        {row.isRefund && <small>A refund</small>}
      </td>
    </tr>
  );
}
