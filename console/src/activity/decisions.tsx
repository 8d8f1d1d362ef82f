import { useInfiniteQuery, useQueryClient } from '@tanstack/react-query';
import { useEffect } from 'react';
import type { ActivityPage, DecisionRow } from '../../../src/server/views/contract.ts';
import { get } from '../lib/api.ts';
import { dayOf, fullTime, inWords, secondOf } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo, queryOf } from '../lib/router.tsx';
import { useAim } from '../lib/steady.ts';
import { KINDS, KindBadge } from '../parts/badges.tsx';
import { Amounts } from '../parts/figures.tsx';
import { Badge, Empty, Table } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Subject } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';
import type { Filter } from './filter.ts';

const PATH = '/console/api/activity';
const MAX_PAGES = 20;

export function Decisions({ filter, openId }: { filter: Filter; openId: string | undefined }) {
  const { range, ...asked } = filter;
  const client = useQueryClient();
  const queryKey = [PATH, asked];
  const list = useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam }) => get<ActivityPage>(PATH + queryOf({ ...asked, before: pageParam })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ older }) => older?.toString(),
    refetchOnWindowFocus: false,
    maxPages: MAX_PAGES,
    gcTime: 0,
  });
  const pages = list.data?.pages ?? [];
  const news = useRead<ActivityPage>(PATH + queryOf({ ...asked, from: pages[0]?.newer.toString() }), {
    enabled: pages.length > 0,
  });
  const waiting = news.data?.decisions.length ?? 0;

  // New rows come in at the top, so they wait for as long as anyone may be reading or pointing.
  const { isAimedAt, watch } = useAim();
  const isPaused = isAimedAt || openId !== undefined || pages.length > 1;
  const { refetch } = list;
  useEffect(() => {
    if (waiting > 0 && !isPaused && !document.activeElement?.closest('table')) void refetch();
  }, [waiting, isPaused, refetch]);

  const rows = pages.flatMap(({ decisions }) => decisions);
  return (
    <div className="decisions" {...watch}>
      <div className="card-head">
        <h2>Decisions</h2>
        {waiting > 0 && isPaused ? (
          <button type="button" className="more" onClick={() => client.resetQueries({ queryKey })}>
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
            <Empty icon="pulse" title={Object.values(asked).some(Boolean) ? 'No decision matches' : 'No decisions yet'}>
              <p>Calls appear here as they are decided.</p>
            </Empty>
          ) : (
            <Table label="Decisions" columns={['Time', 'Outcome', 'Call', 'Agent', 'Why', 'Amount']}>
              {rows.map((row) => (
                <Row
                  key={row.seq}
                  row={row}
                  to={pathTo('activity', row.decisionId, filter)}
                  isOpen={row.decisionId === openId}
                />
              ))}
            </Table>
          )
        }
      </Loaded>
      {list.hasNextPage && (
        <p className="card-note">
          <button
            type="button"
            className="more"
            disabled={list.isFetchingNextPage}
            onClick={() => list.fetchNextPage()}
          >
            Show older
          </button>
        </p>
      )}
    </div>
  );
}

function Row({ row, to, isOpen }: { row: DecisionRow; to: string; isOpen: boolean }) {
  const { time, kind, observed, evaluation, tool, actor, principal, reasonCodes, rules, money } = row;
  return (
    <tr className={isOpen ? 'open' : undefined}>
      <td className="when">
        <time dateTime={time} title={fullTime(time)}>
          {secondOf(time)}
          <small>{dayOf(time)}</small>
        </time>
      </td>
      <td className="outcome">
        <KindBadge kind={kind} />
        {evaluation && <small>Only a question</small>}
      </td>
      <td className="call">
        <Link to={to} className="covering clipped">
          <Text>{tool}</Text>
        </Link>
        <small className="clipped">
          <Subject command={row.command} resources={row.resources} />
        </small>
      </td>
      <td className="agent">
        <span className="clipped">{actor && <Text>{actor}</Text>}</span>
        <small className="clipped">{principal && <Text>{`for ${principal}`}</Text>}</small>
      </td>
      <td className="why">
        {observed && <Badge tone="warn">If enforced: {KINDS[observed.kind].name.toLowerCase()}</Badge>}
        <span className="clipped">{(observed?.reasonCodes ?? reasonCodes).map(inWords).join(', ')}</span>
        <small className="clipped">
          <Text>{rules.join(', ')}</Text>
        </small>
      </td>
      <td className="figure">
        <Amounts amounts={money} />
      </td>
    </tr>
  );
}
